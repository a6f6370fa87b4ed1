import json
import os
import tempfile
import uuid
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.servers import OFFLINE, prefect_server, s3_server

# Before Prefect or an SDK loads, so that no test can reach the developer's own accounts.
for name in [name for name in os.environ if name.startswith(("PREFECT_", "AWS_", "ANTHROPIC_"))]:
    del os.environ[name]
HOME = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
os.environ.update(OFFLINE, PREFECT_HOME=HOME.name, PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="CRITICAL", COLUMNS="200")
# Each core has a test process already, and idle threads of linear algebra spin.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


@pytest.fixture(scope="session", autouse=True)
def load_embedder():
    """Most tests have a store of their own and the same headlines, so each is embedded once. Gives the real loader."""
    from llmevalrec_core.text import embeddings

    load = embeddings._load

    @cache
    def remembering(model):
        vector = cache(lambda text: next(iter(load(model).embed([text]))))
        load(model)
        return SimpleNamespace(embed=lambda texts, _: map(vector, texts))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(embeddings, "_load", remembering)
        yield load


@pytest.fixture(scope="session")
def real_data():
    if "LLMEVALREC_DATA" not in os.environ:
        pytest.skip("LLMEVALREC_DATA does not name a folder with MIND, EB-NeRD and the dialogues")
    return Path(os.environ["LLMEVALREC_DATA"])


@pytest.fixture(scope="session")
def prefect_api(tmp_path_factory):
    """A Prefect server. Naming a running one in LLMEVALREC_TEST_PREFECT saves starting it."""
    from prefect.settings import PREFECT_API_URL, temporary_settings

    from flows.server import send_the_rest

    running = os.environ.get("LLMEVALREC_TEST_PREFECT")
    server = nullcontext(running) if running else prefect_server(tmp_path_factory.mktemp("prefect"))
    with server as url, temporary_settings({PREFECT_API_URL: url}), pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_API_URL", url)
        yield url
        send_the_rest()


@pytest.fixture(scope="session")
def s3_endpoint():
    with s3_server() as url:
        yield url


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    """The address of an empty bucket."""
    import boto3

    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    name = uuid.uuid4().hex
    boto3.client("s3").create_bucket(Bucket=name)
    return f"s3://{name}"


@pytest.fixture
def claude(monkeypatch):
    from tests.support.standin import StandIn

    with StandIn() as standin:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", standin.url)
        yield standin


@pytest.fixture(scope="session")
def sample():
    from llmevalrec_core.data.sample import Site

    return Site(users=60, days=4, impressions_per_day=80, articles_per_day=30, slate_size=8).log()


@pytest.fixture(scope="session")
def catalogue(sample, tmp_path_factory):
    from llmevalrec_core.data.catalogue import Catalogue
    from llmevalrec_core.settings.readers import DEFAULT_EMBEDDER
    from llmevalrec_core.store import open_store
    from llmevalrec_core.text.annotate import annotate

    store = open_store(str(tmp_path_factory.mktemp("embeddings")))
    return Catalogue(annotate(sample.site.articles, DEFAULT_EMBEDDER, store))


@pytest.fixture
def site(sample, tmp_path, monkeypatch):
    """Makes a folder of the sample's files the working directory: news, clicks, impressions, good and poor.csv."""
    for name, data in sample.files(2, good=sample.ranker("good", 0.3), poor=sample.ranker("poor", 8)).items():
        (tmp_path / name).write_bytes(data)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def summary(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs a command line, split at spaces, in this process."""
    from flows.cli import main

    def run(line):
        capsys.readouterr()
        return Outcome(main(line.split()), *capsys.readouterr())

    return run


@pytest.fixture
def dumps(sample, tmp_path, monkeypatch):
    """Makes a folder with the sample's daily dumps the working directory."""
    from tests.support.dumps import write_dumps

    monkeypatch.chdir(tmp_path)
    write_dumps(sample)

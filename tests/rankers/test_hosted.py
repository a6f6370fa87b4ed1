import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from llmevalrec_core.errors import InputError, RankerError
from llmevalrec_core.rankers.contract import made_up_slates
from llmevalrec_core.rankers.hosted import hosted
from llmevalrec_core.rankers.scoring import check_source, version_of
from llmevalrec_core.settings.rankers import RankerSpec

pytestmark = pytest.mark.usefixtures("site")


def spec_of(code, module="own", **options):
    path = Path(f"{module.replace('.', '/')}.py")
    path.parent.mkdir(exist_ok=True)
    path.write_text(code)
    return RankerSpec(name="own", source=f"{module}:ranker", **options)


def _wait_until_dead(process):
    for _ in range(500):
        if process.status() == psutil.STATUS_ZOMBIE:
            return
        time.sleep(0.02)
    process.kill()
    pytest.fail("A process outlived its ranker.")


def test_a_project_may_have_flows_and_tasks_of_its_own():
    Path("tasks.py").write_text("SIGN = -1")
    code = "def ranker(slates):\n from tasks import SIGN\n return SIGN * slates.articles"
    slates = made_up_slates()

    with hosted(spec_of(code, "flows.ranking", ranker_batch=150)) as ranker:
        assert np.array_equal(ranker.score(slates), -slates.articles)


@pytest.mark.parametrize(
    ("body", "seconds", "cause"),
    [
        ("raise KeyError('A1')", 60, r"`score` raised KeyError: 'A1' \(own.py, line 4\)"),
        ("os._exit(3)", 60, "ended the ranker's process"),
        ("time.sleep(600)", 0.5, r"no answer in 0.5 s \(--ranker-timeout\)"),
    ],
)
def test_a_failure_is_told_and_leaves_no_process(body, seconds, cause, monkeypatch):
    monkeypatch.setattr("llmevalrec_core.rankers.hosted.STARTUP", 60)
    worker = "subprocess.Popen(['sleep', '600']).pid"
    code = f"import os, subprocess, time\nopen('pids', 'w').write(f\"{{os.getpid()}} {{{worker}}}\")\n"
    code += f"def ranker(slates):\n {body}"

    with pytest.raises(RankerError, match=cause), hosted(spec_of(code, ranker_timeout=seconds)) as ranker:
        ranker.score(made_up_slates())

    for pid in Path("pids").read_text().split():
        with suppress(psutil.NoSuchProcess):
            _wait_until_dead(psutil.Process(int(pid)))


@pytest.mark.parametrize(
    ("source", "cause"),
    [("absent:ranker", "no module 'absent'"), ("own:other", "has no 'other'"), ("own:ranker", "no `score` method")],
)
def test_a_ranker_that_is_not_there_is_bad_input(source, cause):
    spec_of("ranker = 3")

    with pytest.raises(InputError, match=cause):
        check_source(RankerSpec(name="own", source=source))


def test_a_ranker_that_lacks_a_library_fails_alone():
    spec = spec_of("import absent_library")

    check_source(spec)
    with pytest.raises(RankerError, match="absent_library"), hosted(spec):
        pass


@pytest.mark.slow
def test_only_a_declared_version_lets_scores_be_cached():
    undeclared = spec_of("def ranker(slates): ...")
    assert version_of(undeclared) != version_of(undeclared)

    first = version_of(spec_of("def ranker(slates): ...\nranker.version = 1"))
    assert version_of(undeclared) == first
    assert version_of(spec_of("def ranker(slates): ...\nranker.version = '1.1'")) != first

"""The stack of `infra/up`: a Prefect server, a process worker and SeaweedFS."""

import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import httpx
import pytest
from prefect import get_client
from prefect.blocks.notifications import CustomWebhookNotificationBlock
from prefect.blocks.system import Secret
from prefect.events.worker import EventsWorker
from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, temporary_settings
from prefect.states import Scheduled

from flows.cli import main
from llmevalrec_core.data.sample import as_items
from llmevalrec_core.store import open_store
from tests.support.dialogues import dialogue, dialogue_reply, write_lines, write_openings
from tests.support.dumps import DAYS, write_dumps
from tests.support.endpoint import endpoint
from tests.support.prompted import PromptedClaude, made_up_log
from tests.support.servers import OFFLINE, free_port
from tests.support.standin import StandIn

pytestmark = pytest.mark.slow

INFRA = Path(__file__).parents[2] / "infra"
BUCKET = "s3://llmevalrec"


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def seaweed_port():
    """The first of four free ports, with four more 10,000 higher."""
    while True:
        port = random.randrange(12_000, 22_000)
        with suppress(OSError), ExitStack() as probes:
            for own in (*range(port, port + 4), *range(port + 10_000, port + 10_004)):
                probes.enter_context(socket.socket()).bind(("127.0.0.1", own))
            return port


def eventually(find, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.3)
    return found


@contextmanager
def infra_up(folder, environment):
    with subprocess.Popen([INFRA / "up", folder], env=environment, stdout=subprocess.PIPE, process_group=0) as up:
        try:
            assert up.stdout.readline().startswith(b"Ready")
            yield
            up.terminate()
            eventually(lambda: "stopped!" in (folder / "worker.log").read_text(), 60)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(up.pid, signal.SIGKILL)  # SeaweedFS takes half a minute to stop by itself.


@dataclass
class Stack:
    client: object
    claude: StandIn
    hook: object

    def deployment(self, flow):
        return self.client.read_deployment_by_name(f"{flow}/default").id

    def start(self, flow, state=None, **parameters):
        return self.client.create_flow_run_from_deployment(self.deployment(flow), parameters=parameters, state=state).id

    def artifact(self, identity):
        """Of the run, once it has completed."""
        eventually(lambda: self.client.read_flow_run(identity).state.is_final())
        state = self.client.read_flow_run(identity).state
        assert state.is_completed(), state.message
        (artifact,) = [own for own in self.client.read_artifacts() if str(own.flow_run_id) == str(identity)]
        return artifact


@pytest.fixture(scope="module")
def stack(tmp_path_factory, sample):
    program("weed")
    folder = tmp_path_factory.mktemp("stack")
    with ExitStack() as running:
        patch, claude = running.enter_context(pytest.MonkeyPatch.context()), running.enter_context(StandIn())
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PREFECT_PORT": str(free_port()),
            "S3_PORT": str(seaweed_port()),
            "ANTHROPIC_BASE_URL": claude.url,
            "ANTHROPIC_API_KEY": "only the block has the right one",
        }
        running.enter_context(infra_up(folder, environment))
        for name, value in re.findall(r"(\w+)=(\S+)", (folder / "env").read_text()):
            patch.setenv(name, value)
        server = {setting: os.environ[setting.name] for setting in (PREFECT_API_URL, PREFECT_API_AUTH_STRING)}
        running.enter_context(temporary_settings(server))
        running.callback(EventsWorker.drain_all)

        write_dumps(sample, f"{BUCKET}/dumps", ("production", "challenger"))
        hook = running.enter_context(endpoint(lambda _: {}))
        CustomWebhookNotificationBlock(name="team", url=hook.url, json_data={"text": "{{body}}"}).save("team")
        Secret(value=OFFLINE["ANTHROPIC_API_KEY"]).save("key")
        options = ["--notify", "custom-webhook/team", "--secrets", "ANTHROPIC_API_KEY=key", "--cron", "nightly="]
        assert main(["deploy", "--config", str(INFRA / "llmevalrec.toml"), *options]) == 0
        yield Stack(running.enter_context(get_client(sync_client=True)), claude, hook)


def upload(folder, files):
    for name, data in files.items():
        open_store(f"{BUCKET}/dumps/{folder}").put(name, data)
    return {name.partition(".")[0]: f"{BUCKET}/dumps/{folder}/{name}" for name in files}


def submit(page):
    """The new run's id, or None if SQLite was busy with another write: Prefect's UI does not try again by itself."""
    with page.expect_response("**/create_flow_run") as answer:
        page.get_by_role("button", name="Submit").press("Enter")  # An error's notice covers it from the mouse.
    if answer.value.status == 503:
        return None
    assert answer.value.ok, answer.value.text()
    return answer.value.json()["id"]


def test_a_late_nightly_run_takes_its_scheduled_day_and_leaves_a_report_an_artifact_and_an_alert(stack):
    run = stack.start("nightly", Scheduled(scheduled_time=datetime(2024, 3, 7, 4, tzinfo=UTC)))

    assert "challenger is worse than production" in stack.artifact(run).data
    assert stack.client.read_flow_run(run).name == f"Nightly for {DAYS[2]}"
    results = open_store(f"{BUCKET}/results")
    assert b"All nights so far" in results.get(f"{DAYS[2]}/report.html")
    assert json.loads(results.get("summary.json"))["date"] == str(DAYS[2])
    assert f"See {BUCKET}/results/{DAYS[2]}/report.html" in eventually(lambda: stack.hook.calls)[0][2]["text"]


def test_nothing_answers_without_its_password(stack):
    assert httpx.post(f"{os.environ['PREFECT_API_URL']}/deployments/filter").status_code == 401
    assert httpx.get(f"{os.environ['AWS_ENDPOINT_URL']}/llmevalrec").status_code == 403


def test_a_run_is_started_from_the_form_in_a_browser(stack, sample):
    from playwright.sync_api import sync_playwright

    ui, paths = os.environ["PREFECT_API_URL"].removesuffix("/api"), upload("form", sample.files(2))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        page.set_default_timeout(120_000)
        page.route(lambda url: not url.startswith(ui), lambda route: route.abort())
        page.goto(ui)
        page.locator("input[type=password]").fill(os.environ["PREFECT_API_AUTH_STRING"])
        page.keyboard.press("Enter")
        page.wait_for_url("**/dashboard*")
        page.goto(f"{ui}/v2/deployments/deployment/{stack.deployment('simulate')}/run")
        page.get_by_role("textbox", name="News").fill(paths["news"])
        for place, ranker in enumerate(["random", "similarity"]):
            page.get_by_role("button", name="Add item").first.click()
            page.get_by_role("tabpanel", name="Form").get_by_role("textbox").nth(1 + place).fill(ranker)
        page.get_by_role("spinbutton", name="Days").first.fill("1")
        run = eventually(lambda: submit(page), 60)

    assert "similarity" in stack.artifact(run).data
    assert len(json.loads(open_store(f"{BUCKET}/results/simulate").get("summary.json"))["days"]) == 1


@pytest.mark.skipif("LLMEVALREC_TEST_ALL" not in os.environ, reason="takes over a minute; set LLMEVALREC_TEST_ALL")
def test_every_other_deployment_runs_on_the_worker(stack, sample, tmp_path):
    articles, log = made_up_log(80)
    tables = {"news.csv": articles.select("article_id", "title", "category"), "clicks.csv": as_items(log)}
    search = upload("search", {name: table.write_csv().encode() for name, table in tables.items()})
    search |= {"profiler": "embedded", "iterations": 1, "episodes": 1, "steps": 1, "block": 10, "instruction": ["way1"]}
    site = upload("site", sample.files(4))
    del site["impressions"]
    write_openings(tmp_path, 2)
    talks = write_lines(tmp_path / "talks.jsonl", [dialogue("Hi", "Hello").model_dump()])
    stack.claude.respond = dialogue_reply

    runs = {
        "backfill": stack.start("backfill", from_=str(DAYS[2]), to=str(DAYS[3])),
        "validate": stack.start("validate", **site, split="2024-03-06T00:00:00", ranker=["random", "similarity"]),
        "abtest": stack.start("abtest", **site, ranker=["random", "bandit"], users=20, days=2, slate_size=4),
        "converse": stack.start("converse", openings=str(tmp_path)),
        "judge": stack.start("judge", dialogues=talks),
    }
    assert [stack.artifact(run).key for run in runs.values()] == list(runs)

    stack.claude.respond = PromptedClaude(lambda variant: 0, 80)
    searches = [stack.start(flow, **search) for flow in ("optimize", "relearn")]
    assert [stack.artifact(run).key for run in searches] == ["optimize", "optimize"]


def test_the_compose_file_is_valid_binds_to_loopback_and_has_no_default_password():
    command = [program("docker-compose"), "--env-file", os.devnull, "-f", INFRA / "compose.yaml", "config"]
    secrets = dict.fromkeys(["POSTGRES_PASSWORD", "PREFECT_PASSWORD", "S3_KEY", "S3_SECRET"], "made-up")

    services = json.loads(subprocess.check_output([*command, "--format", "json"], env=secrets))["services"]

    assert {"postgres", "server", "worker", "s3"} <= set(services)
    assert {port["host_ip"] for own in services.values() for port in own.get("ports", [])} == {"127.0.0.1"}
    for name in secrets:
        refused = subprocess.run(command, env=secrets | {name: ""}, capture_output=True, text=True)
        assert (refused.returncode != 0, name in refused.stderr) == (True, True)

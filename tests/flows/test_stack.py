"""The stack of `infra/up`: a Prefect server on PostgreSQL, a process worker, SeaweedFS and the reports."""

import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import polars as pl
import pytest
from prefect import get_client
from prefect.blocks.notifications import CustomWebhookNotificationBlock
from prefect.blocks.system import Secret
from prefect.client.schemas.filters import LogFilter
from prefect.events.worker import EventsWorker
from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, temporary_settings
from prefect.states import Cancelling, Pending, Scheduled

from flows.cli import main
from llmevalrec_core.data.sample import as_items
from llmevalrec_core.store import open_store
from tests.support.dialogues import dialogue, dialogue_reply, write_lines, write_openings
from tests.support.dumps import DAYS, write_dumps
from tests.support.endpoint import endpoint
from tests.support.prompted import PromptedClaude, made_up_log
from tests.support.servers import OFFLINE
from tests.support.standin import StandIn

pytestmark = pytest.mark.slow

INFRA = Path(__file__).parents[2] / "infra"
BUCKET = "s3://llmevalrec"


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def free_ports():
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
        return self.client.read_deployment_by_name(f"{flow}/{flow}").id

    def start(self, flow, state=None, job_variables=None, **parameters):
        run = {"parameters": parameters, "state": state, "job_variables": job_variables}
        return self.client.create_flow_run_from_deployment(self.deployment(flow), **run).id

    def end(self, identity):
        eventually(lambda: self.client.read_flow_run(identity).state.is_final())
        return self.client.read_flow_run(identity).state

    def artifact(self, identity):
        """Of the run, once it has completed."""
        assert (state := self.end(identity)).is_completed(), state.message
        (artifact,) = [own for own in self.client.read_artifacts() if str(own.flow_run_id) == str(identity)]
        return artifact


@pytest.fixture(scope="module")
def stack(sample):
    program("weed"), program("initdb")
    with ExitStack() as running:
        # Under root, PostgreSQL runs as a user who cannot enter pytest's folders.
        folder = Path(running.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        folder.chmod(0o711)
        patch, claude = running.enter_context(pytest.MonkeyPatch.context()), running.enter_context(StandIn())
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PREFECT_PORT": str(free_ports()),
            "S3_PORT": str(free_ports()),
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
        (config := folder / "config.toml").write_text((INFRA / "llmevalrec.toml").read_text() + "position_bias = 0")
        assert main(["deploy", "--config", str(config), *options]) == 0
        yield Stack(running.enter_context(get_client(sync_client=True)), claude, hook)


def upload(folder, files):
    for name, data in files.items():
        open_store(f"{BUCKET}/dumps/{folder}").put(name, data)
    return {name.partition(".")[0]: f"{BUCKET}/dumps/{folder}/{name}" for name in files}


def reports():
    return os.environ["LLMEVALREC_REPORT_URL"].partition("=")[2]


def test_a_late_nightly_run_takes_its_scheduled_day_and_leaves_a_report_an_artifact_and_an_alert(stack):
    run = stack.start("nightly", Scheduled(scheduled_time=datetime(2024, 3, 7, 4, tzinfo=UTC)))

    assert "challenger is worse than production" in stack.artifact(run).data
    assert stack.client.read_flow_run(run).name == f"Nightly for {DAYS[2]}"
    results = open_store(f"{BUCKET}/results")
    assert b"All nights so far" in results.get(f"{DAYS[2]}/report.html")
    assert json.loads(results.get("summary.json"))["date"] == str(DAYS[2])
    assert f"See {reports()}/results/{DAYS[2]}/report.html" in eventually(lambda: stack.hook.calls)[0][2]["text"]


def test_nothing_answers_without_its_password(stack):
    assert httpx.post(f"{os.environ['PREFECT_API_URL']}/deployments/filter").status_code == 401
    assert httpx.get(f"{os.environ['AWS_ENDPOINT_URL']}/llmevalrec").status_code == 403
    assert httpx.get(f"{reports()}/results/report.html").status_code == 401


def test_two_runs_from_the_form_leave_two_reports_that_open_from_their_pages(stack, sample):
    from playwright.sync_api import sync_playwright

    ui, paths = os.environ["PREFECT_API_URL"].removesuffix("/api"), upload("form", sample.files(2))
    password = os.environ["PREFECT_API_AUTH_STRING"]

    def submit(challenger):
        page.goto(f"{ui}/v2/deployments/deployment/{stack.deployment('simulate')}/run")
        page.get_by_role("textbox", name="Run Name").fill(f"Try {challenger}")
        page.get_by_role("textbox", name="News").fill(f"{paths['news']}\n")
        for place, ranker in enumerate(["random", challenger]):
            page.get_by_role("button", name="Add item").first.click()
            page.get_by_role("tabpanel", name="Form").get_by_role("textbox").nth(1 + place).fill(ranker)
        page.get_by_role("spinbutton", name="Days").first.fill("1")
        with page.expect_response("**/create_flow_run") as answer:
            page.get_by_role("button", name="Submit").press("Enter")
        assert answer.value.ok, answer.value.text()
        return answer.value.json()["id"]

    with sync_playwright() as playwright:
        login = dict(zip(["username", "password"], password.split(":"), strict=True), origin=reports())
        browser = playwright.chromium.launch(executable_path=program("chromium")).new_context(http_credentials=login)
        browser.set_default_timeout(60_000)
        browser.route(lambda url: not url.startswith((ui, reports())), lambda route: route.abort())
        (page := browser.new_page()).goto(ui)
        page.locator("input[type=password]").fill(password)
        page.keyboard.press("Enter")
        page.wait_for_url("**/dashboard*")
        runs = {challenger: submit(challenger) for challenger in ("similarity", "recency")}
        artifacts = [stack.artifact(run).data for run in runs.values()]

        for challenger, run in runs.items():
            page.goto(f"{ui}/v2/runs/flow-run/{run}?tab=Artifacts")
            page.get_by_role("tabpanel").get_by_role("link", name=challenger).click()
            page.get_by_role("link", name="Open the full report").click()
            page.wait_for_url("**/report.html")
            assert challenger in page.locator("h1").inner_text()
            assert stack.client.read_flow_run(run).name == f"Try {challenger}"

    secrets = password.partition(":")[2], os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
    assert not any(secret in artifact for secret in secrets for artifact in artifacts)
    assert len(json.loads(open_store(f"{BUCKET}/results/simulate").get("summary.json"))["days"]) == 1


def test_cancelling_stops_the_spending_and_keeps_the_replies_beside_the_users_own_packages(stack, sample, tmp_path):
    for package in ("flows", "tasks", "deployments"):
        open_store(str(tmp_path)).put(f"{package}/__init__.py", b"raise SystemExit('the wrong package')")
    fields = upload("paid", sample.files(2)) | {"ranker": ["random"], "agent": "claude", "in_flight": 2}
    stack.claude.latency, asked = 0.5, stack.claude.requests
    run = stack.start("simulate", job_variables={"working_dir": str(tmp_path)}, **fields)
    eventually(lambda: len(asked) > 5 or stack.client.read_flow_run(run).state.is_final())

    stack.client.set_flow_run_state(run, Cancelling())
    by_then = len(asked)

    assert stack.end(run).is_cancelled()
    assert "Nothing was spent" in stack.artifact(stack.start("simulate", dry_run=True, **fields)).data
    assert 5 < len(asked) < by_then + 10
    replies = open_store(f"{BUCKET}/store/replies/v1/rows")
    assert sum(pl.read_parquet(replies.get(key)).height for key in replies.listing()) == len(asked)


def test_a_run_whose_worker_dies_is_marked_as_crashed(stack, monkeypatch):
    monkeypatch.setattr("deployments.automations.SILENCE", timedelta(seconds=10))
    options = ["--deployment", "lost", "--pool", "lost", "--cron", "nightly="]
    assert main(["deploy", "--config", str(INFRA / "llmevalrec.toml"), *options]) == 0
    deployment = stack.client.read_deployment_by_name("nightly/lost").id
    waiting = {"date": "2024-04-01", "wait": 5, "series": "lost"}
    run = stack.client.create_flow_run_from_deployment(deployment, parameters=waiting, state=Pending()).id

    with subprocess.Popen([sys.executable, "-m", "prefect.engine", str(run)]) as worker:
        try:
            eventually(
                lambda: any(
                    "Waiting" in log.message for log in stack.client.read_logs(LogFilter(flow_run_id={"any_": [run]}))
                )
            )
        finally:
            worker.kill()

    assert (stack.end(run).name, "went silent" in stack.end(run).message) == ("Crashed", True)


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
    stack.claude.latency, stack.claude.respond = 0, dialogue_reply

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

    assert {"postgres", "server", "worker", "s3", "reports"} <= set(services)
    assert {port["host_ip"] for own in services.values() for port in own.get("ports", [])} == {"127.0.0.1"}
    for name in secrets:
        refused = subprocess.run(command, env=secrets | {name: ""}, capture_output=True, text=True)
        assert (refused.returncode != 0, name in refused.stderr) == (True, True)

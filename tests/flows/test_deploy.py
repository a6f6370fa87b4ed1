import json
import uuid
from contextlib import suppress
from pathlib import Path

import pytest
from prefect import get_client
from prefect.blocks.system import Secret
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.filters import ArtifactFilter
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import PrefectHTTPStatusError
from prefect.flow_engine import run_flow
from prefect.logging.loggers import flow_run_logger
from prefect.settings import PREFECT_API_URL, temporary_settings
from prefect.states import Pending
from prefect.utilities.names import generate_slug

from deployments import forms
from deployments.plans import read_plans
from flows.runner import is_generated
from llmevalrec_core import entrypoints
from llmevalrec_core.errors import InputError
from llmevalrec_core.settings.nights import NightlySettings
from tests.support.dumps import DAYS, options
from tests.support.outage import refusing

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("prefect_api")]

EXAMPLE = (Path(__file__).parents[2] / "infra/llmevalrec.toml").read_text()


@pytest.fixture
def client():
    with get_client(sync_client=True) as client:
        yield client


@pytest.fixture
def deploy(cli, client, tmp_path, monkeypatch):
    """Into a pool that has no worker."""
    name = uuid.uuid4().hex
    monkeypatch.chdir(tmp_path)

    def run(config, options=""):
        Path("c.toml").write_text(config)
        return cli(f"deploy --json --config c.toml --deployment {name} --pool {name} {options}")

    run.name = name
    yield run
    for automation in client.read_automations_by_name(f"LLMEvalRec lost runs ({name})"):
        client.delete_automation(automation.id)
    for deployment in client.read_deployments():
        if deployment.name == name:
            client.delete_deployment(deployment.id)


def registered(client, outcome):
    return {
        name.split("/")[0]: client.read_deployment(own["id"]) for name, own in outcome.summary["deployments"].items()
    }


@pytest.fixture
def play(client):
    """Runs a deployment in this process, as a worker would in another. Gives the run and its artifact."""

    def play(deployment, name=None, **parameters):
        request = {"parameters": parameters, "enforce_parameter_schema": False, **({"name": name} if name else {})}
        identity = client.request("POST", f"/deployments/{deployment.id}/create_flow_run", json=request).json()["id"]
        client.set_flow_run_state(identity, Pending())
        flow = getattr(entrypoints, deployment.entrypoint.rpartition(".")[2])
        run = client.read_flow_run(identity)
        with suppress(InputError):
            run_flow(flow, flow_run=run, error_logger=flow_run_logger(run))
        own = ArtifactFilter(flow_run_id={"any_": [identity]})
        return client.read_flow_run(identity), "".join(each.data for each in client.read_artifacts(artifact_filter=own))

    return play


def test_every_flow_gets_a_described_form_and_a_run_keeps_the_defaults_that_it_does_not_set(deploy, client):
    block = uuid.uuid4().hex
    Secret(value="hush-hush").save(block)
    deploy(EXAMPLE)
    found = registered(client, deploy(EXAMPLE.replace("UTC", "Europe/Oslo"), f"--secrets ANTHROPIC_API_KEY={block}"))

    assert set(found) == set("simulate validate optimize abtest judge converse backfill nightly relearn".split())
    for name, own in found.items():
        fields = own.parameter_openapi_schema["properties"]
        assert [field for field, schema in fields.items() if not schema.get("description")] == []
        assert [field for field, schema in fields.items() if "--" in schema["description"]] == []
        assert "hush-hush" not in own.model_dump_json()
        assert block in own.job_variables["env"]["ANTHROPIC_API_KEY"]
        assert getattr(forms, name).name == name
    (schedule,) = found["nightly"].schedules
    assert (schedule.active, schedule.schedule.timezone) == (True, "Europe/Oslo")
    assert not found["relearn"].schedules[0].active
    assert found["simulate"].parameters["out"] == "s3://llmevalrec/results/simulate"

    run = client.create_flow_run_from_deployment(found["nightly"].id, parameters={"date": "2024-03-05"})
    settings = forms.settings_of(NightlySettings, run.parameters)
    assert (str(settings.date), settings.store) == ("2024-03-05", "s3://llmevalrec/store")
    secrets = {"ranker": ["a=https://me:hush@ranker.example"]}, {"clicks": "s3://key:hush@bucket/clicks.csv"}
    for bad in ({"dat": "2024-03-05"}, {"window": 0}, {"out": "mine"}, {"store": "mine"}, *secrets):
        with pytest.raises(PrefectHTTPStatusError):
            client.create_flow_run_from_deployment(found["nightly"].id, parameters=bad)


def test_without_inputs_nothing_is_scheduled_and_a_local_store_outlives_the_run(deploy, client, tmp_path):
    found = registered(client, deploy(""))

    assert not any(schedule.active for own in found.values() for schedule in own.schedules)
    assert found["nightly"].job_variables["working_dir"] == str(tmp_path)


@pytest.mark.parametrize(
    ("config", "options", "cause"),
    [
        ('ranker = ["a=https://user:hush@ranker.example/score"]', "", "LLMEVALREC_HEADER"),
        ("", "--secrets ANTHROPIC_API_KEY=hush", "no such block"),
        ("", "--cron nightly=often", "--cron"),
        ("", "--cron daily=@daily", "no flow"),
        ("", "--notify slack-webhook/nobody", "no block"),
        ("window = 0", "", "window"),
    ],
)
def test_bad_options_are_refused_and_no_secret_is_echoed(deploy, config, options, cause):
    outcome = deploy(config, options)

    assert (outcome.status, cause in outcome.err, "hush" in outcome.err) == (2, True, False)


def test_a_run_that_slips_past_the_server_keeps_no_secret_and_writes_to_no_temporary_folder(deploy, play, client):
    simulate = registered(client, deploy(EXAMPLE))["simulate"]

    run, notice = play(simulate, news="news.csv", ranker=["a=https://ranker.example/?token=hush"])
    assert (run.state.name, "LLMEVALREC_HEADER" in run.state.message) == ("BadInput", True)
    assert "hush" not in run.model_dump_json() + notice

    run, _ = play(simulate, news="news.csv", ranker=["random"], out="mine")
    assert (run.state.name, "would be deleted" in run.state.message) == ("BadInput", True)


def test_bad_input_is_told_in_the_words_of_the_form_with_no_traceback(deploy, play, client, site, caplog):
    simulate = registered(client, deploy(""))["simulate"]

    for fields, cause in [({"news": "nwes.csv"}, "nwes.csv: no such file"), ({"timezone": "Mars"}, "“Timezone”: ")]:
        run, notice = play(simulate, **{"news": "news.csv", "ranker": ["random"]} | fields)
        assert (run.state.name, run.state.is_failed()) == ("BadInput", True)
        assert run.state.message.startswith(cause)
        assert cause.partition(":")[0] in notice
    assert "Traceback" not in caplog.text


def test_a_night_from_the_form_with_other_settings_leaves_the_scheduled_report_alone(deploy, play, client, dumps):
    config = "\n".join(f"{name} = {json.dumps(value)}" for name, value in options().items())
    nightly = registered(client, deploy(config, "--report-url https://reports.example/ours"))["nightly"]
    with pytest.MonkeyPatch.context() as worker:
        worker.setenv(*nightly.job_variables["env"].popitem())
        _, artifact = play(nightly, date=str(DAYS[0]))
        morning = Path("results/report.html").read_text()

        run, other = play(nightly, "my-trial", date=str(DAYS[0]), ranker=["random\n", "similarity"], clicks="")

    assert (run.name, run.state.name) == ("my-trial", "Completed")
    assert Path("results/report.html").read_text() == morning
    assert f"(https://reports.example/ours/{DAYS[0]}/report.html)" in artifact
    (own,) = Path("results/ad-hoc").glob(f"*/{DAYS[0]}/report.html")
    assert f"(https://reports.example/ours/{own.relative_to('results')})" in other


def test_the_names_that_prefect_draws_are_told_from_typed_ones():
    assert all(is_generated(generate_slug(2)) for _ in range(500))
    assert not any(map(is_generated, ["my-run", "new-ranker", "test", "Try the new ranker", "ranker-v2"]))


def test_deploying_again_keeps_what_was_set_in_the_ui(deploy, client):
    deploy("")
    found = registered(client, deploy(EXAMPLE))
    nightly, (schedule,) = found["nightly"], found["nightly"].schedules
    assert schedule.active
    client.update_deployment_schedule(nightly.id, schedule.id, active=False)
    client.create_deployment_schedules(found["simulate"].id, [(CronSchedule(cron="0 1 1 1 *"), True)])
    changes = {"job_variables": {"env": {"MINE": "1"}, "stream_output": False}, "concurrency_limit": 1, "paused": True}
    client.request("PATCH", f"/deployments/{nightly.id}", json=changes)

    found = registered(client, deploy(EXAMPLE, "--cron nightly=@daily"))

    assert [(own.active, own.schedule.cron) for own in found["nightly"].schedules] == [(False, "@daily")]
    assert found["nightly"].job_variables == changes["job_variables"]
    assert (found["nightly"].paused, found["nightly"].global_concurrency_limit.limit) == (True, 1)
    assert [own.schedule.cron for own in found["simulate"].schedules] == ["0 1 1 1 *"]


def test_a_set_that_is_called_default_is_updated_and_gets_no_twin(deploy, cli, client):
    first = cli(f"deploy --json --pool {deploy.name} --deployment default").summary["deployments"]
    second = cli(f"deploy --json --pool {deploy.name}").summary["deployments"]
    for identity in {own["id"] for own in [*first.values(), *second.values()]}:
        client.delete_deployment(identity)

    assert second == first
    assert "nightly/default" in second


def test_a_pool_whose_runs_share_no_disk_takes_no_local_store(deploy, client):
    client.create_work_pool(WorkPoolCreate(name=deploy.name, type="kubernetes"))

    refused = deploy('out = "s3://bucket/results"')

    assert (refused.status, "store: The runs of this pool share no disk" in refused.err) == (2, True)
    assert deploy('store = "/mnt/ours/store"\nout = "s3://bucket/results"', "--working-dir /mnt/ours").status == 0


@pytest.mark.parametrize("line", ["deploy", "simulate --news news.csv --ranker random --days 1"])
def test_a_server_that_refuses_is_quoted_in_one_line(cli, site, line):
    with refusing(403, "Your plan does not allow this.") as url, temporary_settings({PREFECT_API_URL: f"{url}/api"}):
        outcome = cli(line)

    assert (outcome.status, outcome.err.count("\n")) == (1, 1)
    assert "403 Forbidden" in outcome.err
    assert "Your plan does not allow this." in outcome.err


def test_the_weekly_search_is_scheduled_for_those_whose_agent_is_claude(deploy, client):
    assert registered(client, deploy(f'{EXAMPLE}agent = "claude"'))["relearn"].schedules[0].active


def test_no_flow_lacks_a_deployment():
    with_flows = {
        path.stem for path in Path(forms.__file__).parents[1].glob("flows/*.py") if "@job_flow" in path.read_text()
    }

    assert with_flows == {plan.name for plan in read_plans()}

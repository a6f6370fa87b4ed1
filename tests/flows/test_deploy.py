import uuid
from pathlib import Path

import pytest
from prefect import get_client
from prefect.blocks.system import Secret
from prefect.exceptions import PrefectHTTPStatusError

from deployments import forms
from deployments.plans import read_plans
from llmevalrec_core.errors import InputError

pytestmark = pytest.mark.usefixtures("prefect_api")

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

    yield run
    for deployment in client.read_deployments():
        if deployment.name == name:
            client.delete_deployment(deployment.id)


def registered(client, outcome):
    return {
        name.split("/")[0]: client.read_deployment(own["id"]) for name, own in outcome.summary["deployments"].items()
    }


def test_every_flow_gets_a_described_form_and_a_run_keeps_the_defaults_that_it_does_not_set(deploy, client):
    block = uuid.uuid4().hex
    Secret(value="hush-hush").save(block)
    deploy(EXAMPLE)
    found = registered(client, deploy(EXAMPLE.replace("UTC", "Europe/Oslo"), f"--secrets ANTHROPIC_API_KEY={block}"))

    assert set(found) == set("simulate validate optimize abtest judge converse backfill nightly relearn".split())
    for name, own in found.items():
        fields = own.parameter_openapi_schema["properties"]
        assert [field for field, schema in fields.items() if not schema.get("description")] == []
        assert "hush-hush" not in own.model_dump_json()
        assert block in own.job_variables["env"]["ANTHROPIC_API_KEY"]
        assert getattr(forms, name).name == name
    (schedule,) = found["nightly"].schedules
    assert (schedule.active, schedule.schedule.timezone) == (True, "Europe/Oslo")
    assert not found["relearn"].schedules[0].active
    assert found["simulate"].parameters["out"] == "s3://llmevalrec/results/simulate"

    run = client.create_flow_run_from_deployment(found["nightly"].id, parameters={"date": "2024-03-05"})
    settings = forms.nightly.validate_parameters(run.parameters)["settings"]
    assert (str(settings.date), settings.store) == ("2024-03-05", "s3://llmevalrec/store")
    for bad in ({"dat": "2024-03-05"}, {"window": 0}):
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


def test_a_run_refuses_a_secret_in_its_form():
    with pytest.raises(InputError, match="LLMEVALREC_HEADER"):
        forms.simulate.validate_parameters({"news": "news.csv", "ranker": ["a=https://ranker.example/?token=1"]})


def test_the_weekly_search_is_scheduled_for_those_whose_agent_is_claude(deploy, client):
    assert registered(client, deploy(f'{EXAMPLE}agent = "claude"'))["relearn"].schedules[0].active


def test_no_flow_lacks_a_deployment():
    with_flows = {
        path.stem for path in Path(forms.__file__).parents[1].glob("flows/*.py") if "@job_flow" in path.read_text()
    }

    assert with_flows == {plan.name for plan in read_plans()}

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from llmevalrec_core.data.sample import as_items
from llmevalrec_core.gues.split import is_searched
from llmevalrec_core.settings.optimize import SearchSettings
from tests.support.prompted import PromptedClaude, made_up_log, search_in_process, variant_of
from tests.support.replies import prompt_of
from tests.support.servers import SHORT_LEASES

READERS = 80
INPUTS = "--json --news news.csv --clicks clicks.csv --agent claude --profiler embedded"
OPTIMIZE = f"optimize {INPUTS} --steps 2 --block 10 --instruction way1 way2 way3 way4"
SAME = SearchSettings(steps=2, block=10, instruction=["way1", "way2", "way3", "way4"])


def gain(variant):
    return 0.12 if variant == "way1-2" else -0.15


@pytest.fixture(autouse=True)
def _inputs(tmp_path, monkeypatch, claude):
    articles, log = made_up_log(READERS)
    articles.select("article_id", "title", "category").write_csv(tmp_path / "news.csv")
    as_items(log).write_csv(tmp_path / "clicks.csv")
    monkeypatch.chdir(tmp_path)
    claude.respond = PromptedClaude(gain, READERS)


@pytest.mark.usefixtures("prefect_api")
def test_a_search_makes_the_calls_that_the_benchmark_counts_and_later_runs_use_its_winner(cli, claude):
    summary, counted = cli(OPTIMIZE).summary, PromptedClaude(gain, READERS)

    assert summary["texts"]["winner"] == search_in_process(counted, SAME).winner
    assert summary["llm"]["calls"] == len(claude.requests) == counted.calls
    assert summary["prompt"]["promoted"] == summary["prompt"]["winner"] != "built-in"
    assert "<ins>Variant way1-2" in Path("results/report.html").read_text()

    claude.requests.clear()
    shutil.rmtree(".llmevalrec/replies")
    simulated = cli(f"simulate {INPUTS} --impressions clicks.csv --ranker random").summary

    assert {variant_of(prompt_of(request)) for request in claude.requests} == {"way1-2"}
    # Claude is not asked about what the search saw, and yet the rankers are judged on the whole real log.
    log = made_up_log(READERS)[1]
    assert simulated["grading"]["real"] == {"graded": (~is_searched(log)).sum(), "of": log.height}
    assert simulated["grading"]["simulated"]["graded"] == (~is_searched(log)).sum()
    assert simulated["trust"]["impressions"] == log.height
    (manifest,) = Path(".llmevalrec/runs").rglob("*simulate*")
    assert json.loads(manifest.read_text())["summary"]["prompt"] == summary["prompt"]["winner"]


@pytest.mark.usefixtures("prefect_api")
def test_a_small_budget_is_refused_before_anything_is_spent(cli, claude):
    planned = cli(f"{OPTIMIZE} --dry-run").summary["llm"]
    refused = cli(f"{OPTIMIZE} --max-cost {planned['cost_usd'] / 2}")

    assert refused.status == 2
    assert f"{planned['calls']} calls" in refused.err
    assert not claude.requests
    assert not Path("results").exists()


@pytest.mark.slow
@pytest.mark.usefixtures("prefect_api")
@pytest.mark.parametrize("batch", ["", "--batch"])
def test_the_plan_covers_a_search_whose_start_is_already_paid_for(cli, batch):
    assert cli(f"simulate {INPUTS} --impressions clicks.csv --ranker random").status == 0
    planned, made = (cli(f"{OPTIMIZE} {batch} {option}").summary["llm"] for option in ("--dry-run", ""))

    assert made["calls"] <= planned["calls"] < 1.3 * made["calls"]


def test_the_embedded_agent_has_no_prompt(cli):
    refused = cli("optimize --news news.csv --clicks clicks.csv")

    assert refused.status == 2
    assert "needs --agent claude" in refused.err
    assert cli("simulate --news news.csv --ranker random --prompt built-in").status == 2


@pytest.mark.slow
@pytest.mark.usefixtures("prefect_api")
def test_bad_proposals_are_counted_and_the_start_is_kept(cli, claude):
    honest = claude.respond

    def respond(request):
        prompt = prompt_of(request)
        if "<instruction>\nway1" in prompt:
            return {"template": "<script>{history}</script>"}
        return "Let me think." if prompt.startswith("Variant") else honest(request)

    claude.respond = respond
    summary = cli(OPTIMIZE).summary

    assert summary["proposals"] == {"accepted": 0, "rejected": {"loses a placeholder": 2, "breaks the reply format": 6}}
    assert summary["answer"] == "No proposal beat built-in in the search. The promoted prompt is still built-in."
    assert "&lt;script&gt;" in Path("results/report.html").read_text()


@pytest.mark.slow
@pytest.mark.usefixtures("prefect_api")
def test_a_killed_search_resumes_without_paying_again(cli, claude):
    honest, whole = claude.respond, PromptedClaude(gain, READERS)
    winner = search_in_process(whole, SAME).winner
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}

    def respond(request):
        if len(claude.requests) == 2 * whole.calls // 3:
            process.kill()
        return honest(request)

    claude.respond = respond
    with subprocess.Popen([sys.executable, "-c", SHORT_LEASES, *OPTIMIZE.split()], env=environment) as process:
        assert process.wait() == -9
    summary = cli(OPTIMIZE).summary

    assert summary["texts"]["winner"] == winner
    # Only what was in flight is lost: at most a block of ten for each of four prompts.
    assert len(claude.requests) - whole.calls <= 40
    assert cli(f"{OPTIMIZE} --max-cost 0").summary["llm"]["calls"] == 0

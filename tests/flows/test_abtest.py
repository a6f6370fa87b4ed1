import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from llmevalrec_core import api
from tests.support.endpoint import endpoint
from tests.support.replies import plausible_reply

pytestmark = pytest.mark.usefixtures("prefect_api", "site")

OPTIONS = {"news": "news.csv", "clicks": "clicks.csv", "users": 30, "days": 2, "candidates": 12, "slate_size": 4}
SMALL = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in OPTIONS.items()) + " --json"
OUTSIDE = """
import sys
lengths = {row[0]: len(row[3]) for row in (line.split("\\t") for line in open(sys.argv[1] + "/news.tsv"))}
for line in open(sys.argv[1] + "/behaviors.tsv"):
    impression, *_, shown = line.rstrip().split("\\t")
    scores = [lengths[item.rpartition("-")[0]] for item in shown.split()]
    print(impression, str([1 + sum(other > own for other in scores) for own in scores]).replace(" ", ""))
"""


def test_abtest_writes_the_figures_of_the_api_and_survives_a_failed_arm(cli):
    Path("own.py").write_text("def ranker(slates):\n print('noise')\n raise ValueError('<b>no model</b>')")

    outcome = cli(f"abtest {SMALL} --shard-size 20 --ranker random bandit broken=own:ranker")

    summary, expected = json.loads(outcome.out), api.abtest(**OPTIONS, ranker=["random", "bandit"])
    assert outcome.status == 1
    assert "broken: `score` raised ValueError" in outcome.err
    assert summary["comparisons"] == expected.summary["comparisons"]
    assert pl.read_parquet("results/clicks.parquet").drop("agent").equals(expected.clicks)
    exported = api.read_slates(news="results/mind/news.tsv", clicks="results/mind/behaviors.tsv").candidates
    assert exported["article_id"].equals(expected.clicks.filter(ranker="random")["article_id"])
    assert "&lt;b&gt;no model" in Path("results/report.html").read_text()


@pytest.mark.slow
def test_an_endpoint_with_no_version_is_asked_again_and_its_secrets_are_kept(cli):
    from prefect.client.orchestration import get_client

    with endpoint() as server:
        url = server.url.replace("//", "//me:sesame@") + "?key=sesame"
        line = f"simulate {SMALL} --served-by far --ranker similarity far={url}"
        first = cli(line).summary
        lengths = server.respond
        server.respond = lambda request: {"scores": [[-n for n in own] for own in lengths(request)["scores"]]}
        second = cli(line).summary
        expected = api.simulate(**OPTIONS, served_by="far", ranker={"similarity": "similarity", "far": url})

    assert first["protocol"] == expected.summary["protocol"] == "served"
    assert second["notes"] == expected.summary["notes"]
    assert first["rankers"]["far"] != second["rankers"]["far"] == expected.summary["rankers"]["far"]
    assert all(path.endswith("key=sesame") and headers["Authorization"] for path, headers, _ in server.calls)
    assert not [path for path in Path().rglob("*") if path.is_file() and b"sesame" in path.read_bytes()]
    with get_client(sync_client=True) as client:
        runs = str([run.parameters for run in client.read_flow_runs(sort="START_TIME_DESC")])
    assert f"far=http://(hidden)@127.0.0.1:{server.server_port}" in runs
    assert "sesame" not in runs


@pytest.mark.slow
def test_a_model_that_runs_elsewhere_makes_the_round_trip(cli):
    cli(f"simulate {SMALL} --ranker random")
    predictions = subprocess.check_output([sys.executable, "-c", OUTSIDE, "results/mind/dev"])
    Path("outside.txt").write_bytes(predictions)

    summary = cli("score --json --clicks results/mind/dev/behaviors.tsv --ranker outside=outside.txt").summary

    last_day = pl.read_parquet("results/clicks.parquet").filter("scored").join(pl.read_csv("news.csv"), on="article_id")
    inside = last_day.select("impression_id", "article_id", score=pl.col("title").str.len_chars())
    expected = api.score(clicks=last_day, ranker={"outside": inside}).summary
    assert summary["rankers"]["outside"]["auc"] == pytest.approx(expected["rankers"]["outside"]["auc"])


@pytest.mark.slow
def test_claude_writes_the_personas_and_plays_them_and_a_dry_run_spends_nothing(cli, claude):
    personas = {"personas": [{"interests": ["football match"], "engagement": "active"}]}
    claude.respond = lambda request: (
        personas if "<catalogue>" in json.dumps(request["messages"]) else plausible_reply(request)
    )
    line = "abtest --json --news news.csv --users 6 --days 2 --personas claude --agent claude --ranker random rule"

    planned = cli(f"{line} --dry-run").summary
    assert list(planned) == ["llm"]
    assert not claude.requests

    summary = cli(line).summary
    assert summary["llm"]["calls"] == len(claude.requests) == pytest.approx(planned["llm"]["calls"], rel=0.4)
    assert "6 of the 6 readers are synthetic, built from 5 personas." in summary["notes"]
    assert cli(line).summary["llm"]["calls"] == 0

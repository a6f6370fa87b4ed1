import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from llmevalrec_core import api, prompts
from llmevalrec_core.store import open_store

pytestmark = pytest.mark.usefixtures("prefect_api", "site")

LOGGED = "simulate --json --news news.csv --clicks clicks.csv --impressions impressions.csv --ranker poor=poor.csv"
RANDOM = "simulate --json --news news.csv --clicks clicks.csv --users 12 --days 3 --slate-size 6 --ranker random"


def clicks(out="results"):
    return pl.read_parquet(f"{out}/clicks.parquet")


def stored(step):
    return set(Path(".llmevalrec/results", step).iterdir())


def test_a_better_ranker_is_found_and_all_results_are_written(cli):
    summary = cli(f"{LOGGED} good=good.csv").summary

    (comparison,) = summary["comparisons"]
    assert (comparison["verdict"], comparison["basis"]) == ("better", "corrected")
    assert summary["impressions"] == {"scored": 160, "skipped": {}}
    assert json.loads(Path("results/summary.json").read_text()) == summary
    assert summary["answer"] in Path("results/report.html").read_text()
    assert clicks().select("impression_id", "user_id", "article_id").dtypes == [pl.String] * 3
    assert clicks()["agent"].unique().to_list() == [summary["agent"]] == ["embedded"]
    rescored = cli("score --json --clicks results/mind/behaviors.tsv --ranker good=good.csv").summary
    assert rescored["impressions"]["scored"] == clicks().filter("clicked")["impression_id"].n_unique()


def test_the_api_gives_the_commands_summary(cli):
    files = {"news": "news.csv", "clicks": "clicks.csv", "impressions": "impressions.csv"}

    summary = api.simulate(**files, ranker=["poor=poor.csv", "similarity"]).summary

    assert summary == cli(f"{LOGGED} similarity").summary


def test_random_slates_give_the_same_clicks_at_any_shard_size_and_others_for_another_seed(cli):
    whole = cli(f"{RANDOM} similarity --out whole").summary
    split = cli(f"{RANDOM} similarity --out split --shard-size 5 --store other").summary
    cli(f"{RANDOM} --out reseeded --seed 1")

    assert clicks("whole").equals(clicks("split"))
    assert whole == split
    assert not clicks("whole").equals(clicks("reseeded"))
    assert whole["impressions"]["scored"] == 12
    assert whole["comparisons"][0]["basis"] == "simulated"
    assert whole["answer"].startswith("For simulated readers only")


def test_readers_remember_their_simulated_clicks(cli):
    cli(RANDOM)

    log = pl.read_csv("results/mind/behaviors.tsv", separator="\t", has_header=False, infer_schema=False)
    histories = dict(zip(log[:, 0], log[:, 3], strict=True))
    earlier = clicks().filter("clicked", ~pl.col("scored"))
    last = dict(clicks().filter("scored").select("user_id", "impression_id").iter_rows())
    assert earlier.height
    assert all(article in histories[last[user]].split() for user, article in earlier["user_id", "article_id"].rows())


def test_only_what_changed_is_computed_again(cli):
    first = cli(LOGGED).summary
    simulated, scored = stored("simulate_days"), stored("score_slates")

    assert cli(LOGGED).summary == first
    cli(f"{LOGGED} similarity")
    assert stored("simulate_days") == simulated
    assert len(stored("score_slates") - scored) == 1

    Path("poor.csv").write_bytes(Path("good.csv").read_bytes())
    assert cli(LOGGED).summary["rankers"]["poor"]["auc"]["value"] > first["rankers"]["poor"]["auc"]["high"]
    assert stored("simulate_days") == simulated

    pl.read_csv("impressions.csv").head(80).write_csv("impressions.csv")
    assert cli(LOGGED).summary["impressions"]["scored"] == 10


def test_labels_of_the_simulated_impressions_are_ignored(cli):
    plain = cli(f"{LOGGED} popularity").summary
    pl.read_csv("impressions.csv").with_columns(clicked=pl.int_range(pl.len()) % 2).write_csv("impressions.csv")

    assert cli(f"{LOGGED} popularity").summary == plain


def test_with_no_log_at_all_readers_are_synthetic(cli):
    summary = cli("simulate --json --news news.csv --users 30 --days 2 --ranker random similarity").summary

    assert summary["trust"]["passed"] is None
    assert summary["rankers"]["similarity"]["auc"]["value"] > 0.55
    assert summary["rankers"]["similarity"]["auc"]["observed"] is None


def test_inputs_store_and_results_may_be_on_s3(cli, bucket):
    local = cli(LOGGED).summary
    open_store(bucket).put("in/news.csv", Path("news.csv").read_bytes())

    remote = cli(f"{LOGGED} --news {bucket}/in/news.csv --store {bucket}/store --out {bucket}/out").summary

    assert remote == local
    assert "out/report.html" in open_store(bucket).listing()


def test_claude_plays_the_readers_and_an_edited_prompt_asks_again(cli, claude, monkeypatch):
    first = cli(f"{LOGGED} --agent claude").summary
    assert first["agent"] == "claude"
    assert first["llm"]["calls"] == len(claude.requests) > 0
    assert first["trust"]["passed"]

    assert cli(f"{LOGGED} --agent claude").summary["llm"]["calls"] == 0

    shutil.copytree(Path(prompts.__file__).parent, "prompts")
    Path("prompts/reader.txt").write_text(f"Be brief. {prompts.load_prompt('reader')}")
    monkeypatch.setattr(prompts, "files", lambda _: Path("prompts"))
    claude.requests.clear()
    cli(f"{LOGGED} --agent claude")
    assert claude.requests
    assert all("Be brief." in json.dumps(request) for request in claude.requests)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("--ranker short=short.csv", "short.csv: misses"),
        ("--ranker similarty", "'similarty'"),
        ("--news other.csv", "another edition"),
        ("--clicks impressions.csv", "no labels"),
        ("--clicks absent.csv", "absent.csv: no such file"),
        ("--impressions results/clicks.parquet", "would be overwritten"),
        ("--users 0", "--users"),
    ],
)
def test_bad_input_stops_the_run_before_any_call(cli, claude, change, cause):
    pl.read_csv("good.csv").head(-8).write_csv("short.csv")
    pl.read_csv("news.csv").gather_every(2).write_csv("other.csv")
    pl.read_csv("impressions.csv").write_parquet("results/clicks.parquet", mkdir=True)

    outcome = cli(f"{LOGGED} --agent claude {change}")

    assert outcome.status == 2
    assert cause in outcome.err
    assert not claude.requests


def test_a_prediction_file_on_random_slates_says_what_to_give_instead(cli):
    outcome = cli("simulate --news news.csv --clicks clicks.csv --users 20 --ranker good=good.csv")

    assert (outcome.status, "Give the slates that it scores as --impressions" in outcome.err) == (2, True)

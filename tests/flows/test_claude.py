"""Whole runs with Claude as the reader, against the stand-in."""

import json
import random
import re
import subprocess
import sys
import time
import zlib
from pathlib import Path

import polars as pl
import pytest

from llmevalrec_core import api
from llmevalrec_core.errors import ModelError
from tests.support.replies import plausible_reply, prompt_of
from tests.support.servers import OFFLINE, SHORT_LEASES

pytestmark = pytest.mark.usefixtures("prefect_api", "site")

RUN = "simulate --json --agent claude --news news.csv --clicks clicks.csv --ranker similarity"
LOGGED = f"{RUN} --impressions impressions.csv"
RANDOM = f"{RUN} --users 60 --days 3 --slate-size 6 --shard-size 20 --grade all --profiler claude"


def result(summary, out="results"):
    return summary | {"llm": None, "clicks": pl.read_parquet(f"{out}/clicks.parquet").rows()}


def test_a_dry_run_plans_the_run_and_a_batch_gives_the_same_for_half(cli, claude):
    plan = cli(f"{LOGGED} --dry-run").summary
    assert list(plan) == ["llm"]
    assert not claude.arrivals
    assert not Path(".llmevalrec/embeddings").exists()
    assert not Path("results").exists()

    live = cli(LOGGED).summary
    assert plan["llm"]["calls"] == live["llm"]["calls"] == len(claude.requests)
    assert plan["llm"]["cost_usd"] == pytest.approx(live["llm"]["cost_usd"], rel=0.15)
    assert cli(f"{LOGGED} --dry-run --shard-size 30").summary["llm"]["calls"] == 0
    assert not re.search(r"\bU\d+\b", json.dumps(claude.requests))
    key = OFFLINE["ANTHROPIC_API_KEY"].encode()
    assert not any(key in path.read_bytes() for path in Path().rglob("*") if path.is_file())

    batched = cli(f"{LOGGED} --batch --store other --out batched").summary
    assert result(batched, "batched") == result(live)
    assert 0.5 < batched["llm"]["cost_usd"] / live["llm"]["cost_usd"] < 0.55
    assert len(claude.batches) == 1


def test_readers_remember_alike_in_any_shards_in_batches_and_in_a_notebook(cli, claude):
    summary, calls = cli(RANDOM).summary, len(claude.requests)
    assert len({json.dumps(request) for request in claude.requests}) == calls

    assert result(cli(f"{RANDOM} --shard-size 7 --out seven").summary, "seven") == result(summary)
    assert result(cli(f"{RANDOM} --batch --store other --out batched").summary, "batched") == result(summary)
    assert len(claude.batches) <= 2 * (1 + 3)
    options = {"agent": "claude", "ranker": ["similarity"], "users": 60, "days": 3, "slate_size": 6}
    options |= {"grade": "all", "profiler": "claude"}
    local = api.simulate(news="news.csv", clicks="clicks.csv", **options).clicks
    assert local.rows() == pl.read_parquet("results/clicks.parquet", columns=local.columns).rows()
    assert len(claude.requests) == 2 * calls


@pytest.mark.slow
def test_faults_in_one_call_of_five_give_a_clean_runs_result(cli, claude, monkeypatch):
    monkeypatch.setattr("llmevalrec_core.llm.client.FIRST_PAUSE", 0.001)
    clean = result(cli(RANDOM).summary)
    claude.fault_share = 0.2

    assert result(cli(f"{RANDOM} --store other").summary) == clean
    assert claude.arrivals > 1.05 * len(claude.requests)


@pytest.mark.parametrize("cause", ["no usable reply", "ANTHROPIC_API_KEY"])
def test_prose_or_a_wrong_key_ends_the_run_early_with_one_line_and_no_verdict(cli, claude, monkeypatch, cause):
    claude.respond = lambda _: "As a reader, I like all of these."
    if cause == "ANTHROPIC_API_KEY":
        monkeypatch.setenv(cause, "sk-ant-wrong")

    outcome = cli(RANDOM)

    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (1, "", 1)
    assert cause in outcome.err
    assert claude.arrivals < 50
    assert not Path("results").exists()


def test_the_embedded_agent_stands_in_where_a_reply_failed(cli, claude):
    def refuse_the_first(request):
        refused.setdefault("request", request["messages"])
        return "No." if request["messages"] == refused["request"] else plausible_reply(request)

    refused, claude.respond = {}, refuse_the_first
    summary = cli(LOGGED.replace("--clicks clicks.csv", "")).summary

    assert (summary["llm"]["failed"], summary["impressions"]["scored"]) == (1, 160)
    assert summary["grading"]["simulated"] == {"graded": 159, "of": 160}


def test_in_a_closed_loop_a_failed_reply_leaves_its_impression_out(cli, claude):
    claude.respond = lambda request: "No." if len(claude.requests) in (0, 1) else plausible_reply(request)
    summary = cli(f"{RANDOM.replace('--clicks clicks.csv', '')} --days 1 --profiler embedded --in-flight 1").summary

    assert summary["impressions"] == {"scored": 59, "skipped": {"the model failed": 1}}


def test_a_notebook_gets_no_verdict_past_the_share_of_failures(claude):
    def refuse_some(request):
        is_refused = "<slate>" in prompt_of(request) and zlib.crc32(prompt_of(request).encode()) % 12 == 0
        return "No." if is_refused else plausible_reply(request)

    claude.respond = refuse_some
    options = {"news": "news.csv", "impressions": "impressions.csv", "agent": "claude", "ranker": ["similarity"]}

    assert api.simulate(**options, max_failures=0.2).summary["llm"]["failed"] in range(5, 20)
    with pytest.raises(ModelError, match="--max-failures"):
        api.simulate(**options)


@pytest.mark.slow
def test_a_run_killed_at_random_points_gives_the_same_result_and_repeats_little(cli, claude):
    clean, calls = result(cli(f"{RANDOM} --store clean").summary), len(claude.requests)
    claude.requests.clear()
    claude.latency, line = 0.1, f"{RANDOM} --in-flight 6"

    for point in sorted(random.sample(range(20, calls), 2)):
        with subprocess.Popen(
            [sys.executable, "-c", SHORT_LEASES, *line.split()], stdout=subprocess.DEVNULL
        ) as process:
            while len(claude.requests) < point and process.poll() is None:
                time.sleep(0.01)
            process.kill()
    claude.latency = 0

    assert result(cli(line).summary) == clean
    calls_in_two_seconds = 2 * 6 / 0.1
    assert len(claude.requests) - calls <= 2 * calls_in_two_seconds
    assert cli(line).summary["llm"]["calls"] == 0

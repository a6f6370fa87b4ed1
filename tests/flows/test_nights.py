"""`nightly` and `backfill` from the command line."""

import json
import os
import re
import shutil
from pathlib import Path
from urllib.parse import unquote

import polars as pl
import pytest

from tests.support.dumps import DAYS, dump, edit, figures, flags, span, write_dumps

pytestmark = pytest.mark.usefixtures("prefect_api", "dumps")

NIGHTLY, BACKFILL = (f"{command} {flags()} --position-bias 0" for command in ("nightly", "backfill"))


@pytest.fixture
def events(monkeypatch):
    emitted = []
    monkeypatch.setattr("tasks.publishing.emit_event", lambda name, _, payload: emitted.append((name, payload)))
    return emitted


def published(day, out="results"):
    return json.loads(Path(f"{out}/{DAYS[day]}/summary.json").read_text())


def results(*steps):
    return {path for step in steps for path in Path(".llmevalrec/results", step).glob("*/manifest.json")}


def test_the_next_night_catches_up_and_a_backfill_gives_the_same(cli, events):
    Path(dump(0, "impressions")).rename("late")
    failed = cli(f"{NIGHTLY} --date {DAYS[0]}")
    assert (failed.status, failed.err) == (2, f"llmevalrec: {dump(0, 'impressions')} is missing.\n")

    Path("late").rename(dump(0, "impressions"))
    night = cli(f"{NIGHTLY} --date {DAYS[2]}").summary

    (standing,) = night["cumulative"]
    assert [point["date"] for point in standing["trend"]] == [str(day) for day in DAYS[:3]]
    assert (standing["verdict"], standing["basis"], standing["real_days"]) == ("worse", "corrected", 2)
    assert json.loads(Path("results/summary.json").read_text()) == published(2) == night
    assert [point["night"]["basis"] for point in standing["trend"]] == ["simulated", "corrected", "corrected"]
    assert all(words in Path("results/report.html").read_text() for words in ("All nights so far", "Simulated readers"))
    assert dict(events)["llmevalrec.verdict.worse"]["message"] == "poor is worse than good, over 3 nights."

    assert cli(f"{BACKFILL} {span(0, 2)} --store other --out filled").summary["days"] == {
        str(DAYS[day]): published(day) for day in range(3)
    }

    events.clear()
    again = cli(f"{BACKFILL} {span(0, 2)}"), cli(f"{NIGHTLY} --date {DAYS[2]}")
    assert again[0].summary["days"][str(DAYS[2])] == again[1].summary == night
    assert not events
    assert not any("is done" in own.err for own in again)
    assert [run["command"] for run in cli("runs --json").summary["runs"]] == ["nightly", "backfill", "nightly"]


@pytest.mark.parametrize(("out", "latest"), [("results", ["results"]), ("results/day={date}/run", [])])
def test_nights_link_to_those_before_and_to_the_latest(cli, out, latest):
    def linked(folder):
        links = re.findall(r'href="([^#"]+)"', Path(folder, "report.html").read_text())
        return {os.path.relpath(Path(folder, unquote(link)).resolve(strict=True).parent) for link in links}

    assert cli(f"{BACKFILL} {span(0, 1)} --out {out}").status == 0

    first, second = ((f"{out}/{{date}}" if latest else out).format(date=day) for day in DAYS[:2])
    assert (linked(first), linked(second), linked("results")) == ({*latest}, {first, *latest}, {first, second})


def test_a_failed_trust_check_raises_an_event(cli, events):
    edit(dump(0, "clicks"), lambda rows: rows.with_columns(pl.col("clicked").shuffle(2)))

    assert cli(f"{NIGHTLY} --date {DAYS[1]} --agent random").summary["trust"]["passed"] is False
    assert dict(events)["llmevalrec.trust.failed"]["report"] == f"results/{DAYS[1]}/report.html"


def test_missing_days_are_all_listed_before_anything_is_spent(cli, claude):
    Path(dump(1, "news")).unlink()
    Path(dump(3, "poor")).unlink()

    outcome = cli(f"{BACKFILL} {span(0, 3)} --agent claude")

    assert outcome.status == 2
    assert all(text in outcome.err for text in (dump(1, "news"), dump(3, "poor"), f"--skip {DAYS[1]} {DAYS[3]}"))
    assert not claude.arrivals


def test_the_nights_of_a_backfill_share_one_cap(cli, claude, monkeypatch):
    monkeypatch.setattr("llmevalrec_core.pipeline.grading.SMALLEST_SIZE", 10)
    line = f"{BACKFILL} {span(1, 2)} --agent claude --prices claude-haiku-5-5=1/5"
    cap = 0.8 * cli(f"{line} --dry-run").summary["llm"]["cost_usd"]

    days = cli(f"{line} --max-cost {cap}").summary["days"].values()

    billed = sum(usage["input_tokens"] + 5 * usage["output_tokens"] for usage in claude.usages) / 1e6
    assert 0.5 * cap < billed <= cap
    assert all(0 < night["grading"]["simulated"]["graded"] < 80 for night in days)


def test_a_bad_last_day_is_found_before_anything_is_spent(cli, claude):
    edit(dump(2, "poor"), lambda rows: rows.head(100))

    outcome = cli(f"{BACKFILL} {span(1, 2)} --agent claude")

    assert (outcome.status, claude.arrivals) == (2, 0)
    assert dump(2, "poor") in outcome.err


@pytest.mark.slow
def test_a_corrected_dump_recomputes_only_what_depends_on_it(cli):
    line = f"{BACKFILL} {span(0, 2)}"
    before, simulated = cli(line).summary["days"], results("simulate_days", "calibrate")

    edit(dump(1, "poor"), lambda rows: rows.with_columns(score=-pl.col("score")))
    outcome = cli(line)

    assert [outcome.summary["days"][day] == own for day, own in before.items()] == [True, False, False]
    assert f"{DAYS[0]} is done" not in outcome.err
    assert results("simulate_days", "calibrate") == simulated

    cli("prune --older-than 0")
    assert not results("calibrate")
    assert cli(f"{line} --again").summary == outcome.summary


@pytest.mark.slow
def test_memory_carries_over_in_order_and_a_gap_must_be_skipped_on_purpose(cli, sample):
    write_dumps(sample, histories=False)
    inputs = "--json --settle 0 --news dumps/{date}/news.parquet --impressions dumps/{date}/impressions.parquet"
    inputs += " --ranker random similarity"
    nights = [cli(f"nightly {inputs} --date {day}").summary for day in DAYS[:2]]

    filled = cli(f"backfill {inputs} {span(0, 1)} --store other --out filled").summary
    assert [*map(figures, filled["days"].values())] == [*map(figures, nights)]
    assert history_length(1) > 2 * history_length(0)

    Path(dump(2, "impressions")).unlink()
    held_up = cli(f"nightly {inputs} --date {DAYS[3]}")
    assert (held_up.status, f"--skip {DAYS[2]}" in held_up.err) == (2, True)

    shutil.rmtree(".llmevalrec/results")
    assert cli(f"nightly {inputs} --date {DAYS[3]} --skip {DAYS[2]}").summary["cumulative"][0]["nights"] == 3
    assert history_length(3) > history_length(1)


def history_length(day):
    """The mean, in the night's exported log."""
    rows = Path(f"results/{DAYS[day]}/mind/behaviors.tsv").read_text().splitlines()
    return sum(len(row.split("\t")[3].split()) for row in rows) / len(rows)

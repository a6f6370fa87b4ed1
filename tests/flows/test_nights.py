"""`nightly` and `backfill` from the command line."""

import json
import os
import re
import shutil
from pathlib import Path
from urllib.parse import unquote

import polars as pl
import pytest

from llmevalrec_core.nights.closing import close_night
from llmevalrec_core.pipeline import nights
from llmevalrec_core.settings.nights import NightlySettings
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
    assert (standing["value"] < -0.3, standing["basis"], standing["real_days"]) == (True, "corrected", 2)
    assert json.loads(Path("results/summary.json").read_text()) == published(2) == night
    assert [point["night"]["basis"] for point in standing["trend"]] == ["simulated", "corrected", "corrected"]
    assert not list(Path("results").rglob("mind"))
    assert all(words in Path("results/report.html").read_text() for words in ("All nights so far", "Simulated readers"))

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

    monkeypatch.setattr("llmevalrec_core.llm.client.FIRST_PAUSE", 0.001)
    claude.lost_share = 0.05
    days = cli(f"{line} --max-cost {cap}").summary["days"].values()

    billed = sum(usage["input_tokens"] + 5 * usage["output_tokens"] for usage in claude.usages) / 1e6
    assert 0.5 * cap < billed <= cap
    assert all(0 < night["grading"]["simulated"]["graded"] < 80 for night in days)


def test_a_rerun_keeps_a_nights_cost_and_a_backfill_shows_that_of_all_its_nights(cli, claude):
    line = f"{BACKFILL} {span(1, 2)} --agent claude --users 8 --prices claude-haiku-5-5=1/5"
    cli(line)
    costs = [published(day)["llm"]["cost_usd"] for day in (1, 2)]

    again = cli(f"{line} --again").summary

    assert (again["llm"]["cost_usd"], min(costs) > 0.01) == (0, True)
    assert [published(day)["llm"]["cost_usd"] for day in (1, 2)] == costs
    assert f"Cost: ${sum(costs):.2f}" in Path("results/report.html").read_text()


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--clicks dumps/{date}/cliks.parquet", "dumps/{date}/cliks.parquet matches no file"),
        ("--ranker typo=dumps/{date}/god.parquet", "dumps/{date}/god.parquet matches no file"),
        ("--ranker simlarity", "Ranker simlarity"),
    ],
)
def test_a_typo_fails_at_once_and_begins_no_series(cli, monkeypatch, option, cause):
    monkeypatch.setattr(nights, "once_whole", lambda *_: pytest.fail("It waits for tonight's dumps."))

    outcome = cli(f"{NIGHTLY} {option}")

    assert (outcome.status, cause in outcome.err) == (2, True)
    assert not Path(".llmevalrec/nights").exists()


def test_no_other_run_replaces_the_mornings_report(cli, monkeypatch):
    def mornings():
        return [Path(folder, "report.html").read_text() for folder in ("results", f"results/{DAYS[1]}")]

    monkeypatch.setattr(NightlySettings, "day_at", lambda *_: DAYS[2])
    cli(NIGHTLY)
    before = mornings()

    trial = cli(f"{NIGHTLY} --date {DAYS[1]} --ranker random")
    assert cli(f"{BACKFILL} {span(0, 0)}").status == cli(f"{NIGHTLY} --date {DAYS[0]}").status == 0
    assert cli(f"simulate --news {dump(0, 'news')} --ranker random similarity --users 5 --days 1").status == 0

    assert mornings() == before
    assert list(published(1, trial.err.split()[-1])["rankers"]) == ["good", "poor", "random"]
    assert Path(f"results/backfills/{DAYS[0]}_{DAYS[0]}/report.html").exists()


def test_an_alert_survives_a_crash_and_is_raised_once(cli, events, monkeypatch):
    with monkeypatch.context() as crashing, pytest.raises(ZeroDivisionError):
        crashing.setattr(nights, "night_output", lambda *_: 1 / 0)
        cli(f"{NIGHTLY} --date {DAYS[2]}")

    assert [cli(f"{NIGHTLY} --date {DAYS[2]}").status for _ in range(2)] == [0, 0]
    ((name, payload),) = events
    assert (name, payload["message"]) == ("llmevalrec.verdict.worse", "poor is worse than good, over 1 night.")


def test_a_night_whose_lease_went_to_another_run_writes_nothing(cli, monkeypatch):
    def overtaken(*arguments):
        (turn,) = Path(".llmevalrec/leases/nights").glob("*/0*")
        shutil.copy(turn, turn.with_name("9" * 12))
        return close_night(*arguments)

    monkeypatch.setattr(nights, "close_night", overtaken)
    outcome = cli(f"{NIGHTLY} --date {DAYS[0]}")

    assert (outcome.status, "another took over" in outcome.err, Path("results").exists()) == (1, True, False)


@pytest.mark.parametrize("change", ["--position-bias 1", "--trained-until poor=2024-03-01"])
def test_the_count_starts_anew_when_the_real_clicks_are_weighed_otherwise(cli, change):
    cli(f"{NIGHTLY} --date {DAYS[1]}")

    rows = cli(f"{NIGHTLY} --date {DAYS[2]} {change}").summary["cumulative"]

    assert [(row["nights"], row["current"]) for row in rows] == [(1, True), (1, False)]


@pytest.mark.slow
def test_with_every_file_cut_short_the_nights_are_computed_again(cli):
    line = f"{BACKFILL} {span(0, 1)}"
    before = cli(line).summary
    for path in [*Path(".llmevalrec").rglob("*"), *Path("results").rglob("*")]:
        if path.is_file():
            os.truncate(path, path.stat().st_size // 2)

    alone = cli(f"{NIGHTLY} --date {DAYS[1]} --catch-up 0").summary

    assert any(note.startswith(".llmevalrec/nights/") and "is damaged" in note for note in alone["notes"])
    assert cli(line).summary == before
    damaged, *whole = cli("runs --json").summary["runs"]
    assert re.fullmatch(r".llmevalrec/runs/\S+ is damaged.", damaged["answer"])
    assert [run["command"] for run in whole] == ["nightly", "backfill"]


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
    inputs += " --ranker random similarity --export-mind"
    singly = [cli(f"nightly {inputs} --date {day}").summary for day in DAYS[:2]]

    filled = cli(f"backfill {inputs} {span(0, 1)} --store other --out filled").summary
    assert [*map(figures, filled["days"].values())] == [*map(figures, singly)]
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

"""The lift in clicks from a team's files, on a made-up widget that shows three of twelve articles."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from llmevalrec_core import api
from llmevalrec_core.data.sample import as_items
from llmevalrec_core.store import open_store
from tests.support.daily import daily_files
from tests.support.dumps import DAYS
from tests.support.replies import graded, slates_of

BIAS = 0.5


@pytest.fixture(scope="module")
def widget(sample):
    whole = replace(sample.site, users=400, impressions_per_day=500, slate_size=12).log()
    return whole.displayed_by(whole.ranker("production", 1.5), BIAS, slots=3)


@pytest.fixture(scope="module")
def scores(widget):
    production = widget.ranker("production", 1.5)
    return {"production": production, "better": production + 2 * widget.liking, "worse": production - widget.liking}


@pytest.fixture(scope="module")
def folder(widget, scores, tmp_path_factory):
    folder = tmp_path_factory.mktemp("widget")
    files = [*widget.files(2, **scores).items(), *daily_files(widget, 1, **scores)]
    for name, data in [*files, ("log.csv", as_items(widget.log, widget.slots).write_csv().encode())]:
        open_store(str(folder)).put(name, data)
    return folder


@pytest.fixture(autouse=True)
def _in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def rankers(*names):
    return [f"{name}={name}.csv" for name in ("production", *names)]


def lifts(summary):
    return {row["ranker"]: row for row in summary["comparisons"] if row["metric"] == "ctr"}


def simulated(*names, **options):
    return api.simulate(**{"news": "news.csv", "clicks": "log.csv", "ranker": rankers(*names)} | options)


@pytest.fixture(scope="module")
def both(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return simulated("better", "worse")


def test_the_verdict_is_the_lift_of_the_challengers_own_slates(both, widget, scores):
    for name, row in lifts(both.summary).items():
        assert row["verdict"] == name
        assert row["low"] < widget.lift(scores[name], scores["production"], BIAS) < row["high"]
        assert 0 < row["unshown_share"] < 1
        assert row["ab_test"]["days"] == pytest.approx(row["ab_test"]["impressions"] / 500, abs=1)
    assert both.comparisons["metric"].to_list() == ["ctr", "ctr", "auc", "auc"]
    assert "more clicks than production" in both.answer


def test_a_third_ranker_does_not_move_the_second(both):
    assert lifts(simulated("better").summary)["better"] == lifts(both.summary)["better"]


def test_prediction_files_give_the_pools_of_a_log_without_any(both):
    shown = pl.read_csv("log.csv").filter("shown").drop("shown")

    row = lifts(simulated("better", clicks=shown).summary)["better"]

    assert row["value"] == pytest.approx(lifts(both.summary)["better"]["value"], abs=1e-4)


def test_a_python_ranker_is_given_the_pool(both):
    table = pl.read_csv("better.csv", schema_overrides={"impression_id": pl.String})

    def better(slates):
        return slates.candidates.join(table, on=["impression_id", "article_id"], maintain_order="left")["score"]

    row = lifts(simulated(ranker={"production": "production.csv", "better": better}).summary)["better"]

    assert row["value"] == pytest.approx(lifts(both.summary)["better"]["value"], abs=1e-4)


def test_a_large_log_keeps_a_sample_of_its_pools_and_says_so(widget, scores):
    summary = simulated("better", max_pool_rows=12_000).summary

    row = lifts(summary)["better"]
    assert 0 < row["low"] < widget.lift(scores["better"], scores["production"], BIAS) < row["high"]
    assert summary["impressions"]["scored"] == 2000
    assert any("1,000 of the 2,000 impressions" in note for note in summary["notes"])


def test_an_earlier_log_corrects_the_lift_on_unlabelled_traffic(widget, scores):
    row = lifts(simulated("better", clicks="clicks.csv", impressions="impressions.csv").summary)["better"]

    assert 0 < row["low"] < widget.lift(scores["better"], scores["production"], BIAS) < row["high"]


@pytest.mark.usefixtures("prefect_api")
def test_the_command_gates_on_the_lift(cli, both):
    line = f"simulate --json --news news.csv --clicks log.csv --ranker {' '.join(rankers('better', 'worse'))}"

    rows = lifts(cli(f"{line} --max-loss 2% --daily-requests 10 --slate-size 1").summary)

    assert [row["within_max_loss"] for row in rows.values()] == [True, False]
    assert rows["better"]["ab_test"]["days"] == rows["better"]["ab_test"]["impressions"] / 10
    assert rows["better"]["value"] > lifts(both.summary)["better"]["value"]
    assert cli(f"{line} --fail-on worse").status == 3


@pytest.mark.usefixtures("prefect_api")
def test_validate_checks_the_lift_on_fewer_slots(cli):
    line = f"validate --json --news news.csv --clicks log.csv --split {DAYS[1]} --slate-size 2"

    check = cli(f"{line} --ranker {' '.join(rankers('better', 'worse'))}").summary["validation"]["lift"]

    assert (check["slots"], check["coverage"], check["wrong_sign"]) == (2, 1, 0)
    assert [row["actual"] > 0 for row in check["comparisons"]] == [True, False]


@pytest.mark.usefixtures("prefect_api")
@pytest.mark.parametrize("has_pools", [True, False])
def test_nights_add_up_the_lift(cli, widget, scores, has_pools):
    for day in DAYS:
        pl.read_parquet(f"{day}/clicks.parquet").filter("shown").drop("shown").write_parquet(f"{day}/shown.parquet")
    files = " ".join(f"{name}={{date}}/{name}.parquet" for name in ("production", "better"))
    logs = f"--news {{date}}/news.parquet --clicks {{date}}/{'clicks' if has_pools else 'shown'}.parquet"
    line = f"backfill --json --from {DAYS[0]} --to {DAYS[3]} --settle 0 --window 1 --series {has_pools} {logs}"

    nights = cli(f"{line} --ranker {files}").summary["days"]

    last = nights[str(DAYS[3])]
    (night,), (row,) = lifts(last).values(), [own for own in last["cumulative"] if own["metric"] == "ctr"]
    assert row["verdict"] == "better"
    assert row["low"] < widget.lift(scores["better"], scores["production"], BIAS) < row["high"]
    assert row["real_days"] == 3
    assert night["basis"] == "corrected"


def test_claude_grades_a_sample_of_the_pools_and_corrects_the_lift(claude, both, widget, monkeypatch):
    liked = dict(zip(widget.site.articles["title"], widget.site._appeal, strict=True))
    claude.respond = lambda request: graded(
        [[int(np.clip(4.5 + 4 * liked[line.partition("] ")[2]], 0, 9)) for line in slates_of(request)[0]]]
    )
    monkeypatch.setattr("llmevalrec_core.pipeline.grading.FIRST_SIZE", 300)
    summary = simulated("better", "worse", agent="claude").summary

    assert len(claude.requests) == summary["grading"]["real"]["graded"] == 300
    for name, row in lifts(summary).items():
        assert 0 < abs(row["value"] - lifts(both.summary)[name]["value"]) < 0.1
        assert row["verdict"] == lifts(both.summary)[name]["verdict"]

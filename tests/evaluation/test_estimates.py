"""The statistics of verdicts, on made-up logs whose truth is known."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from benchmarks.scenarios import true_auc
from benchmarks.signals import LogWithSignals, simulate, stats_of
from llmevalrec_core.data.sample import START
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.settings.verdicts import VerdictSettings

REAL = 1500


@pytest.fixture(scope="module")
def truth(sample):
    return replace(sample.site, users=800, impressions_per_day=REAL // 2).log()


@pytest.fixture(scope="module")
def equals(truth, catalogue):
    scores = {name: truth.ranker(name, 1.5) for name in "ab"}
    return LogWithSignals.of(truth.log, stats_of(truth.log, catalogue), scores)


def judged(case, labels=REAL, **settings):
    row = pl.Series(np.arange(len(case.slates)))
    return simulate(case.part(row < labels), case.part(row >= REAL), 0, VerdictSettings(**settings))[0]


def test_the_correction_credits_a_ranker_with_what_the_agent_cannot_see(truth, equals):
    oracle = truth.ranker("oracle", 0)

    summary = judged(replace(equals, scores=equals.scores | {"oracle": oracle}))

    figure, real = summary["rankers"]["oracle"]["auc"], true_auc(truth, oracle)
    assert figure["simulated"] < figure["low"] < real < figure["high"]
    assert [row["verdict"] for row in summary["comparisons"]] == ["undecided", "better"]
    assert summary["comparisons"][0]["more_impressions"] > REAL
    assert summary["trust"]["click_rate"]["agent"] == pytest.approx(summary["trust"]["click_rate"]["real"], rel=0.05)


def test_an_agent_that_favours_a_ranker_does_not_decide_for_it(equals):
    (row,) = judged(equals.with_signals(grade=pl.Series(3 * equals.scores["a"])))["comparisons"]

    assert row["simulated"] < -0.04
    assert row["verdict"] == "undecided"


@pytest.mark.parametrize("known", [None, 1.0])
def test_the_display_order_does_not_decide_for_the_ranker_that_made_it(truth, equals, catalogue, known):
    shown = truth.displayed_by(equals.scores["a"], position_bias=1).log
    log = equals.slates.log.with_columns(shown["clicked"])

    unaware = judged(replace(equals, slates=Slates(log, catalogue)))
    aware = judged(replace(equals, slates=Slates(log.with_columns(shown["positions"]), catalogue)), position_bias=known)

    assert unaware["comparisons"][0]["observed"] < -0.1
    assert unaware["comparisons"][0]["verdict"] == "undecided"
    assert "position" in unaware["comparisons"][0]["reason"]
    assert aware["comparisons"][0]["verdict"] == "undecided"
    assert aware["trust"]["display_bias"] == pytest.approx(1, abs=0.3)


def test_few_labels_lean_on_the_simulator_and_many_on_the_clicks(equals):
    def kept(labels):
        figure = judged(equals, labels)["rankers"]["a"]["auc"]
        return (figure["value"] - figure["simulated"]) / (figure["observed"] - figure["simulated"])

    assert kept(40) < 0.8 < kept(REAL)


def test_a_ranker_is_not_judged_on_clicks_that_it_was_trained_on(equals):
    leaky = replace(equals, scores=equals.scores | {"b": equals.slates.log["clicked"].explode().to_numpy() * 1.0})

    flattered = judged(leaky)["comparisons"][0]
    (honest,) = judged(leaky, trained_until={"b": START + timedelta(days=2)})["comparisons"]

    assert (flattered["basis"], flattered["verdict"]) == ("corrected", "withheld")
    assert "--trained-until b=" in flattered["reason"]
    assert (honest["basis"], honest["observed"]) == ("simulated", None)


def test_a_useless_agent_has_its_own_verdicts_withheld_and_real_clicks_still_count(truth, equals):
    unscored = np.where(np.arange(len(truth.liking)) < REAL * truth.site.slate_size, np.nan, truth.liking)
    useless = LogWithSignals(
        equals.slates,
        pl.DataFrame({"indifference": np.zeros(len(unscored))}),
        {"a": equals.scores["a"], "unchecked": unscored, "oracle": truth.liking},
    )

    summary = judged(useless)

    unchecked, oracle = summary["comparisons"]
    assert summary["trust"]["passed"] is False
    assert (unchecked["verdict"], oracle["verdict"]) == ("withheld", "better")
    assert "chance" in unchecked["reason"]


def test_with_no_labels_the_basis_is_simulated_and_the_interval_allows_for_the_simulator(equals):
    summary = judged(equals, labels=0)

    figure = summary["rankers"]["a"]["auc"]
    assert (figure["basis"], summary["trust"]["passed"]) == ("simulated", None)
    assert figure["value"] == figure["simulated"]
    assert figure["high"] - figure["low"] > 0.08


def test_segments_add_up_to_the_comparison_and_are_less_sure_than_it(equals):
    summary = judged(equals)

    (whole,), segments = summary["comparisons"], summary["breakdown"]["by_segment"]
    parts = [own["differences"]["b"] for name, own in segments.items() if name != "short history"]
    assert min(part["value"] for part in parts) < whole["value"] < max(part["value"] for part in parts)
    assert all(part["high"] - part["low"] > whole["high"] - whole["low"] for part in parts)
    assert segments["inactive"]["definition"] == "under 10 earlier clicks"


def test_rankers_that_agree_on_every_slate_are_called_the_same(equals):
    (row,) = judged(replace(equals, scores={"a": equals.scores["a"], "b": 2 * equals.scores["a"]}))["comparisons"]

    assert (row["low"], row["high"], row["verdict"]) == (0, 0, "undecided")
    assert "same here" in row["reason"]
    assert "more_impressions" not in row


def test_all_figures_agree_in_sign_when_only_the_baseline_covers_the_real_log(truth, equals):
    is_real = np.arange(len(truth.liking)) < REAL * truth.site.slate_size
    challenger = np.where(is_real, np.nan, truth.liking + 0.5 * equals.slates.uniform("noise", 0))

    summary = judged(replace(equals, scores={"a": equals.scores["a"], "b": challenger}))

    (row,), rankers, parts = summary["comparisons"], summary["rankers"], summary["breakdown"]
    assert rankers["a"]["auc"]["value"] - rankers["a"]["auc"]["simulated"] > row["value"] > 0
    assert rankers["b"]["auc"]["value"] - rankers["a"]["auc"]["value"] == pytest.approx(row["value"])
    assert all(own["rankers"]["b"] > own["rankers"]["a"] for own in (parts["by_day"] | parts["by_segment"]).values())


def test_a_ranker_at_chance_on_one_day_is_not_corrected_above_it(truth, equals):
    is_last_day = equals.slates.groups.spread(np.arange(len(equals.slates)) >= 1.5 * REAL)
    broken = np.where(is_last_day, equals.slates.uniform("noise", 0), truth.liking)

    days = judged(replace(equals, scores={"a": equals.scores["a"], "b": broken}))["breakdown"]["by_day"]

    working, at_chance = (day["rankers"]["b"] for day in days.values())
    assert at_chance == pytest.approx(0.5, abs=0.03)
    assert working > 0.68


def test_real_clicks_give_a_verdict_when_every_reader_has_simulated_memory(truth, equals):
    log = equals.slates.log.with_columns(remembers=True)
    scores = {"a": equals.scores["a"], "b": truth.liking}

    (row,) = judged(replace(equals, slates=Slates(log, equals.slates.catalogue), scores=scores))["comparisons"]

    assert (row["basis"], row["verdict"]) == ("corrected", "better")

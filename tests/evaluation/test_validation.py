import numpy as np
import polars as pl
import pytest

from llmevalrec_core.evaluation.intervals import Resampler
from llmevalrec_core.evaluation.metrics import METRICS
from llmevalrec_core.evaluation.validation import Truth, agreement

REAL = {"best": 0.7, "twin": 0.6, "other twin": 0.601, "worst": 0.5}


@pytest.fixture(scope="module")
def truth():
    noise = np.random.default_rng(0).normal(0, 0.1, size=(len(REAL), 400, len(METRICS)))
    measured = {name: REAL[name] + own - own.mean(axis=0) for name, own in zip(REAL, noise, strict=True)}
    unjudged = {"trained on every click": np.full_like(noise[0], np.nan)}
    return Truth(measured | unjudged, Resampler(pl.Series(range(400)), seed=0))


def agreement_of(estimates, truth):
    return agreement(
        {name: np.full(len(METRICS), own) for name, own in zip(REAL, estimates, strict=True)}, truth, "auc"
    ).model_dump()


def test_swapping_rankers_that_real_clicks_cannot_separate_costs_no_pair(truth):
    found = agreement_of([0.7, 0.62, 0.6, 0.5], truth)

    assert truth.judged == list(REAL)
    assert found == pytest.approx(
        {"rankers": 4, "spearman": 0.8, "kendall": 2 / 3, "error": 0.021 / 4, "separated_pairs": 5, "pairs_right": 1}
    )


def test_the_hidden_figures_have_margins_of_their_own(truth):
    assert truth.margins == pytest.approx(np.full((len(REAL), len(METRICS)), 1.96 * 0.1 / 400**0.5), rel=0.15)


def test_a_separated_pair_is_wrong_if_it_is_swapped_or_tied(truth):
    assert agreement_of([0.6, 0.6, 0.65, 0.5], truth)["pairs_right"] == pytest.approx(3 / 5)


def test_a_ranker_without_an_estimate_is_left_out(truth):
    found = agreement_of([0.7, np.nan, np.nan, 0.5], truth)

    assert (found["rankers"], found["separated_pairs"], found["error"]) == (2, 1, pytest.approx(0))


@pytest.mark.parametrize("estimate", [0.5, np.nan])
def test_estimates_that_give_no_order_have_no_correlation(estimate, truth):
    found = agreement_of([estimate] * 4, truth)

    assert found["spearman"] is found["kendall"] is None

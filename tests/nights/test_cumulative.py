"""The verdict over all nights, on tallies whose truth is known."""

from copy import replace
from datetime import date, timedelta

import numpy as np
import pytest

from llmevalrec_core.evaluation.results import Comparison
from llmevalrec_core.nights.cumulative import GROUPS, Tally, accumulate
from llmevalrec_core.nights.trend import NightComparison, standings

FIRST, MORNINGS, SPREAD, DRIFT = date(2024, 3, 4), 30, 0.3, 0.045 * 0.3
NIGHT = Comparison(
    ranker="b", baseline="a", metric="auc", value=0.1, low=0, high=0.2, verdict="undecided", basis="simulated"
)


def tallies(seed, difference=0.0, users=0.0, drift=DRIFT, size=200):
    """The same users come back, each with a lasting leaning, and a story's pull lasts two days."""
    rng = np.random.default_rng(seed)
    leaning, stories = rng.normal(0, users, GROUPS), rng.normal(0, drift / 2**0.5, MORNINGS + 1)
    counts = rng.poisson(size / GROUPS, (MORNINGS, GROUPS))
    means = difference + leaning + (stories[1:] + stories[:-1])[:, None]
    sums = counts * means + rng.normal(0, SPREAD, counts.shape) * counts**0.5
    fixed = {"sway": [0] * GROUPS, "spread": SPREAD, "drift": DRIFT**2, "doubt": 0}
    return [
        Tally(day=FIRST + timedelta(day), counts=counts[day].tolist(), sums=sums[day].tolist(), **fixed)
        for day in range(MORNINGS)
    ]


def verdicts(days):
    return [accumulate(days[: morning + 1], [NIGHT], 1).verdict for morning in range(len(days))]


def fixed_sample_test_ever_rejects(days):
    sums, counts = (np.cumsum([sum(getattr(day, name)) for day in days]) for name in ("sums", "counts"))
    return (abs(sums) > 1.96 * SPREAD * counts**0.5).any()


@pytest.mark.parametrize(
    "environment",
    [{"drift": 0}, {"users": 0.1}, {"size": 5000}],
    ids=["independent", "users who come back", "so many clicks that only the days' drift is left"],
)
def test_a_month_of_daily_looks_at_equal_rankers_gives_a_verdict_under_one_time_in_twenty(environment):
    months = [tallies(seed, **environment) for seed in range(100)]

    assert np.mean([set(verdicts(month)) != {"undecided"} for month in months]) <= 0.05
    assert np.mean([fixed_sample_test_ever_rejects(month) for month in months]) > 0.2


@pytest.mark.parametrize(("difference", "verdict"), [(0.03, "better"), (-0.03, "worse")])
def test_a_true_gap_is_found_within_the_month(difference, verdict):
    found = [accumulate(tallies(seed, difference), [NIGHT], 1).verdict for seed in range(20)]

    assert found.count(verdict) >= 17


def test_more_challengers_widen_the_interval():
    one, five = (accumulate(tallies(0), [NIGHT], challengers) for challengers in (1, 5))

    assert five.low < one.low < one.high < five.high


def test_nights_without_real_clicks_do_not_narrow_the_interval():
    figure = accumulate([], [NIGHT] * 30, 1)

    assert (figure.basis, figure.low, figure.high) == ("simulated", 0, pytest.approx(0.2))
    assert accumulate([], [replace(NIGHT, verdict="withheld", reason="Why.")], 1).verdict == "withheld"


def nights(versions, skipped=()):
    """A night for each version, with a window of three real days."""
    days, made = tallies(0), []
    for night, version in enumerate(versions):
        own = NightComparison(version=version, baseline_version="a", comparison=NIGHT, tallies=days[night : night + 3])
        made.append(own.following(made, 1, skipped if night == len(versions) - 1 else ()))
    return {FIRST + timedelta(3 + night): [own] for night, own in enumerate(made)}


def test_a_real_day_counts_once_however_many_windows_hold_it():
    (standing,) = standings(nights("11111"))

    assert standing.value == accumulate(tallies(0)[:7], [NIGHT], 1).value
    assert (standing.nights, standing.real_days, len(standing.trend)) == (5, 7, 5)


def test_a_day_that_is_skipped_later_leaves_the_verdict():
    assert standings(nights("11111", {FIRST}))[0].value == accumulate(tallies(0)[1:7], [NIGHT], 1).value


def test_a_new_version_starts_afresh_and_the_old_one_keeps_its_verdict():
    rows = standings(nights("11122"))

    assert [(row.version, row.current, row.nights, row.real_days) for row in rows] == [
        ("2", True, 2, 4),
        ("1", False, 3, 5),
    ]

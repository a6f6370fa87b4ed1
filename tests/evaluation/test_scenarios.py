"""One seed of each scenario of `benchmarks.verdicts`: faults that real logs have must not decide a verdict."""

from copy import replace

import numpy as np
import pytest

from benchmarks.scenarios import NOISE, SCENARIOS, Case, World, bots, displayed, fold
from benchmarks.signals import simulate
from benchmarks.verdicts import JUDGES
from llmevalrec_core.evaluation.results import Comparison
from llmevalrec_core.nights.cumulative import accumulate, tally

LABELS = 1000
FAULTS = {
    # name: words of the reason, if there is one
    "fold after slot 3, to a tenth": "",
    "ranks only, attention 1/slot²": "scores in place of its ranks",
    "no positions, attention 1/slot": "Log each item's position",
    "5 bots make half of the log": "",
    "strong leak": "--trained-until b=",
    "covers its easiest half": "depend on their clicks",
}


@pytest.fixture(scope="module")
def world(sample, catalogue):
    return World.made_up(catalogue, replace(sample.site, days=3, slate_size=12), LABELS, seed=0)


def bent(world, name, slots=np.inf):
    """The gaps are wider than the benchmark's, so that one seed shows them."""
    gap, bend = SCENARIOS[name]
    return gap, bend(Case.of(world, {0: NOISE, 1: 0.5, -1: 4}[np.sign(gap)], slots))


@pytest.mark.parametrize(
    ("name", "judge"),
    [*((name, "auc") for name in SCENARIOS), *((name, j) for name in FAULTS for j in ("lift", "score"))],
)
def test_no_verdict_is_wrong_and_a_true_gap_is_found(world, name, judge):
    judged, slots = JUDGES[judge]
    gap, case = bent(world, name, slots)

    verdict, truth = judged(case).verdict, {0: None, 1: "better", -1: "worse"}[np.sign(gap)]

    assert verdict in ([truth] if name.startswith(("better", "worse")) else [truth, "undecided", "withheld"])


@pytest.mark.parametrize(("name", "advice"), FAULTS.items())
def test_a_fault_that_misleads_the_plain_mean_gives_no_verdict_over_the_nights_either(world, name, advice):
    gap, case = bent(world, name)
    plain = (world.auc(case.b, case.clicked) - world.auc(case.a, case.clicked))[world.is_real]
    pairing, night = case.evaluation().pairings["b"], JUDGES["auc"][0](case)

    overall = accumulate(tally(pairing, 0), [night], 1)

    assert np.nanmean(plain) < -0.03 if gap else abs(np.nanmean(plain)) > 0.08
    assert overall.verdict in ("undecided", "withheld")
    assert advice in (night.reason or "")
    assert overall.reason == night.reason or overall.verdict == "undecided"


def test_rankers_that_differ_alike_on_both_logs_get_no_allowance_for_unchecked_slates(world, monkeypatch):
    _, case = bent(world, "better: attention 1/slot")
    error = case.evaluation().pairings["b"].difference.error[0]

    monkeypatch.setattr("llmevalrec_core.evaluation.estimates.SIMULATOR_ERROR", 0)

    assert case.evaluation().pairings["b"].difference.error[0] == pytest.approx(error, rel=0.01)


def test_a_third_ranker_moves_only_the_width_of_the_comparison(world):
    real, hidden = bots(displayed(Case.of(world, NOISE), fold(3, 0.3)), 2, 0.1).logs()
    patchy = np.where(real.slates.groups.owner % 3, real.scores["a"] + real.scores["b"], np.nan)
    more = (replace(log, scores=log.scores | {"c": own}) for log, own in [(real, patchy), (hidden, hidden.scores["a"])])

    two, three = (Comparison(**simulate(*logs, 0)[0]["comparisons"][0]) for logs in [(real, hidden), more])

    assert (three.value, three.observed, three.simulated) == (two.value, two.observed, two.simulated)
    assert three.low < two.low < two.high < three.high


def test_bots_that_are_left_out_are_named_in_a_note(world):
    assert any(
        "of 5 users do not count" in note
        for note in simulate(*bent(world, "5 bots make half of the log")[1].logs(), 0)[0]["notes"]
    )
    assert not simulate(*bent(world, "clean")[1].logs(), 0)[0]["notes"]

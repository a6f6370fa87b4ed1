"""From estimates to the summary's figures and verdicts."""

import math
from copy import replace

import numpy as np

from llmevalrec_core.evaluation.estimates import Estimate, Estimator
from llmevalrec_core.evaluation.evidence import Evidence
from llmevalrec_core.evaluation.intervals import compared, critical_value, interval, number
from llmevalrec_core.evaluation.metrics import METRICS
from llmevalrec_core.evaluation.results import Comparison, Figure, Pair

POWER = 0.84
"""Standard errors to spare, to find a gap four times in five."""
SMALLEST_GAP = 0.005
UNTRUSTED = "The agent predicts real clicks no better than chance, and no real click corrects this comparison."


def figures(estimate: Estimate) -> dict[str, Figure]:
    return {metric: _figure(estimate, column, estimate.value[column]) for column, metric in enumerate(METRICS)}


def compare(estimator: Estimator, own: Evidence, baseline: Evidence, pair: Pair, challengers: int) -> Comparison:
    """The paired difference, with an interval that holds together with those of all the challengers."""
    column, difference = METRICS.index(pair.metric), estimator.estimate(own - baseline)
    first, second = (
        estimator.estimate(Evidence(one.simulated, one.real.only_where(other.real))).value[column]
        for one, other in ((own, baseline), (baseline, own))
    )
    row = compared(pair, _figure(difference, column, first - second, challengers, lowest=-1))
    if difference.basis == "simulated" and not estimator.trusted:
        return replace(row, verdict="withheld", reason=UNTRUSTED)
    if row.verdict != "undecided":
        return row
    return replace(row, more_impressions=_more_impressions(estimator, difference, column, first - second, challengers))


def _figure(estimate: Estimate, column: int, value: float, comparisons: int = 1, lowest: float = 0) -> Figure:
    return replace(
        interval(value, estimate.margin(comparisons)[column], lowest, centre=estimate.centre[column]),
        simulated=number(estimate.simulated[column]),
        observed=number(estimate.observed.value[column]),
        basis=estimate.basis,
    )


def _more_impressions(estimator: Estimator, difference: Estimate, column: int, gap: float, challengers: int) -> int:
    """Real impressions, over further days, that would decide a gap of this size four times in five."""
    wanted_error = max(abs(np.nan_to_num(gap)), SMALLEST_GAP) / (critical_value(math.inf, challengers) + POWER)
    real = estimator.real
    if difference.basis == "corrected":
        more = real.log.height * ((difference.error[column] / wanted_error) ** 2 - 1)
    else:
        usable = real.clicks.scorable if real.clicks.scorable.any() else estimator.simulated.expected.scorable
        more = (np.nan_to_num(difference.spread[column], nan=0.4) / wanted_error) ** 2 / usable.mean()
    return int(float(f"{max(more, 10):.2g}"))

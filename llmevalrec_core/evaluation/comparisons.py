"""From estimates to the summary's figures and verdicts."""

from copy import replace

import numpy as np

from llmevalrec_core.evaluation.estimates import Estimate, Estimator
from llmevalrec_core.evaluation.intervals import compared, error_to_find, interval, number, rough_count, verdict
from llmevalrec_core.evaluation.metrics import METRICS
from llmevalrec_core.evaluation.pairing import Pairing
from llmevalrec_core.evaluation.position import NO_POSITIONS, RANKS_ONLY
from llmevalrec_core.evaluation.results import Comparison, Figure, Pair
from llmevalrec_core.evaluation.screening import SAME

SMALLEST_GAP = 0.005
UNTRUSTED = "The agent predicts real clicks no better than chance, and no real click corrects this comparison."


def figures(baseline: Estimate, pairing: Pairing | None = None) -> dict[str, Figure]:
    """The baseline's, or a challenger's.

    A challenger may cover other impressions, or none. So that its figures still differ from the baseline's as the
    verdict says, they are the baseline's plus the paired difference.
    """
    own = baseline
    if pairing:
        own, gain = pairing.estimate, pairing.difference
        observed = replace(own.observed, value=baseline.observed.value + gain.observed.value)
        own = replace(own.moved_to(baseline.value + gain.value), observed=observed)
    return {metric: _figure(own, column) for column, metric in enumerate(METRICS)}


def compare(pairing: Pairing, pair: Pair, challengers: int) -> Comparison:
    """The paired difference, with an interval that holds together with those of all the challengers."""
    column, difference = METRICS.index(pair.metric), pairing.difference
    row = compared(pair, _figure(difference, column, challengers, lowest=-1))
    if pairing.is_same:
        return replace(row, value=0.0, low=0.0, high=0.0, verdict="undecided", reason=SAME)
    if difference.basis == "simulated" and not pairing.estimator.trusted:
        return replace(row, verdict="withheld", reason=UNTRUSTED)
    if (row := pairing.screened(row)).verdict != "undecided":
        return row
    if reason := _hidden_by_position(difference, column, challengers):
        return replace(row, reason=reason)
    return replace(row, more_impressions=_more_impressions(pairing.estimator, difference, column, challengers))


def _figure(estimate: Estimate, column: int, comparisons: int = 1, lowest: float = 0) -> Figure:
    low, high = estimate.ends(comparisons)[:, column]
    return replace(
        interval(estimate.value[column], (high - low) / 2, lowest, centre=(high + low) / 2),
        simulated=number(estimate.simulated[column]),
        observed=number(estimate.observed.value[column]),
        basis=estimate.basis,
    )


def _hidden_by_position(difference: Estimate, column: int, challengers: int) -> str | None:
    """What to log, where more impressions of the same kind would not settle it."""
    if difference.position is None:
        return None
    position_gain, displayed = difference.position
    if position_gain.presumed:
        either = {verdict(*own.ends(challengers)[:, column]) for own in (displayed, replace(difference, position=None))}
        return NO_POSITIONS if either != {"undecided"} else None
    return RANKS_ONLY if position_gain.doubt()[column] ** 2 > difference.error[column] ** 2 / 2 else None


def _more_impressions(estimator: Estimator, difference: Estimate, column: int, challengers: int) -> int:
    """Real impressions, over further days, that would decide a gap of this size four times in five."""
    gap = max(abs(np.nan_to_num(difference.value[column])), SMALLEST_GAP)
    wanted_error = error_to_find(gap, challengers)
    real = estimator.real
    if difference.basis == "corrected":
        more = real.log.height * ((difference.error[column] / wanted_error) ** 2 - 1)
    else:
        usable = real.clicks.scorable if real.clicks.scorable.any() else estimator.simulated.expected.scorable
        more = (np.nan_to_num(difference.spread[column], nan=0.4) / wanted_error) ** 2 / usable.mean()
    return rough_count(more)

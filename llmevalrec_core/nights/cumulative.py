"""One verdict over all nights, which stays valid however often people look.

Consecutive nights are corrected by almost the same window of real clicks, so their figures cannot be averaged.
Instead each real day is tallied once, by the first night that has it: every impression gives that night's simulated
difference, plus its own gap between real and simulated. The interval around their mean is a confidence sequence
with a normal mixture (Robbins 1970), and so holds on all mornings together.
"""

from collections.abc import Sequence
from copy import replace
from datetime import date

import numpy as np
import polars as pl
from pydantic import BaseModel
from scipy.special import ndtr, stdtrit

from llmevalrec_core.arrays import Ints
from llmevalrec_core.data.tables import DAY
from llmevalrec_core.evaluation.estimates import MIN_REAL_USERS, Estimator
from llmevalrec_core.evaluation.evidence import Evidence
from llmevalrec_core.evaluation.intervals import LEVEL, interval, verdict
from llmevalrec_core.evaluation.metrics import METRICS
from llmevalrec_core.evaluation.results import Comparison, Figure
from llmevalrec_core.evaluation.summary import Evaluation
from llmevalrec_core.nights.results import Cumulative
from llmevalrec_core.randomness import bucket

GROUPS = 128
"""Of users. One who comes back stays in their group, and so does not count as fresh evidence."""
MIXTURE = 0.15
"""The size of difference, in units of its spread between impressions, for which the sequence is narrowest."""
STORY_DAYS = 2
"""Stories run for more than a day, so this many days bring one day's worth of new ones."""


class Tally(BaseModel):
    """What one real day says about the difference between two rankers. Lists have an entry per group of users."""

    day: date
    counts: list[int]
    sums: list[float]
    sway: list[float]
    """How far each group's simulated readers move the simulated difference."""
    spread: float
    drift: float
    """The variance of a day's gap."""
    doubt: float
    """An error that no number of days averages out, such as that of the position effect."""


def tally_challengers(evaluation: Evaluation) -> dict[str, list[Tally]]:
    evidence, column = evaluation.evidence, METRICS.index(evaluation.metric)
    return {
        pair.ranker: tally(evaluation.estimator, evidence[pair.ranker] - evidence[pair.baseline], column)
        for pair in evaluation.pairs
    }


def tally(estimator: Estimator, difference: Evidence, column: int) -> list[Tally]:
    """One for each day of the real log that can correct the simulation."""
    real, simulated = difference.real, difference.simulated.expected[:, column]
    weights = np.where(np.isnan(simulated), 0, estimator.base_weights)
    if not (estimator.correctable and real.known.any() and weights.any()):
        return []
    weights, simulated = weights / weights.sum(), np.nan_to_num(simulated)
    base = weights @ simulated
    sway = np.bincount(_groups(estimator.simulated.log), weights * (simulated - base), GROUPS)
    values, groups = base + (real.clicked - real.expected)[:, column], _groups(estimator.real.log)
    spread = float(np.nan_to_num(estimator.estimate(difference).spread[column]))
    drift = estimator.drift.daily(real)[column] * spread**2
    days = estimator.real.log.select(DAY).to_series()
    return [
        Tally(
            day=day,
            counts=np.bincount(groups[rows], minlength=GROUPS).tolist(),
            sums=np.bincount(groups[rows], values[rows], GROUPS).tolist(),
            sway=sway.tolist(),
            spread=spread,
            drift=drift,
            doubt=float(np.linalg.norm([doubt[rows, column].mean() for doubt in real.doubts])),
        )
        for day in days.unique().sort()
        if (rows := real.known & (days == day).to_numpy()).any()
    ]


def accumulate(tallies: Sequence[Tally], nights: Sequence[Comparison], challengers: int) -> Cumulative:
    """`nights` are the nightly comparisons. They stand in for as long as too few real clicks have been tallied."""
    counts = np.array([own.counts for own in tallies]).reshape(-1, GROUPS)
    is_corrected = counts.any(axis=0).sum() >= MIN_REAL_USERS
    figure = interval(*_sequence(tallies, counts, challengers), lowest=-1) if is_corrected else _uncorrected(nights)
    found = Cumulative(
        **figure.model_dump(),
        basis="corrected" if is_corrected else "simulated",
        verdict=verdict(figure.low, figure.high),
        nights=len(nights),
        real_days=len(tallies),
        real_impressions=int(counts.sum()),
    )
    if not is_corrected and nights[-1].verdict == "withheld":
        return replace(found, verdict="withheld", reason=nights[-1].reason)
    return found


def _sequence(tallies: Sequence[Tally], counts: Ints, challengers: int) -> tuple[float, float]:
    """The mean and its margin."""
    sums, sway, spread, drift, doubt = (
        np.array([getattr(own, name) for own in tallies]) for name in ("sums", "sway", "spread", "drift", "doubt")
    )
    sizes, groups = counts.sum(axis=1), counts.any(axis=0).sum()
    shares, mean = sizes / sizes.sum(), sums.sum() / sizes.sum()
    influence = (sums - mean * counts).sum(axis=0) / sizes.sum() + shares @ sway
    of_users = influence @ influence * groups / (groups - 1)
    # Days may differ by more than their stories suggest.
    overlap = shares @ shares
    excess = shares @ ((sums.sum(axis=1) / sizes - mean) ** 2 - (1 - shares) * spread**2 / sizes)
    of_days = max(shares @ drift, excess / max(1 - overlap, 0.5)) * min(STORY_DAYS * overlap, 1)
    variance = of_users + of_days + (shares @ doubt) ** 2 + 1e-30
    information = (MIXTURE * (shares @ spread)) ** 2 / variance + 1e-30
    normal = np.sqrt((1 + 1 / information) * (np.log1p(information) - 2 * np.log((1 - LEVEL) / challengers)))
    return float(mean), float(np.sqrt(variance) * abs(stdtrit(groups - 1, ndtr(-normal))))


def _uncorrected(nights: Sequence[Comparison]) -> Figure:
    """The simulator errs the same way every night, so the interval stays as wide as one night's."""
    known = np.array([[night.value, night.low, night.high] for night in nights if night.value is not None])
    value, low, high = known.mean(axis=0).tolist() if len(known) else [None] * 3
    return Figure(value=value, low=low, high=high)


def _groups(log: pl.DataFrame) -> Ints:
    return bucket(log["user_id"], GROUPS, "cumulative")

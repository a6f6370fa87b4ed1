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

from llmevalrec_core.arrays import Floats, Ints
from llmevalrec_core.data.tables import DAY
from llmevalrec_core.evaluation.estimates import MIN_REAL_USERS
from llmevalrec_core.evaluation.intervals import LEVEL, critical_value, interval, verdict
from llmevalrec_core.evaluation.metrics import METRICS
from llmevalrec_core.evaluation.pairing import Pairing
from llmevalrec_core.evaluation.position import bounded, likely_effect
from llmevalrec_core.evaluation.results import Comparison, Figure, Verdict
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
    position_gain: list[float] = [0.0] * GROUPS
    """What display position added, which has been taken out of `sums`."""
    direction: float = 0.0
    presumed: bool = False
    objections: dict[Verdict, str] = {}
    """The verdicts that this day cannot be trusted to give."""

    def as_displayed(self) -> Tally:
        return replace(self, sums=np.add(self.sums, self.position_gain).tolist(), doubt=0.0) if self.direction else self


def tally_challengers(evaluation: Evaluation) -> dict[str, list[Tally]]:
    return {
        pair.ranker: tally(evaluation.pairings[pair.ranker], METRICS.index(pair.metric)) for pair in evaluation.pairs
    }


def tally(pairing: Pairing, column: int) -> list[Tally]:
    """One for each day of the real log that can correct the simulation."""
    estimator, real, position = pairing.estimator, pairing.gain.real, pairing.gain.real.position_gain
    outcomes, expected, weights = estimator.base(pairing.gain)
    weights = np.where(np.isnan(expected[:, column]), 0, weights)
    if not (estimator.correctable and real.known.any() and weights.any()):
        return []
    weights, simulated = weights / weights.sum(), np.nan_to_num(expected[:, column])
    base = weights @ simulated
    values, groups = base + real.gaps[:, column], _groups(estimator.real.log)
    added = (position.added + position.influence)[:, column] if position else np.zeros(len(values))
    spread = float(np.nan_to_num(pairing.difference.spread[column]))
    sway = np.bincount(_groups(outcomes.log), weights * (simulated - base), GROUPS)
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
            doubt=position.doubt()[column] if position else 0,
            position_gain=np.bincount(groups[rows], added[rows], GROUPS).tolist(),
            direction=position.direction[column] if position else 0,
            presumed=bool(position and position.presumed),
            objections=pairing.objections,
        )
        for day in days.unique().sort()
        if (rows := real.known & (days == day).to_numpy()).any()
    ]


def accumulate(tallies: Sequence[Tally], nights: Sequence[Comparison], challengers: int) -> Cumulative:
    """`nights` are the nightly comparisons. They stand in for as long as too few real clicks have been tallied."""
    corrected = _corrected(tallies, challengers)
    figure = corrected or _uncorrected(nights)
    found = Cumulative(
        **figure.model_dump(),
        basis="corrected" if corrected else "simulated",
        verdict=verdict(figure.low, figure.high),
        nights=len(nights),
        real_days=len(tallies),
        real_impressions=sum(sum(own.counts) for own in tallies),
    )
    if not corrected and nights[-1].verdict == "withheld":
        return replace(found, verdict="withheld", reason=nights[-1].reason)
    if reasons := [own.objections[found.verdict] for own in tallies if found.verdict in own.objections]:
        sound = _corrected([own for own in tallies if found.verdict not in own.objections], challengers)
        if sound is None or verdict(sound.low, sound.high) != found.verdict:
            return replace(found, verdict="withheld", reason=reasons[-1])
    if nights and nights[-1].reason and nights[-1].verdict == found.verdict == "undecided":
        return replace(found, reason=nights[-1].reason)
    return found


def mixture_boundary(information: float, challengers: int = 1) -> float:
    """Half the width of the confidence sequence, in standard errors."""
    return float(np.sqrt((1 + 1 / information) * (np.log1p(information) - 2 * np.log((1 - LEVEL) / challengers))))


def _corrected(tallies: Sequence[Tally], challengers: int) -> Figure | None:
    counts = np.array([own.counts for own in tallies]).reshape(-1, GROUPS)
    if counts.any(axis=0).sum() < MIN_REAL_USERS:
        return None
    even, displayed = (_sequence(own, counts, challengers) for own in (tallies, [*map(Tally.as_displayed, tallies)]))
    direction, presumed = sum(own.direction for own in tallies), any(own.presumed for own in tallies)
    low, high = bounded(even, displayed, direction, presumed) if direction else even
    doubt = (np.diff(even) ** 2 - np.diff(displayed) ** 2) / (2 * critical_value(np.inf)) ** 2
    (value,) = displayed.mean() - likely_effect((displayed - even).mean(keepdims=True), doubt, direction, presumed)
    return interval(value, (high - low) / 2, lowest=-1, centre=(high + low) / 2)


def _sequence(tallies: Sequence[Tally], counts: Ints, challengers: int) -> Floats:
    """The low and the high end."""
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
    normal = mixture_boundary(information, challengers)
    ends: Floats = mean + np.array([1, -1]) * np.sqrt(variance) * stdtrit(groups - 1, ndtr(-normal))
    return ends


def _uncorrected(nights: Sequence[Comparison]) -> Figure:
    """The simulator errs the same way every night, so the interval stays as wide as one night's."""
    known = np.array([[night.value, night.low, night.high] for night in nights if night.value is not None])
    value, low, high = known.mean(axis=0).tolist() if len(known) else [None] * 3
    return Figure(value=value, low=low, high=high)


def _groups(log: pl.DataFrame) -> Ints:
    return bucket(log["user_id"], GROUPS, "cumulative")

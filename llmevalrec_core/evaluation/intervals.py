"""Intervals that resample users, since one user's impressions are not independent."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats
from llmevalrec_core.evaluation.results import Comparison, Figure, Pair, Verdict
from llmevalrec_core.randomness import generator

RESAMPLES = 1000
MAX_CLUSTERS = 1000
"""Beyond this, users are resampled in groups. The variance is the same, and the cost stops growing."""
LEVEL = 0.95
POWER = 0.84
"""Standard errors to spare, to find a gap four times in five."""
ROUNDING = 1e-9
SIDES = np.array([[-1], [1]])
"""Times a row of margins, it gives a row of low ends and a row of high ones."""


@dataclass(frozen=True)
class Mean:
    """A mean for each column, with its bootstrap standard error. NaN where nothing was measured."""

    value: Floats
    error: Floats
    users: int

    def margin(self, comparisons: int = 1) -> Floats:
        return self.error * critical_value(self.users - 1, comparisons)


class Resampler:
    """Draws users with replacement, the same way for every ranker."""

    def __init__(self, user_ids: pl.Series, seed: int) -> None:
        self._cluster = (user_ids.rank("dense").to_numpy().astype(np.int64) - 1) % MAX_CLUSTERS
        self._seed = seed
        self._draws: dict[int, Floats] = {}

    def mean(self, values: Floats, weights: Floats | None = None) -> Mean:
        """Over impressions, leaving out the rows that hold NaN. For a paired comparison, pass differences."""
        weights = np.where(np.isnan(values).any(axis=1), 0, 1.0 if weights is None else weights)
        totals = np.bincount(self._cluster, weights)
        sums = np.column_stack([np.bincount(self._cluster, weights * column) for column in np.nan_to_num(values).T])
        sums, totals = sums[totals > 0], totals[totals > 0]
        users = len(totals)
        if users < 2:
            nothing = np.full(values.shape[1], np.nan)
            return Mean(sums[0] / totals if users else nothing, nothing, users)
        draws = self._counts(users)
        resampled = (draws @ sums) / (draws @ totals)[:, None]
        error = resampled.std(axis=0) * np.sqrt(users / (users - 1))
        return Mean(sums.sum(axis=0) / totals.sum(), error, users)

    def _counts(self, users: int) -> Floats:
        if users not in self._draws:
            picks = generator("resample", self._seed).integers(users, size=(RESAMPLES, users))
            picks += np.arange(RESAMPLES)[:, None] * users
            counts = np.bincount(picks.ravel(), minlength=picks.size)
            self._draws[users] = counts.reshape(picks.shape).astype(np.float64)
        return self._draws[users]


def critical_value(degrees: float, comparisons: int = 1) -> float:
    """Student's t, for intervals that all hold together 95 times in 100 (Sidak)."""
    quantile = (1 + LEVEL ** (1 / comparisons)) / 2
    if degrees > 500 or degrees < 1:
        return NormalDist().inv_cdf(quantile)
    from scipy.special import stdtrit  # slow to import

    return float(stdtrit(degrees, quantile))


def error_to_find(gap: float, comparisons: int = 1) -> float:
    """The standard error at which a gap of this size is found four times in five."""
    return gap / (critical_value(np.inf, comparisons) + POWER)


def rough_count(impressions: float) -> int:
    return int(float(f"{max(impressions, 10):.2g}"))


def interval(value: float, margin: float, lowest: float = 0, *, centre: float | None = None) -> Figure:
    """With no margin to be had, the figure could be anywhere."""
    if np.isnan(value):
        return Figure(value=None, low=None, high=None)
    middle, reach = value if centre is None else centre, np.inf if np.isnan(margin) else margin
    value, low, high = np.clip([value, min(value, middle - reach), max(value, middle + reach)], lowest, 1).tolist()
    return Figure(value=value, low=low, high=high)


def number(value: float) -> float | None:
    """JSON has no NaN."""
    return None if np.isnan(value) else float(value)


def verdict(low: float | None, high: float | None) -> Verdict:
    """On a difference with this interval."""
    if low is not None and low > ROUNDING:
        return "better"
    if high is not None and high < -ROUNDING:
        return "worse"
    return "undecided"


def compared(pair: Pair, difference: Figure) -> Comparison:
    return Comparison(**pair.model_dump(), **difference.model_dump(), verdict=verdict(difference.low, difference.high))

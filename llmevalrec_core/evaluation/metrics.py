"""Ranking metrics as MIND's scorer defines them, per slate, on real clicks or in expectation.

For a slate of n candidates with k clicks, at ranks r from 1:

    auc            1/2 + sum of ((n + 1)/2 - r) / (k (n - k))
    mrr            sum of (1/r) / k
    ndcg@c         sum of 1/log2(r + 1) for r <= c, over the same for a perfect ranking
    first_hit_mrr  1/r of the best-ranked click

Tied candidates are averaged over all their orders. A slate with no click, or only clicks, has no value: NaN.

The first four are a sum over clicks of a gain, which depends on the ranker, times a weight, which depends on k.
So their expectation is a dot product with expected weights, worked out once for all rankers.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, get_args

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from llmevalrec_core.arrays import Array, Flags, Floats, Groups, Ints, flat
from llmevalrec_core.settings.verdicts import Metric

METRICS: tuple[Metric, ...] = get_args(Metric)
CUTOFFS = (5, 10)


class Ranking:
    """Each slate sorted by falling score, and cut into runs of ties."""

    def __init__(self, slates: Groups, scores: Array) -> None:
        self.slates, self.scores = slates, scores
        self.unscored: Flags = np.zeros(len(slates), dtype=bool)
        self.unscored[slates.find(np.flatnonzero(np.isnan(scores)))] = True

    @cached_property
    def order(self) -> Ints:
        return self.slates.best_first(self.scores)

    @cached_property
    def ties(self) -> Groups:
        ranked = self.scores[self.order]
        bounds = np.ones(len(ranked) + 1, dtype=bool)
        bounds[1:-1] = ranked[1:] != ranked[:-1]
        bounds[self.slates.starts] = True
        return Groups(np.diff(np.flatnonzero(bounds)))

    def standing(self) -> Floats:
        """Each candidate's rank, from -1/2 (last) to 1/2 (first), in the slate's own order."""
        ranks = np.empty(len(self.order))
        ranks[self.order] = self.ties.spread(self.ties.mean(self.slates.place))
        standing: Floats = 0.5 - ranks / self.slates.spread((self.slates.sizes - 1).clip(1))
        return standing

    def gains(self) -> Floats:
        """Of each item of the sorted array."""
        slates, ties = self.slates, self.ties
        return _gains(ties.spread(slates.place[ties.starts]), ties.spread(ties.sizes), slates.spread(slates.sizes))

    def places(self, items: Ints, slates: Ints) -> tuple[Ints, Ints]:
        """How many candidates of its slate are above each item, and how many share its place. It needs no sort."""
        above, tied = np.empty((2, len(items)), dtype=np.int64)
        for size, alike in Groups(self.slates.sizes[slates]).alike():
            rivals = sliding_window_view(self.scores, size)[self.slates.starts[slates[alike]]]
            own = self.scores[items[alike], None]
            above[alike], tied[alike] = (rivals > own).sum(1, np.int32), (rivals == own).sum(1, np.int32)
        return above, tied.clip(1)


@dataclass(frozen=True, eq=False)
class Clicks:
    """Real or sampled labels."""

    slates: Groups
    clicked: Flags

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.slates.find(np.flatnonzero(self.clicked)), minlength=len(self.slates))

    @property
    def scorable(self) -> Floats:
        """1 where the slate has a click and a non-click."""
        return ((self.counts > 0) & (self.counts < self.slates.sizes)).astype(np.float64)

    def metrics(self, ranking: Ranking) -> Floats:
        """A row per slate and a column per metric."""
        clicks, sizes = Groups(self.counts), self.slates.sizes
        above, tied = ranking.places(np.flatnonzero(self.clicked), clicks.owner)
        sums = clicks.sum(_gains(above, tied, clicks.spread(sizes)).T) * _weights(self.counts, sizes).T
        return _finish(sums, self._first_hit(above, tied, clicks), self.scorable, ranking)

    def click_gains(self, ranking: Ranking) -> Floats:
        """What a slate's metrics gain for each unit of the share of its clicks that a candidate draws."""
        gains, k = np.empty((len(METRICS), len(ranking.order))), self.counts
        gains[:-1, ranking.order] = ranking.gains()
        # Only the first of several clicks counts in `first_hit_mrr`, which is therefore taken to first order.
        gains[-1] = gains[1]
        scale = np.vstack([k * _weights(k, self.slates.sizes), np.sqrt(k)])
        scaled: Floats = gains.T * self.slates.spread(scale.T)
        return scaled

    def _first_hit(self, above: Ints, sharing: Ints, clicks: Groups) -> Floats:
        """With m clicks among g ties, the t-th of them, from 0, is the first click with hazard m / (g - t)."""
        best, hit = clicks.reduce(np.minimum, above), self.counts > 0
        is_best = above == clicks.spread(best)
        tied = Groups(clicks.reduce(np.maximum, sharing * is_best)[hit].astype(np.int64))
        hazard = tied.spread(clicks.sum(is_best)[hit]) / (tied.spread(tied.sizes) - tied.place)
        ranks = tied.spread(best[hit]) + tied.place + 1
        values = np.zeros(len(self.slates))
        values[hit] = tied.sum(_first_success(tied, hazard.clip(max=1)) / ranks)
        return values


def labels_of(log: pl.DataFrame) -> Clicks:
    return Clicks(Groups.of(log["candidates"]), flat(log["clicked"]).to_numpy())


@dataclass(frozen=True, eq=False)
class ExpectedClicks:
    """Independent clicks with given probabilities, on condition that the slate has a click and a non-click."""

    slates: Groups
    probabilities: Floats
    scorable: Floats
    """The probability of that condition."""
    weights: Floats

    @classmethod
    def of(cls, slates: Groups, probabilities: Floats) -> Self:
        p = probabilities.astype(np.float64).clip(1e-9, 1 - 1e-9)
        scorable = 1 - slates.reduce(np.multiply, 1 - p) - slates.reduce(np.multiply, p)
        weights = np.empty((len(METRICS) - 1, len(p)))
        for items in slates.by_size():
            for block in np.array_split(items, 1 + items.size // 20_000):
                weights[:, block] = _expected_weights(p[block])
        return cls(slates, p, np.where(slates.sizes > 1, scorable, 0), weights)

    def metrics(self, ranking: Ranking) -> Floats:
        slates, p = self.slates, self.probabilities[ranking.order]
        sums = slates.sum((ranking.gains() * self.weights[:, ranking.order]).T)
        # Within a run of ties, the one hazard that gives the run its true chance of a click.
        hazard = -np.expm1(ranking.ties.spread(ranking.ties.mean(np.log1p(-p))))
        first_hit = slates.sum(_first_success(slates, hazard) / (slates.place + 1)) - slates.reduce(np.multiply, p)
        scorable = self.scorable.clip(1e-300)
        return _finish(sums / scorable[:, None], first_hit / scorable, self.scorable, ranking)


def _gains(above: Ints, tied: Ints, sizes: Ints) -> Floats:
    """Of candidates at these places in slates of these sizes: a row each for auc, mrr and the two ndcgs."""
    ranks = np.arange(1, sizes.max(initial=0) + 1)
    by_rank = np.array([-ranks, 1 / ranks, *((ranks <= c) / np.log2(ranks + 1) for c in CUTOFFS)])
    running = np.pad(by_rank.cumsum(axis=1), ((0, 0), (1, 0)))
    gains: Floats = (running.take(above + tied, axis=1) - running.take(above, axis=1)) / tied
    gains[0] += (sizes + 1) / 2
    return gains


def _weights(clicks: Array, size: Array | int) -> Floats:
    """What a click's gain is multiplied by, when the slate has this many clicks."""
    k = np.maximum(clicks, 1)
    ideal = np.cumsum(1 / np.log2(np.arange(max(CUTOFFS)) + 2))
    weights = [1 / (k * np.maximum(size - k, 1)), 1 / k, *(1 / ideal[np.minimum(k, c) - 1] for c in CUTOFFS)]
    usable: Floats = np.array(weights) * (clicks < size)
    return usable


def _expected_weights(p: Floats) -> Floats:
    """E[clicked * weight] for slates of one size.

    The number of other clicks is Poisson-binomial. Its generating function at the roots of unity is the
    product over the slate with the candidate's own factor divided out. An odd number of roots avoids -1.
    """
    size, mean = p.shape[1], p.sum(axis=1).max()
    points = min(size, int(mean + 6 * np.sqrt(mean)) + 6) | 1
    factors = 1 + p[..., None] * (np.exp(2j * np.pi * np.arange(points // 2 + 1) / points) - 1)
    others = factors.prod(axis=1, keepdims=True) / factors
    spectrum = np.fft.rfft(_weights(np.arange(points) + 1, size)) / points
    spectrum[:, 1:] *= 2
    weights: Floats = np.moveaxis((others @ spectrum.T).real, -1, 0) * p
    return weights


def _first_success(groups: Groups, hazard: Floats) -> Floats:
    """The chance that each trial of a group is the first to succeed."""
    chances = hazard.copy()
    for items in groups.by_size():
        chances[items[:, 1:]] *= np.cumprod(1 - hazard[items[:, :-1]], axis=1)
    return chances


def _finish(sums: Floats, first_hit: Floats, scorable: Floats, ranking: Ranking) -> Floats:
    values = np.column_stack([sums, first_hit])
    values[:, 0] += 0.5
    values[(scorable == 0) | ranking.unscored] = np.nan
    return values

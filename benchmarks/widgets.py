"""Logs of a widget that shows the best few of a pool, made from public logs so that the true lift is known.

Each public impression is taken as a pool. A production ranker shows its best few, and only those keep their labels.
The hidden labels say what any other ranker would have earned.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from benchmarks.signals import stats_of
from llmevalrec_core.arrays import flat, normal_scores
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import IMPRESSION, only_shown
from llmevalrec_core.randomness import bucket, generator
from llmevalrec_core.rankers.builtin import FORMULAS

SLOTS = {"MIND": 5, "EB-NeRD": 3}
WITHOUT_CLICKS = 1 / 3
"""The public logs hold only requests with a click, and no site's log does."""


def exported(log):
    """In a team's own layout, with a row for each impression."""
    clicks = pl.col("candidates").list.gather(pl.col("clicked").list.eval(pl.element().arg_true()))
    logged = [name for name in ("history", "positions", "pool", "propensities") if log[name].count()]
    return log.select(*IMPRESSION, "candidates", *logged, clicks=clicks)


@dataclass(frozen=True, eq=False)
class Source:
    """Pools with all their labels, and the signals that rankers are made of, each as normal scores."""

    pools: Slates
    signals: dict
    slots: int
    seed: int

    @classmethod
    def of(cls, log, catalogue, slots, half, requests, seed):
        """From one `half` of the users, or all. Rankers know the whole site's traffic, which the agent never sees."""
        stats = stats_of(log, catalogue)
        if half is not None:
            log = log.filter(bucket(log["user_id"], 2, "half") == half)
        kept = generator("requests", seed).permutation(log.height) < requests
        pools = Slates(log.filter(kept), catalogue)
        signals = {name: formula(pools, stats) for name, formula in FORMULAS.items()}
        signals["recent exposure"] = stats.exposure(pools, 1)
        return cls(pools, {name: normal_scores(own) for name, own in signals.items()}, slots, seed)

    @cached_property
    def labels(self):
        lost = generator("lost", self.seed).random(len(self.pools)) < WITHOUT_CLICKS
        return flat(self.pools.log["clicked"]).to_numpy() & ~self.pools.groups.spread(lost)

    def blend(self, weights):
        """`insight` stands for what a ranker knows and no log shows. Any other unknown name is noise."""
        scores = 1e-6 * self._noise(str(weights))
        for name, weight in weights.items():
            own = self.signals[name] if name in self.signals else self._noise(name)
            scores = scores + weight * (own + 0.5 * flat(self.pools.log["clicked"]).to_numpy() * (name == "insight"))
        return scores

    def slots_of(self, scores):
        slots = np.empty(len(scores), np.int32)
        slots[self.pools.groups.best_first(scores)] = self.pools.groups.place + 1
        return slots

    def _noise(self, name):
        return generator("noise", name, self.seed).normal(size=len(self.pools.articles))


@dataclass(frozen=True, eq=False)
class Widget:
    source: Source
    production: dict
    position_bias: float = 0.0
    ranks_only: bool = False
    randomised: float = 0.0
    """The share of requests that got a random slate."""

    @cached_property
    def slot(self):
        """Where each article of each pool was displayed; 0 if it was not."""
        source, rng = self.source, generator("randomised", self.source.seed)
        scores = source.blend(self.production)
        is_random = source.pools.groups.spread(rng.random(len(source.pools)) < self.randomised)
        slot = source.slots_of(np.where(is_random, rng.random(len(scores)), scores))
        return slot * (slot <= source.slots)

    @cached_property
    def clicked(self):
        return self.source.labels & (
            generator("seen", self.source.seed).random(len(self.slot)) < self.attention(self.slot)
        )

    @cached_property
    def propensity(self):
        sizes, slots = self.source.pools.groups.sizes, self.source.slots
        by_chance = self.source.pools.groups.spread((slots / sizes).clip(max=1))
        return (1 - self.randomised) * (self.filled(self.production) > 0) + self.randomised * by_chance

    @cached_property
    def log(self):
        nest = self.source.pools.groups.nest
        log = self.source.pools.log.with_columns(clicked=nest(self.clicked), positions=nest(self.slot), shuffled=False)
        return only_shown(
            log.with_columns(propensities=nest(self.propensity)) if self.randomised else log, self.slot > 0
        )

    def scores(self, ranker):
        """As its prediction file has them."""
        scores = self.source.blend(ranker)
        return 1 / self.source.slots_of(scores) if self.ranks_only else scores

    def filled(self, ranker):
        slot = self.source.slots_of(self.source.blend(ranker))
        return slot * (slot <= self.source.slots)

    def attention(self, slot):
        return (slot > 0) * slot.clip(1) ** -float(self.position_bias)

    def true_lift(self, ranker):
        own, base = (self.source.labels @ self.attention(self.filled(one)) for one in (ranker, self.production))
        return own / base - 1

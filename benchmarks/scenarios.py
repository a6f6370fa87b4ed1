"""Logs with the faults that real sites have, and two rankers whose true order is known.

Each scenario bends a world: a made-up site, or EB-NeRD's real clicks. Both rankers see its `merit` through noise of
their own, so equal noise makes them equally good. Production is `a`, and the challenger is `b`.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import ndtri

from benchmarks.signals import LogWithSignals, stats_of
from llmevalrec_core.arrays import flat
from llmevalrec_core.data.sample import Site
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.evaluation.metrics import Clicks, Ranking
from llmevalrec_core.randomness import generator

REAL_DAYS, SIMULATED_DAYS = 4, 2
NOISE = 1.5
GAP = 0.05


@dataclass(frozen=True)
class World:
    """Impressions whose clicks no position has touched. Arrays have an entry per candidate."""

    whole: LogWithSignals
    is_real: np.ndarray
    """Per impression. The others are simulated."""
    merit: np.ndarray
    chances: np.ndarray
    """Of a click. For real clicks, 0 or 1."""
    seed: int

    @classmethod
    def made_up(cls, catalogue, labels, seed, clicks_per_slate=1.0):
        sample = site(labels, seed, clicks_per_slate).log()
        whole = LogWithSignals.of(sample.log, stats_of(sample.log, catalogue), {})
        return cls(whole, np.arange(sample.log.height) < labels, sample.liking, sample.probabilities(), seed)

    @classmethod
    def drawn_from(cls, whole, is_earlier, labels, seed):
        """A sample of a real log. Merit is a blend of three built-in rankers."""
        order = generator("world", seed).permutation(len(is_earlier))
        chosen = np.zeros(len(order), dtype=bool)
        chosen[order[is_earlier[order]][:labels]] = chosen[order[~is_earlier[order]][: labels // 2]] = True
        part = whole.part(pl.Series(chosen))
        merit = sum(_normal(part.scores[name]) for name in ("trending", "click-rate", "category"))
        clicked = flat(part.slates.log["clicked"]).to_numpy()
        return cls(part, is_earlier[chosen], 1.5 * merit / merit.std(), clicked.astype(float), seed)

    @cached_property
    def slates(self):
        return self.whole.slates.groups

    def random(self, purpose):
        return generator(purpose, self.seed)

    def ranker(self, name, noise=NOISE):
        return self.merit + self.random(name).normal(0, noise, len(self.merit))

    def slots(self, scores):
        slots = np.empty(len(scores), np.int32)
        slots[self.slates.best_first(scores)] = self.slates.place + 1
        return slots

    def clicks(self, attention=None):
        """Attention moves clicks between slots. Real clicks can only be thinned."""
        chances = self.chances
        if attention is not None:
            is_thinned = chances.max() == 1
            chances = chances * attention * (1 if is_thinned else chances.sum() / (chances @ attention))
        return self.random("clicks").random(len(chances)) < chances

    def auc(self, scores, clicked):
        return Clicks(self.slates, clicked).metrics(Ranking(self.slates, scores))[:, 0]

    def noise_for(self, gap):
        """The noise of a ranker whose AUC is higher by `gap`. Ask a large world."""
        clicked = self.clicks()
        wanted = np.nanmean(self.auc(self.ranker("b"), clicked)) + gap
        return brentq(lambda noise: np.nanmean(self.auc(self.ranker("b", noise), clicked)) - wanted, 0, 9, xtol=1e-3)


@dataclass(frozen=True)
class Case:
    """What a team would hand over."""

    world: World
    a: np.ndarray
    b: np.ndarray
    clicked: np.ndarray
    positions: np.ndarray | None = None
    users: pl.Series | None = None
    grades: np.ndarray | None = None

    @classmethod
    def of(cls, world, noise):
        return cls(world, world.ranker("a"), world.ranker("b", noise), world.clicks())

    def logs(self):
        """The real log, and the one to simulate."""
        whole, nest = self.world.whole, self.world.slates.nest
        log = whole.slates.log.with_columns(clicked=nest(self.clicked))
        log = log.with_columns(shuffled=False)
        if self.positions is not None:
            log = log.with_columns(positions=nest(self.positions))
        if self.users is not None:
            log = log.with_columns(user_id=self.users)
        case = LogWithSignals(Slates(log, whole.slates.catalogue), whole.signals, {"a": self.a, "b": self.b})
        if self.grades is not None:
            case = case.with_signals(grade=pl.Series(self.grades))
        is_real = pl.Series(self.world.is_real)
        return case.part(is_real), case.part(~is_real)


def site(labels, seed, clicks_per_slate=1.0):
    days = REAL_DAYS + SIMULATED_DAYS
    return Site(labels // 2, days, labels // REAL_DAYS, clicks_per_slate=clicks_per_slate, seed=seed)


def clean(case):
    return case


def favoured(case):
    """The agent is built to agree with production."""
    return replace(case, grades=3 * case.a)


def displayed(case, attention, *, logged=True, ranks_only=False):
    """In production's order, to readers whose attention is a function of the slot."""
    slots = case.world.slots(case.a)
    return replace(
        case,
        a=-slots.astype(float) if ranks_only else case.a,
        clicked=case.world.clicks(attention(slots)),
        positions=slots if logged else None,
    )


def power(exponent):
    return lambda slots: slots ** -float(exponent)


def fold(after, below):
    return lambda slots: np.where(slots <= after, 1, below)


def cascade(going_on):
    return lambda slots: going_on ** (slots - 1.0)


def bots(case, count, share, *, follow="b", zeal=1.0):
    """`count` users make `share` of the log. With chance `zeal`, they click the first item of one ranker."""
    world, rng = case.world, case.world.random("bots")
    is_bot, which = rng.random(len(world.slates)) < share, rng.integers(count, size=len(world.slates))
    users = np.where(is_bot, np.char.add("bot ", which.astype(str)), world.whole.slates.log["user_id"].to_numpy())
    is_rigged = world.slates.spread(is_bot & (rng.random(len(is_bot)) < zeal))
    clicked = np.where(is_rigged, world.slots(getattr(case, follow)) == 1, case.clicked)
    return replace(case, clicked=clicked, users=pl.Series(users.tolist()))


def leaked(case, strength, *, share=1.0):
    """The challenger remembers the clicks of the first `share` of the real log."""
    is_real = case.world.is_real
    is_seen = case.world.slates.spread(is_real & (is_real.cumsum() <= share * is_real.sum()))
    return replace(case, b=case.b + strength * case.clicked * is_seen)


def leaked_by_article(case, strength):
    """The challenger remembers each article's click rate in the real log."""
    articles, is_real = case.world.whole.slates.articles, case.world.slates.spread(case.world.is_real)
    surplus = np.bincount(articles, (case.clicked - case.clicked[is_real].mean()) * is_real)
    return replace(case, b=case.b + strength * (surplus / (np.bincount(articles, is_real) + 10))[articles])


def covering(case, share, ease):
    """Of the real log, the challenger's file has the `share` of impressions with the highest `ease`."""
    world = case.world
    a, b = (world.auc(scores, case.clicked) for scores in (case.a, case.b))
    chance = world.random("coverage").random(len(a))
    easy = {"own": b, "lead": b - a, "chance": chance}[ease]
    easy = np.where(np.isnan(easy), np.nanquantile(easy, chance), easy) + 1e-6 * chance
    is_missing = world.is_real & (easy < np.quantile(easy[world.is_real], 1 - share))
    return replace(case, b=np.where(world.slates.spread(is_missing), np.nan, case.b))


def _normal(scores):
    return ndtri(pl.Series(scores).rank().to_numpy() / (len(scores) + 1))


SCENARIOS = {
    # name: (the challenger's true lead in AUC, what is done to the log)
    "clean": (0, clean),
    "the agent favours production": (0, favoured),
    "attention 1/slot": (0, partial(displayed, attention=power(1))),
    "fold after slot 3, to a tenth": (0, partial(displayed, attention=fold(3, 0.1))),
    "fold after slot 5, to a third": (0, partial(displayed, attention=fold(5, 0.33))),
    "attention falls by a quarter a slot": (0, partial(displayed, attention=cascade(0.75))),
    "ranks only, attention 1/slot²": (0, partial(displayed, attention=power(2), ranks_only=True)),
    "ranks only, fold after slot 3": (0, partial(displayed, attention=fold(3, 0.1), ranks_only=True)),
    "ranks only, even attention": (0, partial(displayed, attention=power(0), ranks_only=True)),
    "no positions, attention 1/slot": (GAP, partial(displayed, attention=power(1), logged=False)),
    "no positions, attention 1/√slot": (0, partial(displayed, attention=power(0.5), logged=False)),
    "no positions, ranks only, fold": (0, partial(displayed, attention=fold(3, 0.2), logged=False, ranks_only=True)),
    "5 bots make half of the log": (0, partial(bots, count=5, share=0.5)),
    "30 bots make a third": (0, partial(bots, count=30, share=0.33)),
    "10 half-hearted bots make a fifth, for production": (0, partial(bots, count=10, share=0.2, follow="a", zeal=0.5)),
    "leak of every click": (0, partial(leaked, strength=100)),
    "strong leak": (0, partial(leaked, strength=1.5)),
    "faint leak": (0, partial(leaked, strength=0.5)),
    "leak in the first half": (0, partial(leaked, strength=1.5, share=0.5)),
    "leak of articles' click rates": (0, partial(leaked_by_article, strength=20)),
    "covers its easiest half": (0, partial(covering, share=0.5, ease="own")),
    "covers its easiest nine tenths": (0, partial(covering, share=0.9, ease="own")),
    "covers where it leads": (0, partial(covering, share=0.7, ease="lead")),
    "better: clean": (GAP, clean),
    "better: positions logged, even attention": (GAP, partial(displayed, attention=power(0))),
    "better: attention 1/√slot": (GAP, partial(displayed, attention=power(0.5))),
    "better: attention 1/slot": (GAP, partial(displayed, attention=power(1))),
    "better: fold after slot 3": (GAP, partial(displayed, attention=fold(3, 0.1))),
    "better: 5 bots make a fifth, for production": (GAP, partial(bots, count=5, share=0.2, follow="a")),
    "better: covers nine tenths, by chance": (GAP, partial(covering, share=0.9, ease="chance")),
    "worse: clean": (-GAP, clean),
}

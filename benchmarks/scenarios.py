"""Logs with the faults that real sites have, and two rankers whose true order is known.

Each scenario bends a world: a made-up site, or EB-NeRD's real clicks. Both rankers see its `merit` through noise of
their own, so equal noise makes them equally good. Production is `a`, and the challenger is `b`.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import polars as pl
from scipy.optimize import brentq

from benchmarks.signals import LogWithSignals, calibrated, evaluate, stats_of
from llmevalrec_core.arrays import flat, normal_scores
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import only_shown
from llmevalrec_core.evaluation.metrics import Clicks, ExpectedClicks, Ranking
from llmevalrec_core.randomness import generator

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
    calibrations: dict = field(default_factory=dict)

    @classmethod
    def made_up(cls, catalogue, site, labels, seed):
        """Two thirds of the site's days have labels."""
        daily = math.ceil(1.5 * labels / site.days)
        sample = replace(site, users=labels // 2, impressions_per_day=daily, seed=seed).log()
        whole = LogWithSignals.of(sample.log, stats_of(sample.log, catalogue), {})
        return cls(whole, np.arange(sample.log.height) < labels, sample.liking, sample.probabilities(), seed)

    @classmethod
    def drawn_from(cls, whole, is_earlier, labels, seed):
        """A sample of a real log. Merit is a blend of three built-in rankers."""
        order = generator("world", seed).permutation(len(is_earlier))
        chosen = np.zeros(len(order), dtype=bool)
        chosen[order[is_earlier[order]][:labels]] = chosen[order[~is_earlier[order]][: labels // 2]] = True
        part = whole.part(pl.Series(chosen))
        merit = sum(normal_scores(part.scores[name]) for name in ("trending", "click-rate", "category"))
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
    shown: np.ndarray
    clicked: np.ndarray
    positions: np.ndarray | None = None
    users: pl.Series | None = None
    grades: np.ndarray | None = None

    @classmethod
    def of(cls, world, noise, slots=np.inf):
        """With few `slots`, each slate is a pool of which production shows its best."""
        a = world.ranker("a")
        shown = world.slots(a) <= slots
        return cls(world, a, world.ranker("b", noise), shown, world.clicks() & shown)

    def on_page(self, scores):
        return np.where(self.shown, scores, -np.inf)

    @cached_property
    def log(self):
        nest = self.world.slates.nest
        log = self.world.whole.slates.log.with_columns(clicked=nest(self.clicked), shuffled=False)
        if self.positions is not None:
            log = log.with_columns(positions=nest(self.positions))
        if self.users is not None:
            log = log.with_columns(user_id=self.users)
        return log if self.shown.all() else only_shown(log, self.shown)

    @cached_property
    def signals(self):
        signals = self.world.whole.signals
        return signals if self.grades is None else signals.with_columns(grade=self.grades)

    def logs(self):
        """The real log, and the one to simulate."""
        slates, is_real = (
            Slates(self.log.with_columns(pl.when(False).then("pool")), self.world.whole.slates.catalogue),
            pl.Series(self.world.is_real),
        )
        whole = LogWithSignals(
            slates, self.signals.filter(self.shown), {"a": self.a[self.shown], "b": self.b[self.shown]}
        )
        return whole.part(is_real), whole.part(~is_real)

    def evaluation(self):
        """Calibration takes most of the time, so cases that differ only in their rankers share it."""
        logs, known = self.logs(), self.world.calibrations
        key = tuple(np.asarray(own).tobytes() for own in (self.shown, self.clicked, self.positions, self.grades))
        if key not in known:
            known[key] = calibrated(*logs, self.world.seed)
        return evaluate(*logs, self.world.seed, logs=known[key])


def true_auc(sample, scores):
    truth = ExpectedClicks.of(sample.slates, sample.probabilities())
    return np.average(truth.metrics(Ranking(sample.slates, scores))[:, 0], weights=truth.scorable)


def clean(case):
    return case


def favoured(case):
    """The agent is built to agree with production."""
    return replace(case, grades=3 * case.a)


def with_offsets(case):
    """Production's scores have an offset for each request, as those of a pairwise loss may."""
    offsets = case.world.slates.spread(case.world.random("offsets").normal(0, 1, len(case.world.slates)))
    return displayed(replace(case, a=case.a + offsets), power(1))


def displayed(case, attention, *, logged=True, ranks_only=False):
    """In production's order, to readers whose attention is a function of the slot."""
    slots = case.world.slots(case.a)
    return replace(
        case,
        a=-slots.astype(float) if ranks_only else case.a,
        clicked=case.world.clicks(attention(slots)) & case.shown,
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
    clicked = np.where(is_rigged, world.slots(case.on_page(getattr(case, follow))) == 1, case.clicked)
    return replace(case, clicked=clicked, users=pl.Series(users.tolist()))


def leaked(case, strength, *, share=1.0):
    """The challenger remembers the clicks of the first `share` of the real log."""
    is_real = case.world.is_real
    is_seen = case.world.slates.spread(is_real & (is_real.cumsum() <= share * is_real.sum()))
    return replace(case, b=case.b + strength * case.clicked * is_seen)


def leaked_by_article(case, strength):
    """The challenger remembers each article's click rate in the real log."""
    articles, is_real = case.world.whole.slates.articles, case.world.slates.spread(case.world.is_real) & case.shown
    surplus = np.bincount(articles, (case.clicked - case.clicked[is_real].mean()) * is_real)
    return replace(case, b=case.b + strength * (surplus / (np.bincount(articles, is_real) + 10))[articles])


def covering(case, share, ease):
    """Of the real log, the challenger's file has the `share` of impressions with the highest `ease`."""
    world = case.world
    a, b = (world.auc(case.on_page(scores), case.clicked) for scores in (case.a, case.b))
    chance = world.random("coverage").random(len(a))
    easy = {"own": b, "lead": b - a, "chance": chance}[ease]
    easy = np.where(np.isnan(easy), np.nanquantile(easy, chance), easy) + 1e-6 * chance
    is_missing = world.is_real & (easy < np.quantile(easy[world.is_real], 1 - share))
    return replace(case, b=np.where(world.slates.spread(is_missing), np.nan, case.b))


SCENARIOS = {
    # name: (the challenger's true lead in AUC, what is done to the log)
    "clean": (0, clean),
    "the agent favours production": (0, favoured),
    "attention 1/slot": (0, partial(displayed, attention=power(1))),
    "fold after slot 3, to a tenth": (0, partial(displayed, attention=fold(3, 0.1))),
    "fold after slot 5, to a third": (0, partial(displayed, attention=fold(5, 0.33))),
    "attention falls by a quarter a slot": (0, partial(displayed, attention=cascade(0.75))),
    "attention 1/slot, scores with offsets": (0, with_offsets),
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

"""Takes the effect of display position out of metrics on real clicks.

Readers click what is shown first, which flatters the ranker that chose the order. But what it showed first was
also better, so the two must be told apart. A conditional logit does so: relevance is a smooth function of each
ranker's score and the agent's probability, each slot has an attention of its own, and the same score lands on
different slots in different slates. Where scores are mere ranks that cannot work. The fit then says no more than its
prior on how good a ranker can be, and that doubt is carried into the intervals.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from llmevalrec_core.agents.choice import fit_choice
from llmevalrec_core.arrays import Flags, Floats, Groups, Ints, flat
from llmevalrec_core.evaluation.metrics import Clicks, Ranking, labels_of

# (mean, standard deviation) of each weight's prior
POWER_PRIOR = (0.7, 1.0)
AGENT_PRIOR = (0.7, 0.5)
SCORE_PRIORS = [(0.3, 0.4), (0.0, 0.1), (0.0, 0.03), (0.0, 0.2)]
STEPS = np.array([*range(2, 12), 13, 16, 21, 31, 51])
"""The slots at which attention may drop by more or less than the power says."""
MAX_FITTED = 300_000
"""Candidates. More would sharpen the fit beyond the truth of its model."""
MISFIT = 0.07
"""The model is never exact, so what it takes out is always in doubt by at least this share."""

NO_POSITIONS = (
    "The baseline's lead may come from being shown first. Log each item's position, or give --position-bias, "
    "which is 0 if the baseline did not choose the order."
)
RANKS_ONLY = (
    "The log cannot tell being shown first from being better. Give the baseline's scores in place of its ranks, "
    "shuffle some slates, or give --position-bias."
)


@dataclass(frozen=True)
class PositionGain:
    """What display position adds to a ranker's metrics. Arrays have a column per metric."""

    added: Floats
    """In each impression."""
    influence: Floats
    """How far each impression's clicks move the mean of `added`, through the fit."""
    doubts: Floats
    """How far that mean moves if a prior is one standard deviation off: a row for each weight."""
    direction: Floats
    """Has the sign that the mean must have, if attention falls at all."""
    presumed: bool
    """Whether the slots are only presumed, so that position may have added nothing."""

    def __sub__(self, other: Self) -> PositionGain:
        added, influence = self.added - other.added, self.influence - other.influence
        return PositionGain(
            added, influence, self.doubts - other.doubts, self.direction - other.direction, self.presumed
        )

    def doubt(self, error: Floats | float = 0) -> Floats:
        """The standard deviation that no further clicks remove. A sampling `error` covers the misfit while it lasts."""
        misfit = (MISFIT * self.added.mean(axis=0)) ** 2 - error**2
        doubt: Floats = np.sqrt(np.maximum((self.doubts**2).sum(axis=0), misfit))
        return doubt


def bounded(even: Floats, displayed: Floats, direction: Floats | float, presumed: bool) -> Floats:
    """An interval (low, high) with position taken out, given the one as displayed.

    Attention does not rise down the page. So a ranker that wins from the worse slots has won, whatever the fit's doubt.
    Where the slots are presumed, position can excuse a loss and never make a win.
    """
    is_hurt = np.asarray(direction) <= 0
    (low, high), (least, most) = (np.where(is_hurt, ends, -ends[::-1]) for ends in (even, displayed))
    is_falling = high > (least + most) / 2
    if presumed:
        low, high = least, np.maximum(high, most)
    else:
        low, high = np.where(is_falling, np.maximum([low, high], [least, most]), [low, high])
    return np.where(is_hurt, [low, high], [-high, -low])


def likely_effect(fitted: Floats, variance: Floats, direction: Floats | float, presumed: bool) -> Floats:
    """The best guess at what position added. Presumed slots may have none, so a faint one is shrunk (James-Stein)."""
    share = (1 - np.maximum(variance, 0) / (fitted**2 + 1e-30)).clip(0) if presumed else 1
    effect: Floats = fitted * share * (fitted * direction > 0)
    return effect


@dataclass(frozen=True)
class PositionEffect:
    power: float
    """Attention falls about as position to the minus this."""
    position_gain: list[PositionGain]
    """Of each ranker."""

    @classmethod
    def of(
        cls, log: pl.DataFrame, rows: Flags, slots: Ints, agent: Floats, scores: Sequence[Floats], power: float | None
    ) -> Self:
        """Fitted on `rows`, which have a click and all scores. `agent` holds probabilities. `power` may be known."""
        whole = labels_of(log)
        fitted = rows & (rows.cumsum() % (1 + whole.slates.sizes[rows].sum() // MAX_FITTED) == 0)
        items = whole.slates.spread(fitted)
        clicks = Clicks(Groups(whole.slates.sizes[fitted]), whole.clicked[items])
        fit = _Fit.of(clicks, slots[items], agent[items], [own[items] for own in scores], power)
        presumed = power is None and not log["positions"].count()

        def position_gain(own: Floats) -> PositionGain:
            gains = clicks.click_gains(Ranking(clicks.slates, own[items]))
            known, response = clicks.slates.sum(gains * (fit.displayed - fit.even)[:, None]), fit.response(gains)
            added, influence = np.tile(known.mean(axis=0), (log.height, 1)), np.zeros((log.height, known.shape[1]))
            added[fitted], influence[fitted] = known, fit.gradients @ response * rows.sum()
            return PositionGain(added, influence, response / fit.sd[:, None], fit.top_heavy @ gains, presumed)

        return cls(fit.power, [*map(position_gain, scores)])


@dataclass(frozen=True, eq=False)
class _Fit:
    clicks: Clicks
    x: Floats
    """Its first column is minus the log of the slot."""
    sd: Floats
    is_relevance: Flags
    weights: Floats
    covariance: Floats

    @classmethod
    def of(cls, clicks: Clicks, slots: Ints, agent: Floats, scores: Sequence[Floats], power: float | None) -> Self:
        attention, mean, sd = slot_features(slots, power)
        x = np.column_stack([attention, np.log(agent), *(_curves(clicks.slates, own) for own in scores)])
        mean, sd = np.column_stack([[mean, sd], AGENT_PRIOR, *SCORE_PRIORS * len(scores)])
        is_relevance = np.arange(len(sd)) >= attention.shape[1]
        return cls(clicks, x, sd, is_relevance, *fit_choice(x, clicks.clicked, clicks.slates, mean, sd))

    @cached_property
    def displayed(self) -> Floats:
        """Each candidate's share of its slate's clicks."""
        return self.clicks.slates.softmax(self.x @ self.weights)

    @cached_property
    def even(self) -> Floats:
        """The same, with equal attention to every slot."""
        return self.clicks.slates.softmax(self.x @ (self.weights * self.is_relevance))

    @property
    def top_heavy(self) -> Floats:
        return self.clicks.slates.centre(self.clicks.slates.softmax(self.x[:, 0]))

    @property
    def power(self) -> float:
        fall, drop = map(self.clicks.slates.centre, (self.x[:, 0], self.x @ (self.weights * ~self.is_relevance)))
        return float((self.displayed * fall) @ drop / ((self.displayed * fall) @ fall + 1e-9))

    @cached_property
    def gradients(self) -> Floats:
        """Each slate's term in the slope of the likelihood, weighted as `fit_choice` weights it, less their mean."""
        slates, counts = self.clicks.slates, self.clicks.slates.spread(self.clicks.counts)
        terms = slates.sum(self.x * ((self.clicks.clicked - counts * self.displayed) / np.sqrt(counts))[:, None])
        centred: Floats = terms - terms.mean(axis=0)
        return centred

    def response(self, gains: Floats) -> Floats:
        """How far a unit of gradient in each weight moves the mean of what position adds to `gains`."""
        slates = self.clicks.slates
        displayed, even = (
            self.x.T @ (shares * (gains - slates.spread(slates.sum(gains * shares)))) / len(slates)
            for shares in (self.displayed[:, None], self.even[:, None])
        )
        response: Floats = self.covariance @ (displayed - even * self.is_relevance[:, None])
        return response


def slot_features(slots: Ints, known_power: float | None) -> tuple[Floats, Floats, Floats]:
    """Columns for a logit, and the mean and deviation of their weights' priors. Their sum is the log of attention.

    Attention is expected to fall as a power of the slot. Each step down the page may depart from that, as a fold does.
    """
    fall = -np.log(slots)[:, None]
    if known_power is not None:
        return fall, np.array([known_power]), np.array([1e-4])
    steps = STEPS[slots.max(initial=1) >= STEPS]
    mean, sd = np.column_stack([POWER_PRIOR, [0 * steps, (steps - 1) ** -0.5]])
    return np.column_stack([fall, -1.0 * (slots[:, None] >= steps)]), mean, sd


def slots_of(log: pl.DataFrame, production: Ranking | None) -> Ints | None:
    """Where each candidate was displayed, or None if nothing tells. Unlogged, production's order is likeliest."""
    slates, is_logged = Groups.of(log["candidates"]), log["positions"].is_not_null().to_numpy()
    if production is not None and (is_logged.all() or (log["shuffled"].all() and not _is_listed_by(production))):
        production = None
    if production is None and not is_logged.any():
        return None
    slots = np.ones(slates.sizes.sum(), dtype=np.int64)
    if production is not None:
        slots[production.order] = 1 + production.ties.spread(slates.place[production.ties.starts])
    slots[slates.spread(is_logged)] = flat(log["positions"]).to_numpy()
    return slots if (slots > 1).any() else None


def _is_listed_by(ranking: Ranking) -> bool:
    """Whether its favourite is nearly always listed first. A team may write its own log in MIND's format."""
    starts = ranking.slates.starts
    return bool(np.mean((ranking.order[starts] == starts) & (ranking.ties.sizes[ranking.ties.find(starts)] == 1)) > 0.8)


def _curves(slates: Groups, scores: Floats) -> Floats:
    """Hermite polynomials of the scores' normal quantiles, and the lead over the slate, which no offset moves."""
    from scipy.special import ndtri  # slow to import

    z = ndtri(pl.Series(scores).rank().to_numpy() / (len(scores) + 1))
    lead = slates.centre(scores)
    return np.column_stack([z, z**2 - 1, z**3 - 3 * z, (lead / (lead.std() + 1e-300)).clip(-3, 3)])

"""Takes the effect of display position out of metrics on real clicks.

Readers click what is shown first, which favours the ranker that chose the order. But what it showed first was also
better. A model of attention says how much of each ranker's figure is owed to the slots, and the doubt in that model
is carried into the intervals.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Flags, Floats, Groups, Ints, flat
from llmevalrec_core.evaluation.attention import AttentionModel
from llmevalrec_core.evaluation.metrics import Clicks, Ranking, labels_of

MAX_FITTED = 300_000
"""Candidates. More would sharpen the fit beyond the truth of its model."""
MISFIT = 0.1
"""The model is never exact, so what it takes out is always in doubt by at least this share."""

NO_POSITIONS = (
    "The baseline may owe clicks to its favourites being shown first. Log each item's position, or give "
    "--position-bias, which is 0 if the baseline did not choose the order."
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
    gains: list[PositionGain]
    """Of each ranker."""

    @classmethod
    def of(
        cls, log: pl.DataFrame, rows: Flags, slots: Ints, agent: Floats, scores: Sequence[Floats], power: float | None
    ) -> Self:
        """Fitted on `rows`, which have all scores. `agent` holds probabilities. `power` may be known."""
        whole = labels_of(log)
        known = rows & (whole.scorable > 0)
        fitted = _sample(known, whole.slates) | _sample(rows & ~known, whole.slates)
        items = whole.slates.spread(fitted)
        clicks = Clicks(Groups(whole.slates.sizes[fitted]), whole.clicked[items])
        fit = AttentionModel.of(clicks, slots[items], agent[items], [own[items] for own in scores], power)
        presumed = power is None and not log["positions"].count()
        # A slate without a click has no metric, so its part in the fit is booked on the last one that has.
        booked = Groups(np.bincount((known[fitted].cumsum() - 1).clip(0)))
        gradients = booked.sum(fit.gradients)
        gradients = (gradients - gradients.mean(axis=0)) * known.sum()

        def position_gain(own: Floats) -> PositionGain:
            gains = clicks.click_gains(Ranking(clicks.slates, own[items]))
            # Where attention is unknown, a slot's surplus of clicks over the fit is that slot's, and not the ranker's.
            of_slot = fit.by_slot(gains, slots[items]) * (power is None)
            each = booked.sum(clicks.slates.sum(gains * fit.shifted[:, None] + of_slot * fit.surplus[:, None]))
            response = fit.response(gains - of_slot, gains)
            added, influence = np.tile(each.mean(axis=0), (log.height, 1)), np.zeros((log.height, each.shape[1]))
            added[fitted & known], influence[fitted & known] = each, gradients @ response
            return PositionGain(added, influence, response / fit.sd[:, None], fit.top_heavy @ gains, presumed)

        return cls(fit.power, [*map(position_gain, scores)])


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


def _sample(rows: Flags, slates: Groups) -> Flags:
    sample: Flags = rows & (rows.cumsum() % (1 + slates.sizes[rows].sum() // MAX_FITTED) == 0)
    return sample

"""The clicks that two rankers would have earned in the same slots: the evidence for a lift.

Real clicks count on the articles that were shown, and the model of click rates on the others. The model is fitted
for each pair of rankers, so a third one changes nothing.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from llmevalrec_core.arrays import Flags, Floats, Ints, normal_scores
from llmevalrec_core.evaluation.attention import slot_features
from llmevalrec_core.evaluation.click_rates import ClickRates, features
from llmevalrec_core.evaluation.lift import Lift
from llmevalrec_core.evaluation.pools import Placements, Pools

MAX_PROMOTION = 3
"""A click in a slot that few readers look at stands for at most this many in a better one."""
STORIES = 0.035
"""The error of a lift that changes every slot, from how one week's stories happen to go."""
EXTRAPOLATION = (0.1, 0.5)
"""The error of a lift on unshown articles alone: if the baseline's scores differ between readers, and if not."""
PERSONAL = 0.1
"""The share of a baseline's variance, between readers of one article, that is enough to mix what is shown."""


def measure_lift(
    pools: Pools,
    baseline: Floats,
    challenger: Floats,
    *,
    slate_size: int | None = None,
    position_bias: float | None = None,
    credible: Flags | None = None,
) -> Lift | None:
    """Of the `credible` impressions that both rankers score, if there are any. NaN is an article never to show."""
    credible = np.ones(pools.log.height, bool) if credible is None else credible
    placed = Placements.of(pools, baseline, challenger, slate_size, credible)
    if not placed.scored.any():
        return None
    scores, seen = [normal_scores(baseline), normal_scores(challenger)], placed.seen
    fit = Fit.of(pools, placed, scores, position_bias)
    impressions, labelled = (len(np.unique(placed.impression[rows])) for rows in (placed.scored, seen))
    attention, expected = fit.attention[placed.slots], fit.expected

    # `gain` is what an article adds to the log of 1 + lift, for each click that it would get in the first slot.
    totals = attention @ (fit.rates * placed.scored)
    weights = attention * placed.scored / totals[:, None]
    gain, unshown = weights[1] - weights[0], (placed.logged == 0) & placed.scored
    # Real clicks take the model's place on the articles that were shown.
    promotion = (attention[:, seen] / fit.attention[placed.logged[seen]]).clip(max=MAX_PROMOTION) / totals[:, None]
    direct = (promotion[1] - promotion[0]) * impressions / max(labelled, 1)
    # With inverse propensities they also stand in for the unshown ones.
    standing_in = direct * (1 / pools.column("propensities", 1)[placed.rows[seen]] - 1)

    by_model, model_variance = fit.influence(weights * fit.rates, direct * expected)
    users = pools.log["user_id"].rank("dense").to_numpy().astype(np.int64)[placed.impression]
    by_user = np.bincount(users, gain * fit.rates)
    by_user += np.bincount(users[seen], (direct + by_model) * fit.errors, len(by_user))
    chance = (gain**2 * fit.rates / attention.max(axis=0).clip(1e-9)) * unshown
    pool_per_slot = (pools.groups.sizes / pools.logged.groups.sizes)[placed.impression]
    moved = (attention[1] - attention[0])[unshown] / (attention[1] @ placed.scored)
    share = max(moved.clip(0).sum(), -moved.clip(max=0).sum())
    user_errors = np.bincount(users[seen], fit.errors)
    return Lift(
        impressions=impressions,
        labelled=labelled,
        clicks=totals[0],
        simulated=np.log(totals[1] / totals[0]),
        change=np.log(totals[1] / totals[0]) + direct @ fit.errors,
        noise=max((direct + by_model) ** 2 @ expected, by_user @ by_user) + chance.sum(),
        prior=np.sqrt(max(model_variance - by_model**2 @ expected, 0)),
        extrapolation=np.sqrt(STORIES**2 * share + (_extrapolation(pools, scores[0]) * share**2) ** 2),
        correction=standing_in @ fit.errors,
        correction_noise=standing_in**2 @ expected,
        explored=min(abs(standing_in) @ expected / (abs(gain * fit.rates) @ unshown + 1e-12), 1),
        exploration_noise=chance @ pool_per_slot,
        unshown_share=unshown[(placed.slots[1] > 0) & placed.scored].mean(),
        dispersion=max(user_errors @ user_errors / (expected.sum() + 1), 1),
    )


@dataclass(frozen=True, eq=False)
class Fit:
    """The model of click rates, and what it says of the placed articles."""

    model: ClickRates
    placed: Placements
    articles: Ints
    features: Floats
    slot_features: Floats
    """By slot, from 0 for none."""
    attention: Floats
    """By slot, likewise."""
    rates: Floats
    """In the first slot."""
    expected: Floats
    """The clicks on the articles that were seen, where they were displayed."""
    errors: Floats
    """Their real clicks, less those."""

    @classmethod
    def of(cls, pools: Pools, placed: Placements, scores: list[Floats], position_bias: float | None) -> Self:
        columns, priors = zip(*features(pools, placed, scores), strict=True)
        last = max(placed.logged.max(), placed.slots.max())
        by_slot, *slot_priors = slot_features(np.arange(last + 1).clip(1), position_bias)
        x, seen = np.stack(columns, axis=1, dtype=np.float32), placed.seen
        known, articles = np.unique(pools.offered.articles[placed.rows], return_inverse=True)
        clicked, shown = pools.column("clicked", 0)[placed.rows[seen]], np.c_[x[seen], by_slot[placed.logged[seen]]]
        model = ClickRates.fit(shown, articles[seen], clicked, [*priors, *zip(*slot_priors, strict=True)], len(known))
        weights, slot_weights = np.split(model.weights, [x.shape[1]])
        attention = np.exp(by_slot @ slot_weights) * (np.arange(last + 1) > 0)
        rates = np.exp(x @ weights.astype(np.float32) + model.effects[articles])
        rates, expected = np.where(seen, rates, rates.clip(max=1)), (rates * attention[placed.logged])[seen]
        return cls(model, placed, articles, x, by_slot, attention, rates, expected, clicked - expected)

    def influence(self, shares: Floats, replaced: Floats) -> tuple[Floats, float]:
        """How far each real click moves the estimate by way of the model, and the variance that the model adds.

        `shares` are each article's part of each ranker's clicks. Real clicks have `replaced` some of the difference.
        """
        placed, seen = self.placed, self.placed.seen
        net, count = shares[1] - shares[0], len(self.attention)
        net[seen] -= replaced
        by_slot = np.bincount(placed.slots.ravel(), (shares * [[-1], [1]]).ravel(), count)
        by_slot -= np.bincount(placed.logged[seen], replaced, count)
        by_weights, by_effects = (
            np.r_[net @ self.features, by_slot @ self.slot_features],
            np.bincount(self.articles, net),
        )
        covariance, effects = self.model.covariance_with(by_weights, by_effects)
        weights, slot_weights = np.split(covariance, [self.features.shape[1]])
        each = self.features @ weights + (self.slot_features @ slot_weights)[placed.logged] + effects[self.articles]
        return each[seen], float(covariance @ by_weights + effects @ by_effects)


def _extrapolation(pools: Pools, baseline: Floats) -> float:
    """A baseline that scores an article alike for all readers always shows it or never does, which teaches least."""
    # The log is in time order, so neighbours here are one article in two impressions close together.
    order = np.argsort(pools.offered.articles, kind="stable")
    steps = np.diff(baseline[order])[np.diff(pools.offered.articles[order]) == 0]
    personal = steps @ steps / (2 * len(steps) * baseline.var() + 1e-9)
    return float(np.interp(np.exp(-personal / PERSONAL), [0, 1], EXTRAPOLATION))

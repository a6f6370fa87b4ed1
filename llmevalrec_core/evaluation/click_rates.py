"""The click rate of one article in one slot, learnt from the articles that were shown.

It is a Bayesian Poisson regression. A choice model would not do: it compares the articles within a slate, and so
cannot see that one slate is better than another. Beside the agent's signals it sees two rankers' scores, so real
clicks can show what a ranker knows and the agent does not. Each article also has an effect of its own, with a gamma
prior, so what it earned where it was shown counts where it was not.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from llmevalrec_core.agents.calibration import SECTION_SD
from llmevalrec_core.arrays import Array, Floats, Ints
from llmevalrec_core.evaluation.pools import Placements, Pools

type Prior = tuple[float, float]
"""The mean and standard deviation of a weight, in the log of the click rate."""

LEVEL = (-3.0, 10.0)
ENGAGEMENT = (0.0, 0.3)
SCORE = (0.0, 0.3)
SCORES = [(0.15, 0.25), SCORE]
"""The baseline's and the challenger's. Production has earned some credit, and a challenger none."""
RANKS = [(0.0, 0.05), (0.0, 0.1)]
BENDS = (-0.5, 0.0, 0.5, 1.0, 1.5)
"""The baseline's normal scores at which its slope may change. Below what it shows, no click says by how much."""
BEND = (0.0, 0.15)
POOL_SIZE = [(0.0, 1.0), (0.0, 0.1)]
BETWEEN_SLATES = (0.0, 0.2)
SIGNAL_SD = 0.7
"""Of the agent's own priors, since the rankers' scores hold much of the same."""
ARTICLE_SD = 0.4
MAX_STEPS = 50


@dataclass(frozen=True)
class ClickRates:
    """The posterior, by Laplace's method. The articles' effects are solved for apart, as there are thousands."""

    weights: Floats
    effects: Floats
    precision: Floats
    """Of the weights, whatever the effects are."""
    effect_precision: Floats
    coupling: Floats
    """How far each article's effect falls as each weight rises."""

    @classmethod
    def fit(cls, x: Floats, articles: Ints, clicked: Floats, priors: list[Prior], count: int) -> Self:
        """By Newton's method. The first column of `x` is ones, and `articles` are numbers below `count`."""
        by_article = sparse.csr_array((np.ones(len(x)), (articles, np.arange(len(x)))), shape=(count, len(x)))
        mean, sd = np.array(priors).T
        weights, effects = mean.copy(), np.zeros(count)
        weights[0] += np.log((clicked.sum() + 1) / (np.exp(x @ mean).sum() + 1))
        for _ in range(MAX_STEPS):
            rates = np.exp(x @ weights + effects[articles])
            weighted = x * rates[:, None]
            shared, own = by_article @ weighted, by_article @ rates + np.exp(effects) / ARTICLE_SD**2
            coupling = shared / own[:, None]
            model = cls(weights, effects, x.T @ weighted + np.diag(sd**-2.0) - shared.T @ coupling, own, coupling)
            slope = x.T @ (clicked - rates) - (weights - mean) / sd**2
            effect_slope = by_article @ (clicked - rates) - np.expm1(effects) / ARTICLE_SD**2
            step, effect_step = model.covariance_with(slope, effect_slope)
            if step @ slope + effect_step @ effect_slope < 1e-3:
                break
            # Far from the mode, a whole step overshoots an exponential.
            damping = abs(x @ step + effect_step[articles]).max(initial=2) / 2
            weights, effects = weights + step / damping, effects + effect_step / damping
        return model

    def covariance_with(self, by_weights: Floats, by_effects: Floats) -> tuple[Floats, Floats]:
        """Of the weights and of the effects, with a quantity that has these derivatives."""
        weights = np.linalg.solve(self.precision, by_weights - self.coupling.T @ by_effects)
        return weights, by_effects / self.effect_precision - self.coupling @ weights


def features(pools: Pools, placed: Placements, scores: list[Floats]) -> Iterator[tuple[Array, Prior]]:
    """A column for each weight but those of the slots. `scores` are the baseline's and the challenger's, normal."""
    groups, impression = pools.groups, placed.impression
    yield np.ones(len(impression), np.float32), LEVEL
    for engagement in ("inactive", "active"):
        yield (pools.log["engagement"] == engagement).to_numpy()[impression], ENGAGEMENT
    priors = [(mean, SIGNAL_SD * sd) for mean, sd in pools.priors.values()]
    yield from zip(pools.centred_signals(placed.rows), priors + [(0.0, SECTION_SD)] * len(pools.sections), strict=True)
    baseline, challenger = (pools.centred(own, placed.rows) for own in scores)
    yield from zip((baseline, challenger), SCORES, strict=True)
    # Each bend opens away from the middle of what is shown, where the slope is known best.
    yield from ((((baseline - bend) * (1 if bend >= 1 else -1)).clip(0), BEND) for bend in BENDS)
    if pools.clicks_have_pools:
        sizes = groups.sizes[impression]
        size, picked = np.log(sizes) - np.log(sizes).mean(), placed.slots[0] > 0
        yield from zip((size, size**2), POOL_SIZE, strict=True)
        yield from zip(-ndtri((placed.ranks - 0.5) / sizes), RANKS, strict=True)
        # Pools in which the baseline's picks stand out may differ in other ways too.
        standing = np.bincount(impression, baseline * picked) / np.bincount(impression, picked).clip(1)
        yield standing[impression], BETWEEN_SLATES

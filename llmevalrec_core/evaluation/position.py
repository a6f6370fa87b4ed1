"""Takes the effect of display position out of metrics on real clicks.

Readers click what is shown first, which flatters the ranker that chose the order. But what it showed first was
also better, so the two must be told apart. A conditional logit does so: relevance is a smooth function of each
ranker's score and the agent's probability, attention is a function of position, and the same score lands on
different positions in different slates. Where scores are mere ranks that cannot work, and the fit's covariance,
which is carried into the intervals, says so.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.special import ndtri

from llmevalrec_core.agents.calibration import POSITION, attention
from llmevalrec_core.agents.choice import fit_choice
from llmevalrec_core.arrays import Floats, flat
from llmevalrec_core.evaluation.metrics import ExpectedClicks, Ranking
from llmevalrec_core.evaluation.score import labels_of

# (mean, standard deviation) of each weight's prior
ATTENTION_PRIORS = [POSITION, (0.0, 0.2)]
AGENT_PRIOR = (0.7, 0.5)
SCORE_PRIORS = [(0.0, 1.0), (0.0, 0.1), (0.0, 0.03)]

type Readers = tuple[ExpectedClicks, ExpectedClicks]
"""Clicks as displayed, and with equal attention to every position."""


@dataclass(frozen=True)
class PositionEffect:
    power: float
    """Attention falls about as position to the minus this."""
    fitted: Readers
    doubts: list[Readers]
    """The same, one standard error off in each direction of the fit."""

    @classmethod
    def fit(cls, real: pl.DataFrame, scores: Iterable[Floats], known_power: float | None) -> Self:
        clicks, fall = labels_of(real), attention(real)
        curves = [_curves(own) for own in scores]
        # The second term lets attention fall faster or slower in the tail than a power does.
        x = np.column_stack([fall, -np.expm1(-fall) / 10, np.log(flat(real["probability"]).to_numpy()), *curves])
        given = ATTENTION_PRIORS if known_power is None else [(known_power, 1e-4), (0.0, 1e-4)]
        mean, sd = np.array([*given, AGENT_PRIOR, *SCORE_PRIORS * len(curves)]).T
        weights, covariance = fit_choice(x, clicks.clicked, clicks.slates, mean, sd)
        rate = clicks.slates.spread(real["probability"].list.sum().to_numpy())

        def readers(weights: Floats) -> Readers:
            displayed, equal = (
                ExpectedClicks.of(clicks.slates, (rate * clicks.slates.softmax(logits)).clip(max=0.95))
                for logits in (x @ weights, x[:, 2:] @ weights[2:])
            )
            return displayed, equal

        steps = np.linalg.cholesky(covariance)[:, :2].T
        power = float(fall @ x[:, :2] @ weights[:2] / (fall @ fall + 1e-9))
        return cls(power, readers(weights), [readers(weights + step) for step in steps])

    def flattery(self, ranking: Ranking) -> tuple[Floats, list[Floats]]:
        """What position adds to a ranker's metrics in each impression, and the ways in which that may be off."""
        fitted, *doubts = (
            displayed.metrics(ranking) - equal.metrics(ranking) for displayed, equal in (self.fitted, *self.doubts)
        )
        return fitted, [doubt - fitted for doubt in doubts]


def _curves(scores: Floats) -> Floats:
    """Hermite polynomials of the scores' normal quantiles, so that their scale does not matter."""
    ranks = pl.Series(scores, nan_to_null=True).rank()
    z = ndtri((ranks / (ranks.count() + 1)).fill_null(0.5).to_numpy())
    return np.column_stack([z, z**2 - 1, z**3 - 3 * z])

"""Corrects the appeal of an arm's articles by what real clicks say of its ranker.

The agent cannot see all that a ranker knows, and overrates one that shares its features. So the model of click rates is
fitted on the real log with two features, the agent's opinion and the ranker's score, and applied to the arm's pools.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Flags, Floats, Groups, Ints, flat, normal_scores
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.evaluation.attention import slot_features
from llmevalrec_core.evaluation.click_rates import LEVEL, SCORE, ClickRates

AGENT = (1.0, 0.3)
RARE = 0.05
"""Scores below this quantile of the real log's are ones that it hardly shows."""


@dataclass(frozen=True, eq=False)
class ArmRates:
    """Arrays have an entry for each article of the arm's pools, in the ranker's order."""

    appeal: Floats
    features: Floats
    """Against the pool's, so that they are the slopes of the log of `appeal`."""
    covariance: Floats
    """Of the features' weights."""
    unshown: float
    """The share of the pools that the ranker scores below nearly all that the real log shows."""

    @classmethod
    def of(cls, log: pl.DataFrame, real: Slates, real_scores: Floats, slots: Ints, counts: Flags) -> Self:
        """`slots` are those of the real log's candidates, and `counts` flags the impressions to learn from."""
        pools, appeal, scores = Groups.of(log["appeal"]), flat(log["appeal"]).to_numpy(), flat(log["scores"]).to_numpy()
        seen = ~np.isnan(real_scores) & real.groups.spread(counts)
        known, normal = np.zeros(len(seen)), normal_scores(np.r_[scores, real_scores[seen]])
        known[seen] = normal[len(scores) :]
        by_slot, *slot_priors = slot_features(slots, None)
        x = real.groups.centre(np.c_[np.log(flat(real.log["probability"]).to_numpy()), known])
        model = ClickRates.fit(
            np.c_[np.ones(len(x)), x, by_slot][seen],
            real.articles[seen],
            flat(real.log["clicked"]).to_numpy()[seen],
            [LEVEL, AGENT, SCORE, *zip(*slot_priors, strict=True)],
            real.catalogue.articles.height,
        )
        features = np.c_[np.log(appeal), normal[: len(scores)]]
        shares = pools.softmax(features @ model.weights[1:3] + model.effects[flat(log["ranked"]).to_numpy()])
        return cls(
            appeal=shares * pools.spread(pools.sum(appeal)),
            features=features - pools.spread(pools.sum(features * shares[:, None])),
            covariance=np.linalg.inv(model.precision)[1:3, 1:3],
            unshown=max((scores < np.quantile(real_scores[seen], RARE)).mean() - RARE, 0) if seen.any() else 1,
        )

    def variance(self, clicks: Floats) -> float:
        """Of the log of the sum of these expected clicks."""
        slopes = clicks @ self.features / clicks.sum()
        return float(slopes @ self.covariance @ slopes)

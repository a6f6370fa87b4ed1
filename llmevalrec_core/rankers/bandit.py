"""A generalized linear contextual bandit on sentence embeddings.

It holds a normal belief about the weights of a logit model of which candidate is clicked, and updates it by
Laplace's approximation. It explores by drawing each score from that belief.
"""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
import polars as pl
from scipy.special import ndtri

from llmevalrec_core.agents.calibration import POSITION
from llmevalrec_core.agents.choice import fit_choice
from llmevalrec_core.arrays import Floats, flat
from llmevalrec_core.data.article_stats import ArticleStats
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.randomness import generator
from llmevalrec_core.users.affinity import similarities

DIRECTIONS = 64
"""Embeddings are projected on so many random directions, which is all that a week's clicks can inform."""
PRIOR_SD = np.array([3.0, 3.0, 0.5, 0.5, *[0.7] * DIRECTIONS])
EXPLORATION = 0.5
"""The share of its doubt that it acts on."""
BATCH = 2000


@dataclass
class Belief:
    """About the weights of `Bandit._features` and, last, of display position. It starts with no opinion."""

    mean: Floats = field(default_factory=lambda: np.append(np.zeros(len(PRIOR_SD)), POSITION[0]))
    root: Floats = field(default_factory=lambda: np.diag(np.append(PRIOR_SD, POSITION[1])))
    """The covariance is `root @ root.T`."""

    def update(self, x: Floats, slates: Slates) -> None:
        # Along the columns of the root the prior is standard normal. What is believed already is a fixed offset.
        whitened, size = np.column_stack([x @ self.root, x @ self.mean]), len(self.mean)
        mean, sd = np.append(np.zeros(size), 1), np.append(np.ones(size), 1e-4)
        step, covariance = fit_choice(whitened, flat(slates.log["clicked"]).to_numpy(), slates.groups, mean, sd)
        self.mean = self.mean + self.root @ step[:-1]
        self.root = self.root @ np.linalg.cholesky(covariance[:-1, :-1])


@dataclass(frozen=True)
class Bandit:
    name: str
    seed: int
    belief: Belief
    stats: ArticleStats

    def score(self, slates: Slates) -> Floats:
        return np.concatenate([self._drawn(Slates(log, slates.catalogue)) for log in slates.log.iter_slices(BATCH)])

    def learn(self, slates: Slates) -> None:
        for log in slates.log.filter(pl.col("clicked").list.any()).iter_slices(BATCH):
            clicked = Slates(log, slates.catalogue)
            self.belief.update(np.column_stack([self._features(clicked), -np.log(clicked.positions)]), clicked)

    def _drawn(self, slates: Slates) -> Floats:
        x = slates.groups.centre(self._features(slates))
        doubt = np.linalg.norm(x @ self.belief.root[:-1], axis=1)
        luck = ndtri(slates.uniform(f"ranker {self.name}", self.seed).clip(1e-12))
        scores: Floats = x @ self.belief.mean[:-1] + EXPLORATION * doubt * luck
        return scores

    def _features(self, slates: Slates) -> Floats:
        (rows, places), age = np.unique(slates.articles, return_inverse=True), self.stats.age(slates)
        vectors = slates.catalogue.vectors[rows]
        freshness = [np.exp(-age / 6), np.exp(-age / 24)]
        return np.column_stack([*similarities(slates), *freshness, (vectors @ _directions(vectors.shape[1]))[places]])


@cache
def _directions(width: int) -> Floats:
    return generator("directions").normal(0, DIRECTIONS**-0.5, (width, DIRECTIONS)).astype(np.float32)

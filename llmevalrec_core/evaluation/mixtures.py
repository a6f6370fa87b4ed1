"""Priors that mix a few scales, and so have heavy tails."""

import numpy as np

from llmevalrec_core.arrays import Floats


def posterior(prior: Floats, log_likelihood: Floats) -> Floats:
    """The weight of each scale (rows) for each metric (columns)."""
    odds = prior[:, None] * np.exp(log_likelihood - log_likelihood.max(axis=0))
    weights: Floats = odds / odds.sum(axis=0)
    return weights

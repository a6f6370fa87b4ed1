"""A conditional logit: given that a reader clicks in a slate, which candidate is it?"""

import numpy as np

from llmevalrec_core.arrays import Flags, Floats, Groups

MAX_STEPS = 50


def fit_choice(x: Floats, clicked: Flags, slates: Groups, mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
    """The most probable weights under independent normal priors, and their covariance, by Newton's method."""
    # Several clicks in one slate say less than as many in different slates.
    counts = slates.sum(clicked)
    y = clicked / slates.spread(np.sqrt(counts.clip(1)))
    total = slates.spread(np.sqrt(counts))

    def loss(weights: Floats) -> float:
        shares = slates.softmax(x @ weights)[clicked]
        return float((((weights - mean) / sd) ** 2).sum() / 2 - y[clicked] @ np.log(shares + 1e-300))

    weights = mean.astype(np.float64)
    for _ in range(MAX_STEPS):
        shares = slates.softmax(x @ weights)
        centred = x - slates.spread(slates.sum(x * shares[:, None]))
        curvature = centred.T @ (centred * (total * shares)[:, None]) + np.diag(sd**-2.0)
        slope = centred.T @ y - (weights - mean) / sd**2
        step, before = np.linalg.solve(curvature, slope), loss(weights)
        if step @ slope < 1e-6:
            break
        while loss(weights + step) > before:
            step /= 2
        weights = weights + step
    return weights, np.linalg.inv(curvature)

"""The lift in clicks: its estimate, its interval, and what it would take to be sure.

Figures are in the log of 1 + lift. Each error is kept apart, because more traffic shrinks some and not others.
"""

import math
from collections.abc import Sequence
from copy import replace
from typing import Self

import numpy as np
from pydantic import BaseModel

from llmevalrec_core.evaluation.intervals import ROUNDING, compared, critical_value, error_to_find, rough_count
from llmevalrec_core.evaluation.results import ABTestSize, Comparison, Exploration, Figure, Pair

SMALLEST_LIFT = 0.005
RANDOMISED = np.array([0.01, 0.02, 0.05, 0.1, 0.2])
"""The shares of traffic that a site might give to random slates."""


class Lift(BaseModel):
    """The evidence on one challenger against the baseline, from one log or from several."""

    impressions: int
    labelled: int
    clicks: float
    """The baseline's."""
    change: float
    """From the real clicks on shown articles, and the model on the others."""
    simulated: float
    """From the model alone."""
    noise: float
    """The variance that comes of which readers came and what they happened to click."""
    prior: float
    """The standard deviation that comes of what the clicks leave open, such as position against relevance."""
    extrapolation: float
    """The standard deviation of the model's own error on unshown articles."""
    correction: float
    """That error, as inverse propensities measure it."""
    correction_noise: float
    explored: float
    """The share of the unshown articles' clicks that had a chance to be seen."""
    exploration_noise: float
    """What `correction_noise` would be if every slate were random."""
    unshown_share: float
    dispersion: float
    """The variance of a user's clicks over their mean."""

    @classmethod
    def over(cls, logs: Sequence[Self]) -> Self:
        """Of logs that share no impression. Their noise averages out, and their other errors do not."""
        shares = np.array([own.clicks for own in logs]) / sum(own.clicks for own in logs)
        weights = dict.fromkeys(["impressions", "labelled", "clicks"], np.ones(len(logs), int))
        weights |= dict.fromkeys(["noise", "correction_noise", "exploration_noise"], shares**2)
        return cls(
            **{name: weights.get(name, shares) @ [getattr(own, name) for own in logs] for name in cls.model_fields}
        )

    @property
    def estimate(self) -> float:
        return self.change + self._kept * self.correction

    @property
    def error(self) -> float:
        left = (1 - self._kept * self.explored) * self._doubt
        return math.sqrt(self.noise + left**2 + self._kept**2 * self.correction_noise)

    def comparison(self, ranker: str, baseline: str, daily_requests: float | None = None) -> Comparison:
        margin = critical_value(math.inf) * self.error
        value, low, high = np.expm1(self.estimate + np.array([0, -margin, margin]).clip(max=10)).tolist()
        figure = Figure(
            value=value,
            low=low,
            high=high,
            simulated=math.expm1(self.simulated),
            basis="corrected" if self.labelled else "simulated",
        )
        row = compared(Pair(ranker=ranker, baseline=baseline, metric="ctr"), figure)
        row = replace(row, unshown_share=self.unshown_share)
        if margin < ROUNDING:
            return row
        row = replace(
            row, ab_test=ab_test_size(value, self.clicks / self.impressions / self.dispersion, daily_requests)
        )
        if row.verdict != "undecided" or not self.labelled:
            return row
        doubt, wanted = self.error**2 - self.noise, _wanted_error(value) ** 2
        if doubt < wanted / 2:
            return replace(row, more_impressions=rough_count(self.labelled * (self.noise / (wanted - doubt) - 1)))
        return replace(row, exploration=self._exploration(doubt, wanted))

    @property
    def _doubt(self) -> float:
        """The error that more of the same traffic does not shrink."""
        return math.hypot(self.prior, self.extrapolation)

    @property
    def _kept(self) -> float:
        """Of the correction. 1 gives the doubly robust estimate, which is mostly noise if few slates were random."""
        measured = (self.explored * self._doubt) ** 2
        return measured / (measured + self.correction_noise) if measured else 0.0

    def _exploration(self, doubt: float, wanted: float) -> Exploration:
        """The least share of random slates that settles it in a log of this size, or else in the smallest that can."""
        logs = 1.1 ** np.arange(200)[:, None]
        variance = self.noise / logs + 1 / (1 / doubt + logs * RANDOMISED / (self.exploration_noise + 1e-12))
        size, share = np.argwhere(variance <= max(wanted, variance.min()))[0]
        return Exploration(share=RANDOMISED[share], impressions=rough_count(self.labelled * logs[size, 0]))


def against_max_loss[C: Comparison](row: C, max_loss: float | None) -> C:
    """With the answer to "is it at worst this far behind?", if that is asked and the row is a lift."""
    if max_loss is None or row.metric != "ctr" or row.low is None or row.high is None:
        return row
    is_open = row.verdict == "withheld" or row.low < -max_loss <= row.high
    return row.model_copy(update={"max_loss": max_loss, "within_max_loss": None if is_open else row.low >= -max_loss})


def ab_test_size(lift: float, clicks_per_impression: float, daily_requests: float | None) -> ABTestSize:
    """Both arms together."""
    impressions = rough_count(2 * (1 + 1 / (1 + lift)) / clicks_per_impression / _wanted_error(lift) ** 2)
    return ABTestSize(impressions=impressions, days=math.ceil(impressions / daily_requests) if daily_requests else None)


def _wanted_error(lift: float) -> float:
    return error_to_find(max(abs(math.log1p(lift)), SMALLEST_LIFT))

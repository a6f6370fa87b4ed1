"""How far a ranker's gap to the simulator moves from day to day.

A log has few days but many stories, and days differ because their stories do: one that draws more clicks than the
agent expects lifts every ranker that put it first. So the drift is read off how the agent's errors cluster by
article, and the spread between the days themselves then scales it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from llmevalrec_core.arrays import Floats, Ints, flat
from llmevalrec_core.data.tables import DAY
from llmevalrec_core.evaluation.evidence import Measured, Outcomes
from llmevalrec_core.evaluation.mixtures import posterior

# Drifts are in units of a metric's spread between impressions.
USUAL = 0.05
"""Stands in for what few clicks cannot show."""
USUAL_WEIGHT = 100
"""In impressions."""
LEAST = 0.025
"""The least, for a ranker whose order owes nothing to which article it is. For others, `USUAL` is the least."""
BY_ARTICLE = 0.1
"""The share of the variance of a ranker's order, between articles, from which it counts as following them."""
TREND, TREND_DAYS = 0.1, 8
"""Beside the days' ups and downs, a site changes from week to week: by this much, and mostly around this age."""
TREND_CAP = 10
"""Times the variance of a day's drift."""
FACTORS = np.array([0.5, 0.72, 1.1, 2.2, 4.5, 9])
"""Mostly under 1, because a story runs for more than one day."""
FACTOR_PRIOR = np.array([0.5, 0.42, 0.07, 0.009, 0.001, 0.0001])


@dataclass(frozen=True, eq=False)
class Drift:
    real: Outcomes
    simulated: Outcomes

    def variance(self, real: Measured) -> tuple[Floats, Floats]:
        """Per metric: what the drift adds to the real log's mean gap, and to its distance from the simulated days'."""
        days, counts = np.unique(self._real_days[real.known], return_counts=True)
        shares, daily = counts / counts.sum(), self.daily(real)
        # Each day enters by how much more of one log than of the other falls on it.
        simulated = self._simulated_days
        surplus = np.bincount(np.r_[days, simulated], np.r_[shares, np.full(len(simulated), -1 / len(simulated))])
        apart = abs(simulated.mean() - shares @ days)
        # Where no story moves the gap, time moves it less too.
        trend = np.minimum(TREND**2, TREND_CAP * daily) * -np.expm1(-((apart / TREND_DAYS) ** 3))
        return daily * (shares @ shares), daily * (surplus @ surplus) + trend

    def daily(self, real: Measured) -> Floats:
        """Per metric, the variance of one day's gap: what the stories suggest, scaled by how the days really differ."""
        _, day, counts = np.unique(self._real_days[real.known], return_inverse=True, return_counts=True)
        gaps = (real.clicked - real.expected)[real.known]
        gaps = gaps / gaps.std(axis=0).clip(1e-12)
        means = np.column_stack([np.bincount(day, column) / counts for column in gaps.T])
        variances = FACTORS**2 * self._of_stories(real, days=counts.sum() ** 2 / (counts @ counts))
        # The likelihood of each factor, with the overall mean integrated out. Axes: factor, day, metric.
        precision = 1 / (variances[:, None, None] + 1 / counts[:, None])
        total = precision.sum(axis=1, keepdims=True)
        misfit = precision * (means - (precision * means).sum(axis=1, keepdims=True) / total) ** 2
        log_likelihood = ((np.log(precision) - misfit).sum(axis=1) - np.log(total[:, 0])) / 2
        daily: Floats = np.exp(np.log(variances) @ posterior(FACTOR_PRIOR, log_likelihood))
        return daily

    def _of_stories(self, real: Measured, days: float) -> float:
        """The variance of a day's gap, from the products of errors that share an article."""
        slates, clicks, measured = self.real.slates, self.real.clicks, real.known
        expected = self.real.probabilities / slates.spread(slates.sum(self.real.probabilities))
        surprise = clicks.clicked / slates.spread(clicks.counts.clip(1)) - expected
        errors = surprise * (real.standing - slates.spread(slates.sum(expected * real.standing)))
        # The mean gap is the same on all days, and is no drift.
        errors = np.where(slates.spread(measured), errors - errors[slates.spread(measured)].mean(), 0)
        # A ranker that is right every time has no spread on the clicks, but its ranks still have.
        spread = max(real.clicked[measured, 0].var(), real.standing[slates.spread(measured)].var(), 1e-12)
        count = int(measured.sum())
        shared = ((np.bincount(self._articles, errors) ** 2).sum() - errors @ errors) / count**2 * days / spread
        least = np.interp(self._by_article(real), [0, BY_ARTICLE], [LEAST**2, USUAL**2])
        return float(max(np.average([shared, USUAL**2], weights=[count, USUAL_WEIGHT]), least))

    def _by_article(self, real: Measured) -> float:
        """The correlation between two standings of one article."""
        items = self.real.slates.spread(real.known)
        articles, standing = self._articles[items], real.standing[items]
        counts, squares = np.bincount(articles), standing @ standing
        covariance = ((np.bincount(articles, standing) ** 2).sum() - squares) / max(counts @ (counts - 1), 1)
        return float(covariance * len(standing) / (squares + 1e-12))

    @cached_property
    def _articles(self) -> Ints:
        return flat(self.real.log["candidates"]).rank("dense").to_numpy()

    @cached_property
    def _real_days(self) -> Ints:
        return self.real.log.select(DAY.to_physical()).to_series().to_numpy()

    @cached_property
    def _simulated_days(self) -> Ints:
        return self.simulated.log.select(DAY.to_physical()).to_series().to_numpy()

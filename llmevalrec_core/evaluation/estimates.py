"""The best estimate of a figure on real users, from the simulation and the real clicks together.

The simulated figure is corrected by the simulator's mean gap to the real clicks (prediction-powered inference,
Angelopoulos et al. 2023). The estimate shrinks a gap that few clicks leave in doubt. The interval does not:
it must hold even when the simulator favours a ranker.

Errors are stated in units of a metric's spread between impressions, so that one figure serves every metric, and
two rankers that mostly agree get a narrow interval.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats
from llmevalrec_core.evaluation.drift import Drift
from llmevalrec_core.evaluation.evidence import Evidence, Outcomes
from llmevalrec_core.evaluation.intervals import Mean, Resampler, critical_value
from llmevalrec_core.evaluation.mixtures import posterior

MIN_REAL_USERS = 10
"""Fewer users with a click cannot correct anything."""
SIMULATOR_ERROR = 0.1
"""Of a figure that no real click corrects. In AUC it comes to about 0.03."""
GAP_SCALES = np.array([0.04, 0.35])
GAP_PRIOR = np.array([0.7, 0.3])
"""The gap is small as a rule, and large for a ranker that knows what the agent cannot see."""

Basis = Literal["corrected", "simulated"]


@dataclass(frozen=True)
class Estimate:
    """Arrays have an entry per metric."""

    basis: Basis
    value: Floats
    centre: Floats
    """The middle of the interval: the estimate with no shrinkage."""
    error: Floats
    users: int
    spread: Floats
    simulated: Floats
    observed: Mean

    def margin(self, comparisons: int = 1) -> Floats:
        return self.error * critical_value(self.users - 1, comparisons)


@dataclass(frozen=True, eq=False)
class Estimator:
    simulated: Outcomes
    real: Outcomes
    correctable: bool
    """Whether the simulated slates are like the real log's, so that its gap carries over."""
    trusted: bool
    seed: int

    def estimate(self, evidence: Evidence) -> Estimate:
        simulated = self._simulated_users.mean(evidence.simulated.expected, self.weights)
        observed = self._real_users.mean(evidence.real.clicked)
        if self.correctable and observed.users >= MIN_REAL_USERS:
            return self._corrected(evidence, simulated, observed)
        spread = _spread(evidence.simulated.clicked)
        error = np.hypot(simulated.error, SIMULATOR_ERROR * spread)
        value = simulated.value
        return Estimate("simulated", value, value, error, simulated.users, spread, value, observed)

    @cached_property
    def weights(self) -> Floats:
        """Each simulated slate's chance of having a metric, at the level that the real log shows.

        Some logs keep only impressions with a click. There, every slate counts the same.
        """
        scorable = self.simulated.expected.scorable
        if not (self.correctable and self.real.clicks.scorable.any()):
            return scorable
        real, modelled = float(self.real.clicks.scorable.mean()), float(self.real.expected.scorable.mean())
        with_click, without = scorable * real / modelled, (1 - scorable) * (1 - real) / max(1 - modelled, 1e-9)
        weights: Floats = with_click / (with_click + without).clip(1e-300)
        return weights

    @cached_property
    def base_weights(self) -> Floats:
        """Without the slates whose history holds simulated clicks. On those, a ranker that reads it fulfils itself."""
        grounded = self.simulated.log.select(~pl.col("remembers") | (pl.col("history_length") == 0))
        weights: Floats = self.weights * grounded.to_series().to_numpy()
        return weights

    def _corrected(self, evidence: Evidence, simulated: Mean, observed: Mean) -> Estimate:
        real = evidence.real
        base = self._simulated_users.mean(evidence.simulated.expected, self.base_weights)
        gap = self._real_users.mean(real.clicked - real.expected)
        spread = np.fmax(_spread(real.clicked), _spread(evidence.simulated.clicked))
        # A ranker may tie on the real log and not on the simulated slates. That part of it stays uncorrected.
        unchecked = SIMULATOR_ERROR * (spread - _spread(real.clicked))
        doubt = sum((doubt[real.known].mean(axis=0) ** 2 for doubt in real.doubts), np.zeros_like(spread))
        in_real, between = (drift * spread**2 for drift in self.drift.variance(real))
        noise = gap.error**2 + doubt
        kept = _share_to_keep(gap.value, noise + np.minimum(in_real, between), spread) if self.trusted else 1
        value, centre = base.value + kept * gap.value, base.value + gap.value
        error = np.sqrt(np.nan_to_num(base.error) ** 2 + noise + between + unchecked**2)
        return Estimate("corrected", value, centre, error, gap.users, spread, simulated.value, observed)

    @cached_property
    def _simulated_users(self) -> Resampler:
        return Resampler(self.simulated.log["user_id"], self.seed)

    @cached_property
    def _real_users(self) -> Resampler:
        return Resampler(self.real.log["user_id"], self.seed)

    @cached_property
    def drift(self) -> Drift:
        return Drift(self.real, self.simulated)


def _spread(values: Floats) -> Floats:
    known = values[~np.isnan(values[:, 0])]
    spread: Floats = known.std(axis=0).clip(1e-12) if len(known) > 1 else np.full(values.shape[1], np.nan)
    return spread


def _share_to_keep(gap: Floats, noise: Floats, spread: Floats) -> Floats:
    """The posterior mean of the true gap, as a share of the measured one."""
    signal = (GAP_SCALES[:, None] * spread) ** 2
    log_likelihood = -(np.log(signal + noise) + gap**2 / (signal + noise)) / 2
    share: Floats = (posterior(GAP_PRIOR, log_likelihood) * signal / (signal + noise)).sum(axis=0)
    return share

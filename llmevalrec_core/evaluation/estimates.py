"""The best estimate of a figure on real users, from the simulation and the real clicks together.

The simulated figure is corrected by the simulator's mean gap to the real clicks (prediction-powered inference,
Angelopoulos et al. 2023). The estimate shrinks a gap that few clicks leave in doubt. The interval does not:
it must hold even when the simulator favours a ranker.

Errors are stated in units of a metric's spread between impressions, so that one figure serves every metric, and
two rankers that mostly agree get a narrow interval.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats
from llmevalrec_core.evaluation.drift import Drift
from llmevalrec_core.evaluation.evidence import Evidence, Outcomes
from llmevalrec_core.evaluation.intervals import SIDES, Mean, Resampler, critical_value
from llmevalrec_core.evaluation.mixtures import posterior
from llmevalrec_core.evaluation.position import PositionGain, bounded, likely_effect
from llmevalrec_core.evaluation.screening import capped

MIN_REAL_USERS = 10
"""Fewer users with a click cannot correct anything."""
SIMULATOR_ERROR = 0.1
"""Of a figure that no real click corrects. In AUC it comes to about 0.03."""
GAP_SCALES = np.array([0.04, 0.35])
GAP_PRIOR = np.array([0.7, 0.3])
"""The gap is small as a rule, and large for a ranker that knows what the agent cannot see."""
FAINT_SKILL = 0.01
"""Where the agent sees a ranker no further above chance than this, it cannot tell its good days from its bad."""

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
    position: tuple[PositionGain, Estimate] | None = None
    """What position added, and the estimate with it left in."""

    def ends(self, comparisons: int = 1) -> Floats:
        """The interval: a row each for its low and its high end."""
        ends: Floats = self.centre + SIDES * self.error * critical_value(self.users - 1, comparisons)
        if self.position is None:
            return ends
        position_gain, displayed = self.position
        return bounded(ends, displayed.ends(comparisons), position_gain.direction, position_gain.presumed)

    def moved_to(self, value: Floats) -> Estimate:
        """With its interval."""
        shift = value - self.value
        position = self.position and (self.position[0], self.position[1].moved_to(self.position[1].value + shift))
        return replace(self, value=value, centre=self.centre + shift, position=position)


@dataclass(frozen=True, eq=False)
class Estimator:
    simulated: Outcomes
    real: Outcomes
    correctable: bool
    """Whether the simulated slates are like the real log's, so that its gap carries over."""
    trusted: bool
    seed: int

    def estimate(self, evidence: Evidence) -> Estimate:
        return self._without_position(evidence, self._estimate(evidence.as_displayed()))

    def difference(self, own: Evidence, other: Evidence) -> Estimate:
        """Each ranker's gap is shrunk by itself, as one of them may know what the agent cannot see."""
        first, second = own.as_displayed(), other.as_displayed()
        value = self._estimate(first).value - self._estimate(second).value
        return self._without_position(own - other, replace(self._estimate(first - second), value=value))

    def by_impression(self, simulated: Floats, value: float, column: int) -> Floats:
        """A ranker's simulated metric, corrected so that its mean is `value`.

        The correction grows with the skill that the agent sees, so that on a day at chance a ranker stays at chance.
        """
        weights = self.weights / self.weights.sum().clip(1e-300)
        skill = np.nan_to_num(simulated - self._chance[:, column])
        gap, usual = value - weights @ np.nan_to_num(simulated), weights @ skill
        corrected: Floats = simulated + gap * (1 + (skill - usual) * usual / (usual**2 + FAINT_SKILL**2))
        return corrected

    @cached_property
    def _chance(self) -> Floats:
        return self.simulated.measure(np.zeros(len(self.simulated.probabilities))).expected

    def _estimate(self, evidence: Evidence) -> Estimate:
        simulated = self.simulated_users.mean(evidence.simulated.expected, self.weights)
        observed = self.real_users.mean(evidence.real.clicked)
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
        scorable, counts = self.simulated.expected.scorable, capped(self.simulated.log)
        if not (self.correctable and self.real.clicks.scorable.any()):
            return scorable * counts
        real, modelled = float(self.real.clicks.scorable.mean()), float(self.real.expected.scorable.mean())
        with_click, without = scorable * real / modelled, (1 - scorable) * (1 - real) / max(1 - modelled, 1e-9)
        weights: Floats = counts * with_click / (with_click + without).clip(1e-300)
        return weights

    def base(self, evidence: Evidence) -> tuple[Outcomes, Floats, Floats]:
        """What the real log's gap is added to: a log, the metrics expected on it, and each impression's weight.

        Slates whose history holds simulated clicks are left out, as a ranker that reads it fulfils itself. Where
        that leaves too few, the real log's own slates stand in.
        """
        grounded = self.simulated.log.select(~pl.col("remembers") | (pl.col("history_length") == 0)).to_series()
        if grounded.all() or self.simulated.log["user_id"].filter(grounded).n_unique() >= MIN_REAL_USERS:
            return self.simulated, evidence.simulated.expected, self.weights * grounded.to_numpy()
        return self.real, evidence.real.expected, 1.0 * evidence.real.known

    def _without_position(self, evidence: Evidence, displayed: Estimate) -> Estimate:
        if (position_gain := evidence.real.position_gain) is None or displayed.basis == "simulated":
            return displayed
        even = self._estimate(evidence)
        # The simulator settles only what the clicks leave open between position and relevance.
        left_open = (position_gain.doubt() / even.error.clip(1e-12)).clip(max=1)
        taken = displayed.value - (even.centre + left_open * (even.value - even.centre))
        taken = likely_effect(
            taken, even.error**2 - displayed.error**2, position_gain.direction, position_gain.presumed
        )
        observed = (displayed if position_gain.presumed else even).observed
        return replace(even, value=displayed.value - taken, observed=observed, position=(position_gain, displayed))

    def _corrected(self, evidence: Evidence, simulated: Mean, observed: Mean) -> Estimate:
        real, (log, expected, weights) = evidence.real, self.base(evidence)
        base = (self.real_users if log is self.real else self.simulated_users).mean(expected, weights)
        gap = self.real_users.mean(real.gaps)
        spread = np.fmax(_spread(real.clicked), _spread(evidence.simulated.clicked))
        # A ranker may tie on the real log and not on the simulated slates. That part of it stays uncorrected.
        checked = _size(real.standing[self.real.slates.spread(real.known)]) / (
            _size(evidence.simulated.standing) + 1e-12
        )
        unchecked = SIMULATOR_ERROR * spread * max(1 - checked, 0)
        in_real, between = (drift * spread**2 for drift in self.drift.variance(real))
        noise = gap.error**2 + (real.position_gain.doubt(gap.error) if real.position_gain else 0) ** 2
        kept = _share_to_keep(gap.value, noise + np.minimum(in_real, between), spread) if self.trusted else 1
        value, centre = base.value + kept * gap.value, base.value + gap.value
        error = np.sqrt(np.nan_to_num(base.error) ** 2 + noise + between + unchecked**2)
        return Estimate("corrected", value, centre, error, gap.users, spread, simulated.value, observed)

    @cached_property
    def simulated_users(self) -> Resampler:
        return Resampler(self.simulated.log["user_id"], self.seed)

    @cached_property
    def real_users(self) -> Resampler:
        return Resampler(self.real.log["user_id"], self.seed)

    @cached_property
    def drift(self) -> Drift:
        return Drift(self.real, self.simulated)


def _spread(values: Floats) -> Floats:
    known = values[~np.isnan(values[:, 0])]
    spread: Floats = known.std(axis=0).clip(1e-12) if len(known) > 1 else np.full(values.shape[1], np.nan)
    return spread


def _size(standing: Floats) -> float:
    """How far a ranker moves the candidates from a tie or, for a difference, from where its rival has them."""
    return float(np.sqrt(standing @ standing / max(len(standing), 1)))


def _share_to_keep(gap: Floats, noise: Floats, spread: Floats) -> Floats:
    """The posterior mean of the true gap, as a share of the measured one."""
    signal = (GAP_SCALES[:, None] * spread) ** 2
    log_likelihood = -(np.log(signal + noise) + gap**2 / (signal + noise)) / 2
    share: Floats = (posterior(GAP_PRIOR, log_likelihood) * signal / (signal + noise)).sum(axis=0)
    return share

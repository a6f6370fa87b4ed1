"""CTR and relative lift in a simulated A/B test, from click probabilities and not from the clicks drawn with them."""

import math
from collections.abc import Mapping
from copy import replace
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats, Groups, Ints, flat
from llmevalrec_core.data.tables import DAY
from llmevalrec_core.evaluation.arm_rates import ArmRates
from llmevalrec_core.evaluation.counterfactual import EXTRAPOLATION
from llmevalrec_core.evaluation.intervals import Resampler, compared, critical_value, interval
from llmevalrec_core.evaluation.results import Arm, ArmComparison, Figure, LiftAtBias, Pair, Variety
from llmevalrec_core.settings.simulate import PageSettings
from llmevalrec_core.simulation.page import click_probabilities

BIASES = (0.0, 0.5, 1.0, 2.0)
MISFIT = 0.04
"""The model's own error in a lift that changes every slot."""
MEDIAN_STEP = 0.954
"""The median distance between two normal draws, in standard deviations."""


@dataclass(frozen=True, eq=False)
class Experiment:
    logs: Mapping[str, pl.DataFrame]
    """What each arm showed. All hold the same visits, in the same order."""
    page: PageSettings
    seed: int
    rates: Mapping[str, ArmRates] = field(default_factory=dict)
    """Of each arm, if there are real clicks."""

    def arm(self, name: str, variety: Variety, overlap: float) -> Arm:
        log, own = self.logs[name], self._ctr(name, self.page)
        simulated = log["probability"].list.mean().to_numpy()
        mean = self._readers.mean(own[:, None])
        error = self._model_error(name, self._baseline, self.page) * mean.value[0]
        figure = interval(mean.value[0], np.hypot(mean.margin()[0], error * critical_value(np.inf)))
        ctr, floor, ceiling = map(self._daily, (simulated, log["floor"].to_numpy(), log["ceiling"].to_numpy()))
        return Arm(
            **variety.model_dump(),
            ctr=replace(figure, simulated=float(simulated.mean()), basis="simulated"),
            clicks=int(log["clicked"].list.sum().sum()),
            no_click=log.select((~pl.col("clicked").list.any()).mean()).item(),
            daily_ctr=self._daily(own).tolist(),
            daily_skill=((ctr - floor) / (ceiling - floor).clip(1e-6)).tolist(),
            overlap=overlap,
        )

    def compare(self, name: str, baseline: str) -> ArmComparison:
        """The lift, with an interval that holds together with those of all the challengers."""
        lifts = {
            bias: self._lift(name, baseline, replace(self.page, position_bias=bias))
            for bias in sorted({*BIASES, self.page.position_bias})
        }
        own, base = (self._ctr(arm, self.page) for arm in (name, baseline))
        drawn = [flat(self.logs[arm]["probability"]).to_numpy().mean() for arm in (name, baseline)]
        return ArmComparison(
            **compared(Pair(ranker=name, baseline=baseline, metric="ctr"), lifts[self.page.position_bias]).model_dump(),
            simulated=drawn[0] / drawn[1] - 1,
            basis="simulated",
            difference=float((own - base).mean()),
            daily_lift=(self._daily(own) / self._daily(base) - 1).tolist(),
            by_position_bias=[LiftAtBias(**lift.model_dump(), position_bias=bias) for bias, lift in lifts.items()],
        )

    @cached_property
    def days(self) -> pl.Series:
        return self._visits.select(DAY).to_series()

    def _lift(self, name: str, baseline: str, page: PageSettings) -> Figure:
        own, base = self._ctr(name, page), self._ctr(baseline, page)
        lift = self._readers.mean((own / base - 1)[:, None], base)
        challengers = len(self.logs) - 1
        by_readers, errors = lift.margin(challengers)[0], critical_value(np.inf, challengers)
        # Readers share each day's articles, and what a ranker has learnt from the others. The usual step between days
        # shows how much that matters, and unlike the spread of the days it does not take learning for noise.
        steps = np.diff(self._daily(own) / self._daily(base))
        by_days = np.median(abs(steps)) / MEDIAN_STEP / np.sqrt(len(steps) + 1) if len(steps) > 2 else 0
        value = float(lift.value[0])
        margin = np.hypot(
            max(by_readers, by_days * errors) / (1 + value), errors * self._model_error(name, baseline, page)
        )
        if np.isnan(margin):
            return Figure(value=value, low=-1, high=float(1 / base.mean() - 1))
        low, high = ((1 + value) * np.exp([-margin, min(margin, 10)]) - 1).tolist()
        return Figure(value=value, low=low, high=high)

    def _model_error(self, name: str, baseline: str, page: PageSettings) -> float:
        """Of the log of 1 + lift. As far as two arms show the same articles, their errors cancel."""
        if not self.rates:
            return 0
        own, base = self.logs[name]["candidates"], self.logs[baseline]["candidates"]
        share = len(flat(own.list.set_difference(base))) / len(flat(own))
        fit = sum(self.rates[arm].variance(self._clicks(arm, page)) for arm in (name, baseline))
        outside = np.mean(EXTRAPOLATION) * (share * self.rates[baseline].unshown) ** 2
        return math.sqrt(share * (fit + MISFIT**2) + outside**2)

    def _ctr(self, name: str, page: PageSettings) -> Floats:
        """Of each visit. The baseline's mean is that of its drawn clicks, which is the log's."""
        pools = Groups.of(self.logs[name]["appeal"])
        ctr: Floats = self._level * pools.sum(self._clicks(name, page)) / pools.sizes.clip(max=page.slate_size)
        return ctr

    def _clicks(self, name: str, page: PageSettings) -> Floats:
        pools = self.logs[name]["appeal"]
        appeal = self.rates[name].appeal if self.rates else flat(pools).to_numpy()
        return click_probabilities(appeal, Groups.of(pools), page)

    @cached_property
    def _level(self) -> float:
        return float(flat(self._visits["probability"]).to_numpy().sum() / self._clicks(self._baseline, self.page).sum())

    @property
    def _baseline(self) -> str:
        return next(iter(self.logs))

    def _daily(self, values: Floats) -> Floats:
        means: Floats = np.bincount(self._day, values) / np.bincount(self._day)
        return means

    @cached_property
    def _day(self) -> Ints:
        return (self.days.rank("dense").cast(pl.Int64) - 1).to_numpy()

    @cached_property
    def _readers(self) -> Resampler:
        return Resampler(self._visits["user_id"], self.seed)

    @property
    def _visits(self) -> pl.DataFrame:
        return self.logs[self._baseline]

"""CTR and relative lift in a simulated A/B test, from click probabilities and not from the clicks drawn with them."""

from collections.abc import Mapping
from copy import replace
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats, Groups, Ints, flat
from llmevalrec_core.data.tables import DAY
from llmevalrec_core.evaluation.intervals import Resampler, compared, critical_value, interval
from llmevalrec_core.evaluation.results import Arm, ArmComparison, Figure, LiftAtBias, Pair, Variety
from llmevalrec_core.settings.simulate import PageSettings
from llmevalrec_core.simulation.page import click_probabilities

BIASES = (0.0, 0.5, 1.0, 2.0)
MEDIAN_STEP = 0.954
"""The median distance between two normal draws, in standard deviations."""


@dataclass(frozen=True, eq=False)
class Experiment:
    logs: Mapping[str, pl.DataFrame]
    """What each arm showed. All hold the same visits, in the same order."""
    page: PageSettings
    seed: int

    def arm(self, name: str, variety: Variety, overlap: float) -> Arm:
        log, own = self.logs[name], self._ctr(name, self.page)
        mean = self._readers.mean(own[:, None])
        ctr, floor, ceiling = map(self._daily, (own, log["floor"].to_numpy(), log["ceiling"].to_numpy()))
        return Arm(
            **variety.model_dump(),
            ctr=replace(interval(mean.value[0], mean.margin()[0]), simulated=float(mean.value[0]), basis="simulated"),
            clicks=int(log["clicked"].list.sum().sum()),
            no_click=log.select((~pl.col("clicked").list.any()).mean()).item(),
            daily_ctr=ctr.tolist(),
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
        return ArmComparison(
            **compared(Pair(ranker=name, baseline=baseline, metric="ctr"), lifts[self.page.position_bias]).model_dump(),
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
        by_readers = lift.margin(challengers)[0]
        # Readers share each day's articles, and what a ranker has learnt from the others. The usual step between days
        # shows how much that matters, and unlike the spread of the days it does not take learning for noise.
        steps = np.diff(self._daily(own) / self._daily(base))
        by_days = np.median(abs(steps)) / MEDIAN_STEP / np.sqrt(len(steps) + 1) if len(steps) > 2 else 0
        margin = max(by_readers, by_days * critical_value(np.inf, challengers))
        value = float(lift.value[0])
        if np.isnan(margin):
            return Figure(value=value, low=-1, high=float(1 / base.mean() - 1))
        return Figure(value=value, low=max(value - float(margin), -1), high=value + float(margin))

    def _ctr(self, name: str, page: PageSettings) -> Floats:
        appeal = self.logs[name]["appeal"]
        slates = Groups.of(appeal)
        return slates.mean(click_probabilities(flat(appeal).to_numpy(), slates, page))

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
        return next(iter(self.logs.values()))

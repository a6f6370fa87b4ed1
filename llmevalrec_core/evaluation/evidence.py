"""Everything that is measured about a ranker, impression by impression."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Flags, Floats, Groups, flat
from llmevalrec_core.evaluation.metrics import Clicks, ExpectedClicks, Ranking, labels_of
from llmevalrec_core.evaluation.position import PositionEffect, PositionGain, slots_of


@dataclass(frozen=True, eq=False)
class Outcomes:
    """A log with the agent's `probability` for each candidate, and `clicked`, real or sampled."""

    log: pl.DataFrame

    @cached_property
    def clicks(self) -> Clicks:
        return labels_of(self.log)

    @cached_property
    def probabilities(self) -> Floats:
        return flat(self.log["probability"]).to_numpy()

    @cached_property
    def expected(self) -> ExpectedClicks:
        return ExpectedClicks.of(self.slates, self.probabilities)

    @cached_property
    def agent_metrics(self) -> Floats:
        """Of the agent's own order, on the clicks."""
        return self.clicks.metrics(Ranking(self.slates, self.probabilities))

    @property
    def slates(self) -> Groups:
        return self.clicks.slates

    def measure(self, scores: Floats) -> Measured:
        return self.measure_ranking(Ranking(self.slates, scores))

    def measure_ranking(self, ranking: Ranking) -> Measured:
        expected = self.expected.metrics(ranking)
        if "weight" in self.log:  # Claude graded a sample, which stands for the rest: see grading.py.
            further = self.log["weight"].to_numpy()[:, None] - 1
            expected = expected + further * (expected - self._embedded.metrics(ranking))
        return Measured(expected, self.clicks.metrics(ranking), ranking.standing())

    @cached_property
    def _embedded(self) -> ExpectedClicks:
        probabilities = self.log.select(pl.coalesce("embedded", "probability")).to_series()
        return ExpectedClicks.of(self.slates, flat(probabilities).to_numpy())


@dataclass(frozen=True)
class Measured:
    """A ranker's metrics on one log: a row per impression, a column per metric, NaN where there is none."""

    expected: Floats
    """Under the agent's probabilities."""
    clicked: Floats
    """On the log's clicks."""
    standing: Floats = field(default_factory=lambda: np.empty(0))
    """Of each candidate of the real log: its rank, from -1/2 (last) to 1/2 (first)."""
    position_gain: PositionGain | None = None
    """What display position added, which has been taken out of `clicked`."""

    def __sub__(self, other: Self) -> Measured:
        position_gain = self.position_gain and other.position_gain and self.position_gain - other.position_gain
        return Measured(
            self.expected - other.expected, self.clicked - other.clicked, self.standing - other.standing, position_gain
        )

    @property
    def known(self) -> Flags:
        """The impressions whose clicks give a metric."""
        return ~np.isnan(self.clicked[:, 0])

    @property
    def gaps(self) -> Floats:
        """Each impression's part in the gap between the clicks and the agent, with its part in the fit of position."""
        return self.clicked - self.expected - (self.position_gain.influence if self.position_gain else 0)

    def only(self, rows: Flags) -> Self:
        return replace(self, clicked=np.where(rows[:, None], self.clicked, np.nan))

    def less(self, position_gain: PositionGain) -> Self:
        return replace(self, clicked=self.clicked - position_gain.added, position_gain=position_gain)


@dataclass(frozen=True)
class Evidence:
    simulated: Measured
    real: Measured

    def __sub__(self, other: Self) -> Evidence:
        return Evidence(self.simulated - other.simulated, self.real - other.real)

    def as_displayed(self) -> Evidence:
        """With the effect of position left in."""
        added = self.real.position_gain.added if self.real.position_gain else 0
        return Evidence(self.simulated, replace(self.real, clicked=self.real.clicked + added, position_gain=None))


def measure_real(
    real: Outcomes, scores: Mapping[str, Floats], position_bias: float | None
) -> tuple[dict[str, Measured], float | None]:
    """All rankers on the real log, as if every logged position had had the same attention."""
    measured = {name: real.measure(own) for name, own in scores.items()}
    judged = [name for name, own in measured.items() if own.known.any()]
    rows = ~np.any([real.slates.sum(np.isnan(scores[name])) > 0 for name in judged], axis=0)
    even, power = without_position(
        real, rows, [measured[name] for name in judged], [scores[name] for name in judged], None, position_bias
    )
    return measured | dict(zip(judged, even, strict=True)), power


def without_position(
    real: Outcomes,
    rows: Flags,
    measured: Sequence[Measured],
    scores: Sequence[Floats],
    production: Ranking | None,
    position_bias: float | None,
) -> tuple[Sequence[Measured], float | None]:
    """The rankers with even attention to every slot, and the power by which attention really fell."""
    is_known = np.all([own.known for own in measured], axis=0) & rows
    if not (measured and is_known.any()) or (slots := slots_of(real.log, production)) is None:
        return measured, None
    effect = PositionEffect.of(real.log, rows, slots, real.probabilities, scores, position_bias)
    return [*map(Measured.less, measured, effect.gains, strict=True)], effect.power

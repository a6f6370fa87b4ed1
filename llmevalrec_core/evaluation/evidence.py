"""Everything that is measured about a ranker, impression by impression."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Flags, Floats, Groups, flat
from llmevalrec_core.evaluation.metrics import Clicks, ExpectedClicks, Ranking
from llmevalrec_core.evaluation.position import PositionEffect
from llmevalrec_core.evaluation.score import labels_of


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

    @property
    def slates(self) -> Groups:
        return self.clicks.slates

    def measure(self, scores: Floats) -> Measured:
        ranking = Ranking(self.slates, scores)
        return Measured(self.expected.metrics(ranking), self.clicks.metrics(ranking), ranking.standing())


@dataclass(frozen=True)
class Measured:
    """A ranker's metrics on one log: a row per impression, a column per metric, NaN where there is none."""

    expected: Floats
    """Under the agent's probabilities."""
    clicked: Floats
    """On the log's clicks."""
    standing: Floats = field(default_factory=lambda: np.empty(0))
    """Of each candidate of the real log: its rank, from -1/2 (last) to 1/2 (first)."""
    doubts: tuple[Floats, ...] = ()
    """Errors that `clicked` may have in all impressions at once, each of one standard deviation."""

    def __sub__(self, other: Self) -> Measured:
        doubts = tuple(mine - theirs for mine, theirs in zip(self.doubts, other.doubts, strict=True))
        return Measured(
            self.expected - other.expected, self.clicked - other.clicked, self.standing - other.standing, doubts
        )

    @property
    def known(self) -> Flags:
        """The impressions whose clicks give a metric."""
        return ~np.isnan(self.clicked[:, 0])

    def only_where(self, other: Self) -> Self:
        """Without the impressions that `other` lacks."""
        return replace(self, clicked=np.where(np.isnan(other.clicked), np.nan, self.clicked))


@dataclass(frozen=True)
class Evidence:
    simulated: Measured
    real: Measured

    def __sub__(self, other: Self) -> Evidence:
        return Evidence(self.simulated - other.simulated, self.real - other.real)


def measure_real(
    real: Outcomes, scores: Mapping[str, Floats], position_bias: float | None
) -> tuple[dict[str, Measured], PositionEffect | None]:
    """All rankers on the real log, as if every position had had the same attention."""
    measured = {name: real.measure(own) for name, own in scores.items()}
    if not real.log["positions"].count():
        return measured, None
    effect = PositionEffect.fit(real.log, scores.values(), position_bias)
    for name, own in measured.items():
        flattery, doubts = effect.flattery(Ranking(real.slates, scores[name]))
        measured[name] = replace(own, clicked=own.clicked - flattery, doubts=tuple(doubts))
    return measured, effect

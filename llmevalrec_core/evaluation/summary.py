"""Puts the figures of a simulation together."""

from collections.abc import Mapping
from copy import replace
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats, Groups
from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.times import before
from llmevalrec_core.errors import RankerError
from llmevalrec_core.evaluation.breakdown import by_day_and_segment, top_variety
from llmevalrec_core.evaluation.comparisons import compare, figures
from llmevalrec_core.evaluation.estimates import Estimator
from llmevalrec_core.evaluation.evidence import Evidence, Measured, Outcomes, measure_real
from llmevalrec_core.evaluation.metrics import METRICS
from llmevalrec_core.evaluation.results import Counts, Failure, Pair, Run, SimulationSummary, Trust, Variety
from llmevalrec_core.evaluation.trust import check_trust, trust_notes
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.settings.verdicts import Metric, VerdictSettings
from llmevalrec_core.simulation.dataset import Dataset


@dataclass(frozen=True)
class Logs:
    """What the rankers are judged on."""

    simulated: Outcomes
    real: Outcomes
    signals: pl.DataFrame
    """A sample of the agent's signals."""
    logged: bool
    """Whether the simulated slates are the production ranker's."""


@dataclass(frozen=True)
class Measurement:
    """Of one ranker. It is the costly part of an evaluation, and needs no other ranker."""

    simulated: Measured
    real_scores: Floats
    """For the candidates of the real log; NaN where the ranker has none."""
    variety: Variety

    @classmethod
    def of(cls, simulated: Outcomes, catalogue: Catalogue, scores: Floats, real_scores: Floats) -> Self:
        return cls(simulated.measure(scores), real_scores, top_variety(Slates(simulated.log, catalogue), scores))


@dataclass(frozen=True)
class Evaluation:
    """The evidence on each ranker, and the estimator that turns it into figures."""

    rankers: Mapping[str, Measurement | RankerError]
    """The baseline comes first. It too may have failed."""
    metric: Metric
    estimator: Estimator
    evidence: dict[str, Evidence]
    trust: Trust

    @classmethod
    def of(
        cls, logs: Logs, rankers: Mapping[str, Measurement | RankerError], settings: VerdictSettings, seed: int
    ) -> Self:
        measured = {name: own for name, own in rankers.items() if isinstance(own, Measurement)}
        trust = check_trust(logs.real, logs.signals, seed)
        scores = {
            name: unseen_only(own.real_scores, logs.real.log, settings.trained_until.get(name))
            for name, own in measured.items()
        }
        real, position = measure_real(logs.real, scores, settings.position_bias)
        return cls(
            rankers,
            settings.metric,
            Estimator(logs.simulated, logs.real, logs.logged, trust.passed is not False, seed),
            {name: Evidence(own.simulated, real[name]) for name, own in measured.items()},
            replace(trust, display_bias=position.power if position else None),
        )

    @property
    def pairs(self) -> list[Pair]:
        baseline, *challengers = self.rankers
        names = [name for name in challengers if {name, baseline} <= self.evidence.keys()]
        return [Pair(ranker=name, baseline=baseline, metric=self.metric) for name in names]

    def summary(self, slates: pl.DataFrame, run: Run) -> SimulationSummary:
        """`slates` are all that were to be simulated."""
        estimator, evidence, column = self.estimator, self.evidence, METRICS.index(self.metric)
        estimates = {name: estimator.estimate(own) for name, own in evidence.items()}
        corrected = {
            name: (evidence[name].simulated.expected + own.value - own.simulated)[:, column]
            for name, own in estimates.items()
        }
        comparisons = [
            compare(estimator, evidence[pair.ranker], evidence[pair.baseline], pair, len(self.pairs))
            for pair in self.pairs
        ]
        return SimulationSummary(
            **replace(run, notes=[*run.notes, *trust_notes(self.trust)]).model_dump(),
            metric=self.metric,
            rankers={
                name: figures(estimates[name]) if name in estimates else Failure(error=str(own))
                for name, own in self.rankers.items()
            },
            comparisons=comparisons,
            impressions=_count_impressions(slates, estimator.simulated),
            trust=self.trust,
            breakdown=by_day_and_segment(
                estimator.simulated.log, corrected, estimator.weights, comparisons, estimator.seed
            ),
            variety={name: own.variety for name, own in self.rankers.items() if isinstance(own, Measurement)},
        )


def describe_run(
    dataset: Dataset, llm: Usage, note: str | None, server: str | None = None, *, agent: str, prompt: str | None = None
) -> Run:
    """`note` is the user's own, and `server` the ranker that made the slates."""
    run = Run(
        protocol="served" if server else "logged" if dataset.is_logged else "random",
        days=[str(day) for day in dataset.days],
        users=dataset.slates["user_id"].n_unique(),
        notes=[*filter(None, [note, *dataset.notes, server and f"{server} served the slates."])],
        agent=agent,
        llm=llm,
    )
    return replace(run, prompt=prompt) if prompt else run


def unseen_only(scores: Floats, log: pl.DataFrame, trained_until: datetime | None) -> Floats:
    """NaN in the impressions whose clicks the ranker may have been trained on."""
    if trained_until is None:
        return scores
    seen = before(log["time"], trained_until).to_numpy()
    return np.where(Groups.of(log["candidates"]).spread(seen), np.nan, scores)


def _count_impressions(slates: pl.DataFrame, simulated: Outcomes) -> Counts:
    """Of those that were to be scored. In expectation, every slate with two candidates has its metrics."""
    scored = int((simulated.slates.sizes > 1).sum())
    skipped = {
        "the model failed": int(slates["scored"].sum()) - simulated.log.height,
        "one candidate": simulated.log.height - scored,
    }
    return Counts.of(scored, skipped)

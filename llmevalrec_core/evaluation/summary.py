"""Puts the figures of a simulation together."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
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
from llmevalrec_core.evaluation.evidence import Measured, Outcomes
from llmevalrec_core.evaluation.metrics import METRICS
from llmevalrec_core.evaluation.pairing import Pairing, ScoredRanker
from llmevalrec_core.evaluation.results import Counts, Failure, Pair, Run, SimulationSummary, Trust, Variety
from llmevalrec_core.evaluation.trust import check_trust, trust_notes
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.settings.verdicts import Metric, VerdictSettings
from llmevalrec_core.simulation.dataset import Dataset

NOTABLE = 0.02
"""A share of the real log."""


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
    is_own: bool
    """Whether it is the user's. A built-in ranker did not choose the log's order, and has not seen its clicks."""

    @classmethod
    def of(cls, simulated: Outcomes, catalogue: Catalogue, scores: Floats, real_scores: Floats, is_own: bool) -> Self:
        variety = top_variety(Slates(simulated.log, catalogue), scores)
        return cls(simulated.measure(scores), real_scores, variety, is_own)


@dataclass(frozen=True)
class Evaluation:
    """The evidence on each ranker, and the estimator that turns it into figures."""

    rankers: Mapping[str, Measurement | RankerError]
    """The baseline comes first. It too may have failed."""
    metric: Metric
    estimator: Estimator
    pairings: dict[str, Pairing]
    """Of each challenger with the baseline. The baseline stands alone, as do all if it failed."""
    trust: Trust

    @classmethod
    def of(
        cls, logs: Logs, rankers: Mapping[str, Measurement | RankerError], settings: VerdictSettings, seed: int
    ) -> Self:
        trust = check_trust(logs.real, logs.signals, seed)
        estimator = Estimator(logs.simulated, logs.real, logs.logged, trust.passed is not False, seed)

        def scored(name: str, own: Measurement) -> ScoredRanker:
            until = settings.trained_until.get(name)
            scores = unseen_only(own.real_scores, logs.real.log, until)
            return ScoredRanker(
                name, own.simulated, scores, logs.real, own.is_own, may_leak=own.is_own and until is None
            )

        entered = {name: scored(name, own) for name, own in rankers.items() if isinstance(own, Measurement)}
        baseline = entered.get(next(iter(rankers)))

        def paired(own: ScoredRanker) -> Pairing:
            both = [replace(own, is_own=False)] if baseline is None else [*dict.fromkeys([baseline, own])]
            return Pairing.of(estimator, both, settings.position_bias)

        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            pairings = dict(zip(entered, pool.map(paired, entered.values()), strict=True))
        power = pairings[baseline.name].power if baseline and logs.real.log["positions"].count() else None
        return cls(rankers, settings.metric, estimator, pairings, replace(trust, display_bias=power))

    @property
    def pairs(self) -> list[Pair]:
        names = [name for name, own in self.pairings.items() if len(own.rankers) > 1]
        return [Pair(ranker=name, baseline=next(iter(self.rankers)), metric=self.metric) for name in names]

    def summary(self, slates: pl.DataFrame, run: Run) -> SimulationSummary:
        """`slates` are all that were to be simulated."""
        estimator, pairings, column = self.estimator, self.pairings, METRICS.index(self.metric)
        found = {
            name: figures(pairings[own.rankers[0].name].estimate, own if len(own.rankers) > 1 else None)
            for name, own in pairings.items()
        }
        corrected = {
            name: estimator.by_impression(
                own.rankers[-1].simulated.expected[:, column], found[name][self.metric].value or 0, column
            )
            for name, own in pairings.items()
        }
        comparisons = [compare(pairings[pair.ranker], pair, len(self.pairs)) for pair in self.pairs]
        return SimulationSummary(
            **replace(run, notes=[*run.notes, *trust_notes(self.trust), *self._notes_on_bots()]).model_dump(),
            metric=self.metric,
            rankers={name: found.get(name) or Failure(error=str(own)) for name, own in self.rankers.items()},
            comparisons=comparisons,
            impressions=_count_impressions(slates, estimator.simulated),
            trust=self.trust,
            breakdown=by_day_and_segment(
                estimator.simulated.log, corrected, estimator.weights, comparisons, estimator.seed
            ),
            variety={name: own.variety for name, own in self.rankers.items() if isinstance(own, Measurement)},
        )

    def _notes_on_bots(self) -> list[str]:
        log = self.estimator.real.log
        left_out = log.filter(~np.all([own.credible for own in self.pairings.values()], axis=0))
        note = (
            f"{left_out.height:,} real impressions of {left_out['user_id'].n_unique():,} users do not count. "
            "Those users are far more active than the rest, or keep clicking one ranker's first item."
        )
        return [note] if left_out.height > NOTABLE * log.height else []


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

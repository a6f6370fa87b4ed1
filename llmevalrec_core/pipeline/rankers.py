"""The rankers of a run, as its steps see them: they score slates, or serve them."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

import polars as pl

from llmevalrec_core.arrays import Groups
from llmevalrec_core.data.tables import DAY, among
from llmevalrec_core.errors import RankerError
from llmevalrec_core.pipeline.inputs import EnvironmentRef
from llmevalrec_core.pipeline.readers import Days, Simulation
from llmevalrec_core.pipeline.runner import Runner
from llmevalrec_core.pipeline.steps import Context, step
from llmevalrec_core.rankers.builtin import RankerFactory
from llmevalrec_core.rankers.scoring import is_file, open_object, open_ranker, scores_from_file, version_of
from llmevalrec_core.rankers.training import Scores, fit_and_score, fit_and_score_alone
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.settings.rankers import RankerSpec
from llmevalrec_core.settings.simulate import ComparisonSettings
from llmevalrec_core.simulation.dataset import Dataset
from llmevalrec_core.simulation.serving import ServingRanker
from llmevalrec_core.store.results import Ref
from llmevalrec_core.users.memory import remembering, simulated_clicks

type Objects = Mapping[str, Any]
"""By name, the rankers that a caller of the Python API has given as objects."""
type Scored = dict[str, Ref[Scores] | RankerError]
"""The baseline comes first."""


@dataclass(frozen=True)
class RankerSource:
    spec: RankerSpec
    version: str
    seed: int
    given: Any = None

    @classmethod
    def of(cls, spec: RankerSpec, seed: int, objects: Objects) -> Self:
        return cls(spec, version_of(spec), seed, objects.get(spec.name))

    @property
    def cache_key(self) -> object:
        return self.spec, self.version, self.seed

    def open(self, store: str) -> AbstractContextManager[RankerFactory]:
        return open_ranker(self.spec, store, self.seed) if self.given is None else open_object(self.given)


def score_rankers(run: Runner, simulation: Simulation, settings: ComparisonSettings, objects: Objects) -> Scored:
    rankers = [RankerSource.of(spec, settings.seed, objects) for spec in settings.rankers]
    calls = [score_slates(ranker, simulation, Layout.within(settings)) for ranker in rankers]
    calls = [
        call.locally() if ranker.spec.name in objects else call for ranker, call in zip(rankers, calls, strict=True)
    ]
    return {ranker.spec.name: scores for ranker, scores in zip(rankers, run.try_map(calls), strict=True)}


@step("Score with {ranker.spec.name}")
def score_slates(context: Context, ranker: RankerSource, simulation: Simulation, layout: Layout) -> Scores:
    logs = simulation.simulated.value.log, simulation.readers.real.value.log
    if is_file(ranker.spec):
        return scores_from_file(ranker.spec.source, layout, logs[0].filter("scored"), logs[1])
    environment = simulation.readers.environment.value
    simulated, real = environment.ranker_inputs(*logs)
    with ranker.open(context.store) as factory:
        if not environment.dataset.clicks_are_traffic:
            return fit_and_score(factory, simulated, real, ranker.spec.fit_share)
        scores = fit_and_score_alone(factory, real, ranker.spec.fit_share)
    return Scores(scores[Groups.of(real.log["candidates"]).spread(among(real.log, simulated.log).to_numpy())], scores)


class Server(ServingRanker):
    """It lives from day to day, so the steps that take it run locally."""

    def __init__(self, run: Runner, ranker: RankerSource, environment: EnvironmentRef) -> None:
        if run.llm.dry_run:  # It calls nobody's ranker, and trains none.
            ranker = RankerSource.of(ranker.spec.model_copy(update={"source": "random"}), ranker.seed, {})
        super().__init__(ranker.open(run.settings.store), environment.value)
        self.name, self.cache_key = ranker.spec.name, (ranker, environment)


@dataclass(frozen=True)
class Offered:
    slates: pl.DataFrame


@step("Serve the slates of {day} with {server.name}")
def serve_slates(_: Context, server: Server, dataset: Ref[Dataset], day: date, earlier: Days, size: int) -> Offered:
    logs, pools = logs_of(earlier), dataset.value.slates.filter(DAY.eq(day))
    try:
        return Offered(server.slates(remembering(pools, simulated_clicks(*logs)) if logs else pools, logs, size))
    except RankerError as error:
        raise RankerError(f"{server.name} could not serve the slates. {error}") from error


def logs_of(days: Sequence[Ref[Any]]) -> list[pl.DataFrame]:
    return [day.part("log") for day in days]

"""The main job, and the paper's experiment on it."""

from contextlib import nullcontext
from copy import replace
from dataclasses import dataclass

import polars as pl

from llmevalrec_core.evaluation.results import CostPlan, SimulationSummary
from llmevalrec_core.pipeline.grading import claude_readers, grade
from llmevalrec_core.pipeline.inputs import checked_dataset, checked_hidden_dataset, peopled
from llmevalrec_core.pipeline.rankers import Objects, Offered, RankerSource, Server, score_rankers, serve_slates
from llmevalrec_core.pipeline.readers import (
    Readers,
    Shard,
    Signals,
    Simulation,
    join_shards,
    simulate_days,
    simulate_real_log,
)
from llmevalrec_core.pipeline.runner import Runner
from llmevalrec_core.pipeline.verdicts import Experiment, judge_rankers, judge_simulator
from llmevalrec_core.settings.simulate import ComparisonSettings, SimulateSettings, ValidateSettings
from llmevalrec_core.simulation.dataset import Dataset
from llmevalrec_core.store.results import Ref


@dataclass(frozen=True)
class SimulationResult:
    summary: SimulationSummary
    simulation: Simulation

    @property
    def log(self) -> pl.DataFrame:
        return self.simulation.simulated.value.log

    @property
    def articles(self) -> pl.DataFrame:
        return self.simulation.readers.environment.dataset.value.articles


def simulate(run: Runner, settings: SimulateSettings, objects: Objects) -> SimulationResult | CostPlan:
    dataset = peopled(run, checked_dataset(run, settings), settings)
    server = RankerSource.of(settings.server, settings.seed, objects) if settings.server else None
    simulation = simulate_readers(run, dataset, settings, server)
    usage = run.settle()
    if settings.dry_run:
        return CostPlan(llm=usage)
    scores = score_rankers(run, simulation, settings, objects)
    summary = run(judge_rankers(Experiment.of(simulation, scores, settings))).load()
    return SimulationResult(replace(summary, llm=usage), simulation)


def validate(run: Runner, settings: ValidateSettings) -> SimulationResult | CostPlan:
    simulation = simulate_readers(run, checked_hidden_dataset(run, settings), settings.simulation)
    usage = run.settle()
    if settings.dry_run:
        return CostPlan(llm=usage)
    scores = score_rankers(run, simulation, settings.simulation, {})
    summary = run(judge_simulator(Experiment.of(simulation, scores, settings.simulation))).load()
    return SimulationResult(replace(summary, llm=usage), simulation)


def simulate_readers(
    run: Runner, dataset: Ref[Dataset], settings: ComparisonSettings, served_by: RankerSource | None = None
) -> Simulation:
    """The paper's Figure 1: readers are profiled and calibrated, and then click and remember day by day."""
    readers = Readers.prepare(run, dataset, settings)
    if settings.agent == "claude" and settings.grade == "all" and not dataset.value.is_logged:
        return _simulate_days(run, claude_readers(run, readers, settings), settings, served_by)
    if dataset.value.clicks_are_traffic:
        simulation = Simulation(readers, run(simulate_real_log(readers, settings.seed)))
    else:
        simulation = _simulate_days(run, readers, settings, served_by)
    return grade(run, simulation, settings) if settings.agent == "claude" else simulation


def _simulate_days(
    run: Runner, readers: Readers, settings: ComparisonSettings, served_by: RankerSource | None
) -> Simulation:
    """As a rule one map covers all days, so that no shard waits for another's day to end.

    Each day has a map of its own if a ranker learns from everyone's clicks, or if its questions have to wait for a
    batch with those of the day before.
    """
    asks_claude = "claude" in (readers.agents.profiler.kind, readers.agents.agent.kind)
    days, is_daily = readers.environment.dataset.value.days, served_by or (asks_claude and run.asks_between_maps)
    environment, simulated = readers.environment, list[Ref[Signals]]()
    with Server(run, served_by, environment) if served_by else nullcontext() as server:
        for period in [[day] for day in days] if is_daily else [days]:
            slates: Ref[Dataset] | Ref[Offered] = environment.dataset
            if server:
                slates = run(serve_slates(server, environment.dataset, period[0], simulated, settings.made_slate_size))
            remembered = [] if server else simulated  # Served slates have their readers' memory already.
            shards = Shard.split(slates, "slates", settings.shard_size, period)
            calls = [simulate_days(shard, readers.agents, readers.real, remembered, settings.seed) for shard in shards]
            simulated = [*simulated, run(join_shards(environment, run.map(calls)))]
    whole = run(join_shards(environment, simulated)) if simulated[1:] else simulated[0]
    return Simulation(readers, whole, server.name if server else None)

"""One night: `simulate`'s steps, with what it takes from the night before and leaves to the next."""

from copy import replace
from dataclasses import dataclass
from datetime import date
from typing import Self

import polars as pl

from llmevalrec_core.data.tables import DAY
from llmevalrec_core.evaluation.results import SimulationSummary
from llmevalrec_core.nights.cumulative import Tally, tally_challengers
from llmevalrec_core.nights.dataset import NightInputs
from llmevalrec_core.nights.dumps import Arrivals, Dump
from llmevalrec_core.nights.lifts import LiftWindow
from llmevalrec_core.nights.memory import Memory, keep_memory, recalling
from llmevalrec_core.nights.predictions import aligned, daily_scores
from llmevalrec_core.pipeline.rankers import score_rankers
from llmevalrec_core.pipeline.readers import Simulation
from llmevalrec_core.pipeline.runner import Runner
from llmevalrec_core.pipeline.simulate import SimulationResult, simulate_readers
from llmevalrec_core.pipeline.steps import Context, step
from llmevalrec_core.pipeline.verdicts import Experiment
from llmevalrec_core.rankers.training import Scores
from llmevalrec_core.settings.nights import NightSettings
from llmevalrec_core.simulation.dataset import Dataset
from llmevalrec_core.simulation.inspection import check_scoring
from llmevalrec_core.store.results import Ref


@dataclass(frozen=True)
class Night:
    """A day whose dumps have been read and checked."""

    day: date
    dataset: Ref[Dataset]
    remembers: bool
    predictions: dict[str, list[Ref[pl.DataFrame]]]
    """Of the rankers with a file a day."""
    stamp: str
    daily_stamps: dict[str, str]

    @classmethod
    def read(cls, run: Runner, settings: NightSettings, day: date, skipped: set[date]) -> Self:
        """Raises for any bad input."""
        # Stamped first, so that a dump that changes while it is being read counts as changed.
        arrivals, inputs = Arrivals(settings), NightInputs(settings, day, sorted(skipped))
        stamp, daily_stamps = arrivals.stamp(day), arrivals.daily_stamps(day)
        dataset = run(read_dumps(settings, day, sorted(skipped), stamp, inputs.predictions_on(day)))
        predictions = {name: daily_scores(inputs, path, dataset.value) for name, path in settings.daily_rankers.items()}
        check_scoring(dataset.value, settings.other_rankers)
        return cls(day, dataset, dataset.value.remembers, predictions, stamp, daily_stamps)


@dataclass(frozen=True)
class NightResult:
    night: Night
    result: SimulationResult
    tallies: dict[str, list[Tally]]
    windows: dict[str, LiftWindow]
    memory: Ref[Memory] | None


def run_night(run: Runner, settings: NightSettings, night: Night, memory: Ref[Memory] | None) -> NightResult:
    simulation = simulate_night(run, settings, night, memory)
    usage, scores = run.settle(), score_rankers(run, simulation, settings.other_rankers, {})
    scores |= {name: run(score_from_files(name, days, simulation)) for name, days in night.predictions.items()}
    in_order = {spec.name: scores[spec.name] for spec in settings.rankers}
    judged = run(judge_night(Experiment.of(simulation, in_order, settings))).load()
    result = SimulationResult(replace(judged.summary, llm=usage), simulation)
    if night.remembers:
        memory = keep_memory(settings.store, night.dataset.value, result.log, memory.value if memory else None)
    return NightResult(night, result, judged.tallies, judged.windows, memory)


def simulate_night(run: Runner, settings: NightSettings, night: Night, memory: Ref[Memory] | None) -> Simulation:
    dataset = run(recall_nights(night.dataset, memory)) if memory else night.dataset
    return simulate_readers(run, dataset, settings)


@step("Read the dumps of {day}")
def read_dumps(
    _: Context, settings: NightSettings, day: date, skipped: list[date], stamp: str, predictions: list[Dump]
) -> Dataset:
    return NightInputs(settings, day, skipped).dataset()


@step("Recall the earlier nights")
def recall_nights(_: Context, dataset: Ref[Dataset], memory: Ref[Memory]) -> Dataset:
    return recalling(dataset.value, memory.value)


@step("Score with {name}")
def score_from_files(_: Context, name: str, days: list[Ref[pl.DataFrame]], simulation: Simulation) -> Scores:
    scores, simulated = pl.concat(day.load() for day in days), simulation.simulated.value.log.filter("scored")
    return Scores(aligned(simulated, scores), aligned(simulation.readers.real.value.log, scores))


@dataclass(frozen=True)
class Judged:
    summary: SimulationSummary
    tallies: dict[str, list[Tally]]
    windows: dict[str, LiftWindow]


@step("Judge the rankers")
def judge_night(_: Context, experiment: Experiment) -> Judged:
    evaluation = experiment.evaluation()
    lifts, days = experiment.lifts(evaluation), evaluation.estimator.real.log.select(DAY.unique().sort()).to_series()
    windows = {
        name: LiftWindow(lift=lift, days=days.to_list(), objections=evaluation.pairings[name].objections)
        for name, lift in lifts.found.items()
    }
    return Judged(experiment.summary(evaluation, lifts), tally_challengers(evaluation), windows)

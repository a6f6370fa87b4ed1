"""Reading a night's dumps, and the steps that a night has beyond a simulation's."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from llmevalrec_core.nights.cumulative import tally_challengers
from llmevalrec_core.nights.dataset import NightInputs, keep_dataset
from llmevalrec_core.nights.dumps import Arrivals
from llmevalrec_core.nights.memory import keep_memory, recalling
from llmevalrec_core.nights.predictions import aligned, daily_scores
from llmevalrec_core.settings.nights import NightSettings
from llmevalrec_core.settings.verdicts import VerdictSettings
from llmevalrec_core.store.results import Ref, Result
from tasks.evaluation import Results, Simulation, load_evaluation
from tasks.inputs import check_rankers
from tasks.loading import load_dataset, load_table
from tasks.step import action, step


@dataclass(frozen=True)
class Night:
    """A day whose inputs have been read and checked."""

    day: date
    dataset: Ref
    predictions: dict[str, list[Ref]]
    """Of the rankers with a file a day."""
    stamp: str
    daily_stamps: dict[str, str]

    @property
    def remembers(self) -> bool:
        return bool(self.dataset.facts["remembers"])


@action("Read the dumps of {day}")
def read_night(settings: NightSettings, day: date, skipped: set[date]) -> Night:
    """Raises for any bad input."""
    # Stamped first, so that a dump that changes while it is being read counts as changed.
    arrivals = Arrivals(settings)
    stamps = arrivals.stamp(day), arrivals.daily_stamps(day)
    inputs = NightInputs(settings, day, skipped)
    dataset = inputs.dataset()
    predictions = {name: daily_scores(inputs, path, dataset.slates) for name, path in settings.daily_rankers.items()}
    night = Night(day, keep_dataset(settings.store, dataset), predictions, *stamps)
    check_rankers(night.dataset, settings.other_rankers)
    return night


@step("Recall earlier nights")
def recall_nights(store: str, dataset: Ref, memory: Ref) -> Result:
    recalled = recalling(load_dataset(dataset), memory)
    return Result(recalled.tables(), recalled.facts())


@action("Keep the readers' memory")
def remember_night(store: str, simulation: Simulation, before: Ref | None) -> str:
    return keep_memory(store, load_dataset(simulation.scene.dataset), load_table(simulation.simulated, "log"), before)


@step("Score with {name}")
def score_from_files(store: str, name: str, days: list[Ref], simulated: Ref, real: Ref) -> Result:
    scores = pl.concat(day.table("scores") for day in days)
    logs = {"simulated": load_table(simulated, "log").filter("scored"), "real": load_table(real, "log")}
    return Result({kind: aligned(log, scores) for kind, log in logs.items()}, {"name": name})


@step("Tally the real days")
def tally_days(store: str, simulation: Simulation, results: Results, settings: VerdictSettings, seed: int) -> Result:
    """Its facts hold each challenger's tallies."""
    tallies = tally_challengers(load_evaluation(simulation, results, settings, seed))
    return Result(facts={name: [day.model_dump(mode="json") for day in own] for name, own in tallies.items()})

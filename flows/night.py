"""One night: the same stages as `simulate`, with what it takes from the night before and leaves to the next."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from prefect import flow

from flows.readers import Readers
from flows.runner import task_runner
from flows.stages import Stages
from flows.verdicts import evaluate, measure_rankers, score_rankers
from llmevalrec_core.errors import RankerError
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.settings.nights import NightSettings
from llmevalrec_core.settings.verdicts import VerdictSettings
from llmevalrec_core.store.leases import lease
from llmevalrec_core.store.results import Ref
from tasks.evaluation import Simulation
from tasks.nights import Night, recall_nights, remember_night, score_from_files, tally_days


@dataclass(frozen=True)
class Played:
    night: Night
    simulation: Simulation
    summary: dict[str, Any]
    tallies: Ref
    memory: str | None


@flow(
    name="night",
    flow_run_name="Night of {night.day}",
    task_runner=task_runner(),
    persist_result=False,
    validate_parameters=False,
)
def play_night(settings: NightSettings, night: Night, memory: Ref | None, spent: float) -> Played:
    store, stages = settings.store, Stages(settings.store, LLMSettings.within(settings), spent)
    simulation = simulate_night(settings, night, memory, stages)
    usage, scores = stages.settle(), _score(settings, night, simulation)
    summary = evaluate(simulation, scores, usage, settings)
    judging = measure_rankers(simulation, scores), VerdictSettings.within(settings), settings.seed
    remembered = remember_night(store, simulation, memory) if night.remembers else None
    return Played(night, simulation, summary, tally_days(store, simulation, *judging), remembered)


def simulate_night(settings: NightSettings, night: Night, memory: Ref | None, stages: Stages) -> Simulation:
    dataset = recall_nights(settings.store, night.dataset, memory) if memory else night.dataset
    readers = Readers.of(dataset, stages, settings)
    # Nights share profiles and real clicks. Those of two runs would each pay for them, so they take turns.
    is_paid = settings.claude_roles and not settings.dry_run
    with lease(settings.store, "claude") if is_paid else nullcontext():
        return readers.simulate(settings.seed, memory)


def _score(settings: NightSettings, night: Night, simulation: Simulation) -> dict[str, Ref | RankerError]:
    scores = score_rankers(simulation, settings.other_rankers)
    for name, days in night.predictions.items():
        scores[name] = score_from_files(settings.store, name, days, simulation.simulated, simulation.real)
    return {spec.name: scores[spec.name] for spec in settings.rankers}

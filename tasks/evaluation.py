"""Measuring rankers, and judging them."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from llmevalrec_core.data.slates import Slates
from llmevalrec_core.errors import RankerError
from llmevalrec_core.evaluation.breakdown import top_variety
from llmevalrec_core.evaluation.evidence import Measured, Outcomes
from llmevalrec_core.evaluation.results import Variety
from llmevalrec_core.evaluation.summary import Evaluation, Logs, Measurement, describe_run
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.settings.verdicts import VerdictSettings
from llmevalrec_core.store.results import Ref, Result
from tasks.loading import Scene, load_dataset, load_environment, load_scored
from tasks.step import step


@dataclass(frozen=True)
class Simulation:
    """The references to a finished simulation."""

    scene: Scene
    real: Ref
    simulated: Ref
    facts: dict[str, Any]
    """What the summary says about the agent."""


@step("Measure {scores.facts[name]}")
def measure_ranker(store: str, scores: Ref, simulation: Simulation) -> Result:
    outcomes, scored = load_scored(simulation.simulated), scores.table("simulated")["score"].to_numpy()
    measured = outcomes.measure(scored)
    metrics = pl.DataFrame({"expected": measured.expected, "clicked": measured.clicked})
    variety = top_variety(Slates(outcomes.log, load_environment(simulation.scene).catalogue), scored)
    return Result({"metrics": metrics}, {"variety": variety.model_dump()})


type Results = dict[str, tuple[Ref, Ref] | str]
"""Each ranker's scores and measurements, or why it failed."""


@step("Judge the rankers")
def judge_rankers(
    store: str,
    simulation: Simulation,
    results: Results,
    settings: VerdictSettings,
    seed: int,
    note: str | None,
    server: str | None,
) -> Result:
    dataset = load_dataset(simulation.scene.dataset)
    run = describe_run(dataset, Usage(), note, server, **simulation.facts)
    return Result(facts=load_evaluation(simulation, results, settings, seed).summary(dataset.slates, run).model_dump())


def load_evaluation(simulation: Simulation, results: Results, settings: VerdictSettings, seed: int) -> Evaluation:
    simulated, real = load_scored(simulation.simulated), Outcomes(simulation.real.table("log"))
    logs = Logs(simulated, real, simulation.simulated.table("grades"), load_dataset(simulation.scene.dataset).is_logged)
    rankers = {name: RankerError(own) if isinstance(own, str) else _measurement(*own) for name, own in results.items()}
    return Evaluation.of(logs, rankers, settings, seed)


def _measurement(scores: Ref, measured: Ref) -> Measurement:
    expected, clicked = (column.to_numpy() for column in measured.table("metrics"))
    variety = Variety(**measured.facts["variety"])
    return Measurement(Measured(expected, clicked), scores.table("real")["score"].to_numpy(), variety)

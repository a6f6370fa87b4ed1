"""Measuring rankers, and judging them."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from llmevalrec_core.data.slates import Slates
from llmevalrec_core.evaluation.breakdown import top_variety
from llmevalrec_core.evaluation.evidence import Measured, Outcomes
from llmevalrec_core.evaluation.summary import Contestant, Trial, count_impressions, summarize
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
    return Result({"metrics": metrics}, {"variety": variety})


@step("Judge the rankers")
def judge_rankers(
    store: str,
    simulation: Simulation,
    results: list[tuple[Ref, Ref]],
    baseline: str,
    settings: VerdictSettings,
    seed: int,
) -> Result:
    """`results` holds each ranker's scores and measurements."""
    trial, contestants = load_trial(simulation, results)
    summary = summarize(trial, contestants, baseline, settings, seed)
    impressions = count_impressions(load_dataset(simulation.scene.dataset).slates, trial.simulated)
    variety = {scores.facts["name"]: measured.facts["variety"] for scores, measured in results}
    return Result(facts=summary | {"impressions": impressions, "variety": variety})


def load_trial(simulation: Simulation, results: list[tuple[Ref, Ref]]) -> tuple[Trial, dict[str, Contestant]]:
    simulated, real = load_scored(simulation.simulated), Outcomes(simulation.real.table("log"))
    trial = Trial(
        simulated, real, simulation.simulated.table("grades"), load_dataset(simulation.scene.dataset).is_logged
    )
    return trial, {scores.facts["name"]: _contestant(scores, measured) for scores, measured in results}


def _contestant(scores: Ref, measured: Ref) -> Contestant:
    expected, clicked = (column.to_numpy() for column in measured.table("metrics"))
    return Contestant(Measured(expected, clicked), scores.table("real")["score"].to_numpy())

"""The part of a flow in which rankers score a simulation and are judged on it."""

from dataclasses import asdict
from typing import Any

from flows.stages import gather
from llmevalrec_core.errors import IncompleteRun, RankerError
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.rankers.scoring import version_of
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.settings.simulate import ComparisonSettings
from llmevalrec_core.settings.verdicts import VerdictSettings
from llmevalrec_core.store.results import Ref
from tasks.evaluation import Results, Simulation, judge_rankers, measure_ranker
from tasks.rankers import score_slates


def score_rankers(simulation: Simulation, settings: ComparisonSettings) -> dict[str, Ref | RankerError]:
    shared = simulation.scene, simulation.simulated, simulation.real, Layout.within(settings), settings.seed
    futures = {
        spec.name: score_slates.submit(settings.store, spec, version_of(spec), *shared) for spec in settings.rankers
    }
    scores: dict[str, Ref | RankerError] = {}
    for name, future in futures.items():
        try:
            scores[name] = future.result()
        except RankerError as error:
            scores[name] = error
    return scores


def measure_rankers(simulation: Simulation, scores: dict[str, Ref | RankerError]) -> Results:
    scored = {name: own for name, own in scores.items() if isinstance(own, Ref)}
    futures = [measure_ranker.submit(own.store, own, simulation) for own in scored.values()]
    measured = dict(zip(scored, gather("Measuring", futures), strict=True))
    return {name: (own, measured[name]) if isinstance(own, Ref) else str(own) for name, own in scores.items()}


def evaluate(
    simulation: Simulation,
    scores: dict[str, Ref | RankerError],
    usage: Usage,
    settings: ComparisonSettings,
    server: str | None = None,
) -> dict[str, Any]:
    """The run's summary."""
    judging = measure_rankers(simulation, scores), VerdictSettings.within(settings), settings.seed
    return judge_rankers(settings.store, simulation, *judging, settings.note, server).facts | {"llm": asdict(usage)}


def require_all_rankers(summary: dict[str, Any]) -> dict[str, Any]:
    """Fails a run in which a ranker did, once the others' results are out."""
    if errors := [f"{name}: {own['error']}" for name, own in summary["rankers"].items() if "error" in own]:
        raise IncompleteRun(f"A ranker failed. {' '.join(errors)}", summary)
    return summary

"""The paper's experiment, on any labelled log."""

from dataclasses import asdict
from typing import Any

from prefect import flow

from flows.readers import Readers
from flows.runner import task_runner
from flows.stages import Stages
from flows.verdicts import evaluate, require_all_rankers, score_rankers
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.settings.simulate import ValidateSettings
from llmevalrec_core.store.results import Ref
from tasks.report import report_simulation
from tasks.validation import checked_hidden_dataset, compare_with_hidden


@flow(flow_run_name="Validate the {settings.agent} agent", task_runner=task_runner(), persist_result=False)
def validate(settings: ValidateSettings) -> dict[str, Any]:
    """Hide the later labels of a log, simulate them, and say how well the simulation agrees with them."""
    stages = Stages(settings.store, LLMSettings.within(settings))
    readers = Readers.of(checked_hidden_dataset(settings), stages, settings)
    simulation = readers.simulate(settings.seed)
    usage = stages.settle()
    if settings.dry_run:
        return {"llm": asdict(usage)}
    scores = score_rankers(simulation, settings.simulation)
    summary = evaluate(simulation, scores, usage, settings.simulation)
    scored = {name: own for name, own in scores.items() if isinstance(own, Ref)}
    summary = compare_with_hidden(summary, simulation, scored, settings)
    report_simulation("validate", settings, summary, simulation)
    return require_all_rankers(summary)

"""The main job."""

from typing import Any

from prefect import flow

from flows.readers import Readers
from flows.runner import task_runner
from flows.stages import Stages
from flows.verdicts import evaluate, require_all_rankers, score_rankers
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.settings.simulate import SimulateSettings
from tasks.inputs import checked_study
from tasks.report import report_simulation


@flow(flow_run_name="Simulate with the {settings.agent} agent", task_runner=task_runner(), persist_result=False)
def simulate(settings: SimulateSettings) -> dict[str, Any]:
    """Simulate readers, score the rankers on their clicks, and say which beat the first."""
    study = checked_study(settings)
    stages = Stages(settings.store, LLMSettings.within(settings))
    readers = Readers.of(study, stages, settings)
    simulation = readers.simulate(readers.calibrate(), settings.seed)
    summary = evaluate(simulation, score_rankers(simulation, settings), stages.usage, settings)
    report_simulation("simulate", settings, summary, simulation)
    return require_all_rankers(summary)

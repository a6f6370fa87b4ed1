"""Publishing a simulation."""

from typing import Any

from llmevalrec_core.evaluation.results import SimulationSummary
from llmevalrec_core.evaluation.validation import ValidationSummary
from llmevalrec_core.report.outputs import simulation_files
from llmevalrec_core.settings.base import RunSettings
from tasks.evaluation import Simulation
from tasks.loading import load_dataset, load_table
from tasks.publishing import publish
from tasks.step import action


@action("Publish the report")
def report_simulation(command: str, settings: RunSettings, summary: dict[str, Any], simulation: Simulation) -> None:
    log, articles = load_table(simulation.simulated, "log"), load_dataset(simulation.scene.dataset).articles
    typed = (ValidationSummary if "validation" in summary else SimulationSummary)(**summary)
    publish(command, settings, typed, simulation_files(typed, log, articles))

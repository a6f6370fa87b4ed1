"""Publishing a simulation."""

from typing import Any

from llmevalrec_core.report.outputs import log_files
from llmevalrec_core.report.simulation import simulation_page, verdict_markdown
from llmevalrec_core.settings.base import RunSettings
from tasks.evaluation import Simulation
from tasks.loading import load_dataset, load_table
from tasks.publishing import publish
from tasks.step import action


@action("Publish the report")
def report_simulation(command: str, settings: RunSettings, summary: dict[str, Any], simulation: Simulation) -> None:
    log, articles = load_table(simulation.simulated, "log"), load_dataset(simulation.scene.dataset).articles
    files = {
        "report.html": simulation_page(summary, log, articles).encode(),
        **log_files(log, articles, summary["agent"]),
    }
    publish(command, settings, summary, files, verdict_markdown(summary))

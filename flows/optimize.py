"""Learning the Claude agent's prompt."""

from flows.runner import job_flow, prefect_runner, published
from llmevalrec_core.evaluation.results import Section
from llmevalrec_core.pipeline import optimize as pipeline
from llmevalrec_core.settings.optimize import OptimizeSettings


@job_flow("Optimize the readers' prompt")
def optimize(settings: OptimizeSettings) -> Section:
    """Search for a prompt that predicts real clicks better, and promote it if that holds for other users."""
    with prefect_runner(settings) as run:
        return published("optimize", settings, pipeline.optimize(run, settings))

"""The main job."""

from flows.runner import job_flow, prefect_runner, published
from llmevalrec_core.evaluation.results import Section
from llmevalrec_core.pipeline import simulate as pipeline
from llmevalrec_core.settings.simulate import SimulateSettings


@job_flow("Simulate with the {settings.agent} agent")
def simulate(settings: SimulateSettings) -> Section:
    """Simulate readers, score the rankers on their clicks, and say which beat the first."""
    with prefect_runner(settings) as run:
        return published("simulate", settings, pipeline.simulate(run, settings, objects={}))

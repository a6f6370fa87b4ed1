"""The paper's experiment, on any labelled log."""

from flows.runner import job_flow, prefect_runner, published
from llmevalrec_core.evaluation.results import Section
from llmevalrec_core.pipeline import simulate as pipeline
from llmevalrec_core.settings.simulate import ValidateSettings


@job_flow("Validate the {settings.agent} agent")
def validate(settings: ValidateSettings) -> Section:
    """Hide the later labels of a log, simulate them, and say how well the simulation agrees with them."""
    with prefect_runner(settings) as run:
        return published("validate", settings, pipeline.validate(run, settings))

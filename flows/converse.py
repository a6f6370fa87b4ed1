"""CoRE: simulating dialogues."""

from flows.runner import job_flow, prefect_runner, published
from llmevalrec_core.evaluation.results import Section
from llmevalrec_core.pipeline import dialogues as pipeline
from llmevalrec_core.settings.dialogues import ConverseSettings


@job_flow("Simulate dialogues")
def converse(settings: ConverseSettings) -> Section:
    """Have a simulated seeker talk with each system, from the same openings."""
    with prefect_runner(settings) as run:
        return published("converse", settings, pipeline.converse(run, settings))

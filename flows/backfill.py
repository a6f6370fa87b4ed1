"""The nights of a range of days, in one run."""

from flows.runner import complete, job_flow, prefect_runner
from llmevalrec_core.evaluation.results import Section
from llmevalrec_core.pipeline import nights as pipeline
from llmevalrec_core.settings.nights import BackfillSettings
from tasks.publishing import publish


@job_flow("Backfill {settings.from_} to {settings.to}")
def backfill(settings: BackfillSettings) -> Section:
    """Run the nights of a range of days, except those that are finished."""
    with prefect_runner(settings) as run:
        return complete(pipeline.backfill(run, settings, publish))

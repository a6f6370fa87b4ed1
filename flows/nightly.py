"""The scheduled job: one day, after any that it has to catch up on."""

from datetime import date

from prefect.runtime import flow_run

from flows.runner import complete, job_flow, prefect_runner
from llmevalrec_core.evaluation.results import Section
from llmevalrec_core.pipeline import nights as pipeline
from llmevalrec_core.settings.nights import NightlySettings
from tasks.publishing import publish


def _day(settings: NightlySettings) -> date:
    return settings.day_of(flow_run.scheduled_start_time)


@job_flow(lambda settings: f"Nightly for {_day(settings)}")
def nightly(settings: NightlySettings) -> Section:
    """Simulate a day from its dumps, and add it to each challenger's cumulative verdict."""
    with prefect_runner(settings) as run:
        return complete(pipeline.nightly(run, settings, _day(settings), publish))

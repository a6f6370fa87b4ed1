"""The weekly job that keeps the agent's prompt in step with its readers."""

from prefect.runtime import flow_run

from flows.runner import job_flow, prefect_runner, published
from llmevalrec_core.evaluation.results import Section
from llmevalrec_core.pipeline import optimize as pipeline
from llmevalrec_core.settings.optimize import RelearnSettings


@job_flow("Relearn from the last {settings.window} days of clicks")
def relearn(settings: RelearnSettings) -> Section:
    """Run `optimize` on the newest real clicks of the daily dumps."""
    with prefect_runner(settings) as run:
        day = settings.day_at(flow_run.scheduled_start_time)
        return published("optimize", settings, pipeline.relearn(run, settings, day))

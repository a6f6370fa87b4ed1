"""The weekly job that keeps the agent's prompt in step with its readers."""

from typing import Any

from prefect import flow
from prefect.runtime import flow_run

from flows.optimize import optimize
from flows.runner import task_runner
from llmevalrec_core.nights.window import window_files
from llmevalrec_core.settings.optimize import OptimizeSettings, RelearnSettings


@flow(
    flow_run_name="Relearn from the last {settings.window} days of clicks",
    task_runner=task_runner(),
    persist_result=False,
)
def relearn(settings: RelearnSettings) -> dict[str, Any]:
    """Run `optimize` on the newest real clicks of the daily dumps."""
    files = window_files(settings, settings.day_at(flow_run.scheduled_start_time))
    # In this run, so that the artifact is found on it.
    return optimize.fn(
        OptimizeSettings.within(settings).model_copy(update={**files, "columns": {}, "time_format": None})
    )

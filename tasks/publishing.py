"""Putting a run's results where people look for them."""

from typing import cast

from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event
from prefect.events.worker import EventsWorker
from prefect.utilities.annotations import quote

from llmevalrec_core.pipeline.outputs import Output
from tasks.steps import as_task


def publish(output: Output) -> None:
    """To `--out`, the store's list of runs, and the Prefect UI."""
    # Quoted, or Prefect would look for futures in all that it holds.
    as_task(_publish, "publish", "Publish the report")(cast(Output, quote(output)))


def _publish(output: Output) -> None:
    output.write()
    create_markdown_artifact(output.markdown(), key=output.command, description=f"The outcome of {output.command}")
    for alert in output.alerts:
        emit_event(alert.name, {"prefect.resource.id": alert.resource}, payload=alert.payload)
    if output.alerts:  # The night is not done with them until the server has them.
        EventsWorker.instance().wait_until_empty()

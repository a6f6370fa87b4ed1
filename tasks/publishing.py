"""Putting a run's results where people look for them."""

from typing import cast

from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event
from prefect.events.worker import EventsWorker
from prefect.utilities.annotations import quote

from llmevalrec_core.pipeline.outputs import Output
from llmevalrec_core.report.render import escaped, markdown
from llmevalrec_core.report.serving import link_to
from tasks.steps import as_task


def publish(output: Output) -> None:
    """To `--out`, the store's list of runs, and the Prefect UI."""
    # Quoted, or Prefect would look for futures in all that it holds.
    as_task(_publish, "publish", "Publish the report")(cast(Output, quote(output)))


def post_notice(text: str) -> None:
    """On the page of a run that has no report."""
    create_markdown_artifact(escaped(text), description=escaped(text))


def _publish(output: Output) -> None:
    output.write()
    page = markdown(output.summary, link_to(output.report))
    create_markdown_artifact(page, key=output.command, description=escaped(output.summary.answer))
    for alert in output.alerts:
        payload = alert.payload | {"link": link_to(alert.payload["report"])}
        emit_event(alert.name, {"prefect.resource.id": alert.resource}, payload=payload)
    if output.alerts:  # The night is not done with them until the server has them.
        EventsWorker.instance().wait_until_empty()

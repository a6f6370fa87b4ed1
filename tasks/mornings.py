"""What people find in the morning: reports, artifacts and alerts."""

from datetime import date
from typing import Any

from prefect.events import emit_event

from llmevalrec_core.nights.results import BackfillSummary, NightSummary
from llmevalrec_core.report.outputs import simulation_files, write_out
from llmevalrec_core.settings.nights import DATE, NightSettings
from llmevalrec_core.store import open_store
from tasks.evaluation import Simulation
from tasks.loading import load_dataset, load_table
from tasks.publishing import publish
from tasks.step import action


@action("Write the report of {summary[date]}")
def report_night(out: str, summary: dict[str, Any], simulation: Simulation) -> None:
    log, articles = load_table(simulation.simulated, "log"), load_dataset(simulation.scene.dataset).articles
    write_out(out, NightSummary(**summary), simulation_files(NightSummary(**summary), log, articles))


@action("Publish the night")
def publish_night(settings: NightSettings, day: date, summary: dict[str, Any]) -> None:
    """`--out` itself gets a copy, so that one address always has the latest."""
    out = settings.out_of(day)
    own = open_store(out)
    names = [] if DATE in settings.out else [name for name in own.listing() if name != "summary.json"]
    latest = settings.model_copy(update={"out": settings.out.replace(DATE, str(day))})
    publish(
        "nightly", latest, NightSummary(**summary), {name: own.get(name) or b"" for name in names}, f"{out}/report.html"
    )


@action("Publish the backfill")
def publish_backfill(settings: NightSettings, last: date, summary: dict[str, Any]) -> None:
    out = settings.out_of(last)
    above = settings.out.partition(DATE)[0].rpartition("/")[0] if DATE in settings.out else settings.out
    files = {"report.html": open_store(out).get("report.html") or b""}
    publish(
        "backfill", settings.model_copy(update={"out": above}), BackfillSummary(**summary), files, f"{out}/report.html"
    )


@action("Raise alerts")
def raise_alerts(summary: dict[str, Any], out: str) -> None:
    """Events for automations to act on."""
    resource = {"prefect.resource.id": f"llmevalrec.series.{summary['series']}"}
    shared = {"date": summary["date"], "report": f"{out}/report.html"}
    for row in (own.model_dump() for own in NightSummary(**summary).standings):
        if row["verdict"] == "worse":
            message = f"{row['ranker']} is worse than {row['baseline']}, over {row['nights']} nights."
            figures = {name: value for name, value in row.items() if name != "trend"}
            emit_event("llmevalrec.verdict.worse", resource, payload=shared | figures | {"message": message})
    if summary["trust"]["passed"] is False:
        facts = {"click_auc": summary["trust"]["click_auc"], "message": "The agent failed its trust check."}
        emit_event("llmevalrec.trust.failed", resource, payload=shared | facts)

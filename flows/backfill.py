"""The nights of a range of days, in one run."""

from datetime import date
from typing import Any

from prefect import flow

from flows.nights import Nights
from flows.runner import task_runner
from flows.verdicts import require_all_rankers
from llmevalrec_core.errors import IncompleteRun, InputError
from llmevalrec_core.nights.dumps import Arrivals, days_between, settled
from llmevalrec_core.nights.results import BackfillSummary, NightSummary
from llmevalrec_core.settings.nights import BackfillSettings
from tasks.mornings import publish_backfill, raise_alerts
from tasks.nights import read_night


@flow(flow_run_name="Backfill {settings.from_} to {settings.to}", task_runner=task_runner(), persist_result=False)
def backfill(settings: BackfillSettings) -> dict[str, Any]:
    """Run the nights of a range of days, except those that are finished."""
    with Nights.held(settings) as nights:
        arrivals = settled(settings, *days_between(settings.from_, settings.to))
        days = _days(settings, arrivals, nights.series.skipped)
        skipped = nights.series.skipped - set(days)
        due = [read_night(settings, day, skipped) for day in nights.unfinished(days, arrivals)]
        if settings.dry_run:
            return nights.rehearse(due)
        nights.play_side_by_side(due, settings.days_at_once)
        summary = BackfillSummary.of({day: NightSummary(**nights.summary(day)) for day in days}).model_dump()
        publish_backfill(settings, days[-1], summary)
    if due:
        raise_alerts(nights.summary(days[-1]), settings.out_of(days[-1]))
    for day, own in summary["days"].items():
        try:
            require_all_rankers(own)
        except IncompleteRun as error:
            raise IncompleteRun(f"{day}: {error}", summary) from error
    return summary


def _days(settings: BackfillSettings, arrivals: Arrivals, skipped: set[date]) -> list[date]:
    """Lists all that is missing at once. A day that an earlier run skipped is taken up if its dumps have come."""
    faults = {day: arrivals.missing(day) for day in days_between(settings.from_, settings.to)}
    if lacking := [day for day in faults if faults[day] and day not in skipped]:
        named = " ".join(map(str, lacking))
        causes = "; ".join(dict.fromkeys(fault for day in lacking for fault in faults[day]))
        raise InputError(f"{causes}. To go on without these days, add --skip {named}")
    if days := [day for day in faults if not faults[day] and day not in settings.skip]:
        return days
    raise InputError("Every day of the range is skipped.")

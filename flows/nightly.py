"""The scheduled job: one day, after any that it has to catch up on."""

from datetime import date
from typing import Any

from prefect import flow
from prefect.runtime import flow_run

from flows.nights import Nights, say
from flows.runner import task_runner
from flows.verdicts import require_all_rankers
from llmevalrec_core.errors import InputError
from llmevalrec_core.nights.dumps import Arrivals, once_whole
from llmevalrec_core.nights.series import Series
from llmevalrec_core.settings.nights import NightlySettings
from tasks.mornings import publish_night, raise_alerts
from tasks.nights import Night, read_night


def _day() -> date:
    settings: NightlySettings = flow_run.parameters["settings"]
    return settings.day_of(flow_run.scheduled_start_time)


@flow(flow_run_name=lambda: f"Nightly for {_day()}", task_runner=task_runner(), persist_result=False)
def nightly(settings: NightlySettings) -> dict[str, Any]:
    """Simulate a day from its dumps, and add it to each challenger's cumulative verdict."""
    day, series = _day(), Series(settings)
    if day in settings.skip:
        series.skip(settings.skip)
        return {"date": str(day), "answer": f"{day} is left out on purpose."}
    series.begin(day)
    tonight = _read(settings, day, (series.skipped | set(settings.skip)) - {day}, settings.patience)
    with Nights.held(settings) as nights:
        due = _missed(nights, settings, tonight)
        if due or nights.unfinished([day], Arrivals(settings)):
            due.append(tonight)
        if settings.dry_run:
            return nights.rehearse(due)
        for night in due:
            nights.play(night)
        summary = nights.summary(day)
        publish_night(settings, day, summary)
    if due:
        raise_alerts(summary, settings.out_of(day))
    return require_all_rankers(summary)


def _read(settings: NightlySettings, day: date, skipped: set[date], minutes: float = 0) -> Night:
    return once_whole(settings, day, minutes, lambda: read_night(settings, day, skipped), say)


def _missed(nights: Nights, settings: NightlySettings, tonight: Night) -> list[Night]:
    """A gap holds tonight up only if its readers would have had something to remember."""
    missed = []
    for day in nights.series.to_catch_up(tonight.day, settings.catch_up, Arrivals(settings)):
        try:
            missed.append(_read(settings, day, nights.series.skipped))
            say(f"Catching up on {day}.")
        except InputError as error:
            if tonight.remembers and nights.series.lacks(day):
                raise InputError(
                    f"Readers' memory carries over from {day}, which cannot run: {error} "
                    f"Mend that, or leave the day out with --skip {day}."
                ) from error
            say(f"Cannot catch up on {day}: {error}")
    return missed

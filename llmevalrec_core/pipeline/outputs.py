"""From a job's result to what it leaves behind. No step imports this, so a change to a report recomputes nothing."""

from collections.abc import Iterable, Mapping, Sequence
from copy import replace
from dataclasses import dataclass
from datetime import date
from posixpath import relpath
from typing import Any
from urllib.parse import quote

from llmevalrec_core.evaluation.results import Summary
from llmevalrec_core.evaluation.wording import counted
from llmevalrec_core.gues.results import SearchSummary
from llmevalrec_core.nights.results import BackfillSummary, NightSummary
from llmevalrec_core.pipeline.abtest import ABTestResult
from llmevalrec_core.pipeline.dialogues import ConverseResult, JudgeResult
from llmevalrec_core.pipeline.simulate import SimulationResult
from llmevalrec_core.report import outputs as report
from llmevalrec_core.settings.base import RunSettings
from llmevalrec_core.settings.nights import DATE, NightSettings
from llmevalrec_core.store import open_store
from llmevalrec_core.store.housekeeping import record_run

type Result = SimulationResult | ABTestResult | SearchSummary | JudgeResult | ConverseResult

INPUTS = ["news", "clicks", "impressions", "personas", "dialogues", "ratings", "openings", "items"]


def check_out(settings: RunSettings) -> None:
    report.check_out(settings.out, [getattr(settings, name, None) for name in INPUTS])


def files_of(result: Result) -> report.Files:
    match result:
        case SimulationResult():
            return report.simulation_files(result.summary, result.log, result.articles)
        case ABTestResult():
            return report.abtest_files(result.summary, result.arms, result.articles)
        case SearchSummary():
            return report.report_file(result)
        case JudgeResult():
            return report.judge_files(result.summary, result.judged, result.scores)
        case ConverseResult():
            return report.converse_files(result.summary, result.dialogues)


@dataclass(frozen=True)
class Alert:
    """An event for Prefect's automations to act on."""

    name: str
    resource: str
    payload: dict[str, Any]


@dataclass(frozen=True)
class Output:
    command: str
    settings: RunSettings
    summary: Summary
    own: str
    """The folder with this run's report, which later runs leave alone."""
    folders: Mapping[str, report.Files]
    """What has yet to be written."""
    alerts: Sequence[Alert] = ()

    def write(self) -> None:
        for folder, files in self.folders.items():
            report.write_out(folder, self.summary, files)
        record_run(self.command, replace(self.settings, out=self.own), self.summary.model_dump())

    @property
    def report(self) -> str:
        return f"{self.own.rstrip('/')}/{report.REPORT}"


def output_of(command: str, settings: RunSettings, result: Result, run: str | None = None) -> Output:
    """With the name of a `run`, it keeps a folder of its own, and `--out` itself has the latest."""
    summary = result if isinstance(result, Summary) else result.summary
    own = f"{settings.out.rstrip('/')}/runs/{run}" if run else settings.out
    return Output(command, settings, summary, own, dict.fromkeys([own, settings.out], files_of(result)))


def write_night(settings: NightSettings, summary: NightSummary, result: SimulationResult) -> None:
    out = settings.out_of(date.fromisoformat(summary.date))
    links = _links(settings, summary, out)
    files = report.simulation_files(summary, result.log, result.articles, links, settings.export_mind)
    report.write_out(out, summary, files)


def night_output(settings: NightSettings, summary: NightSummary, with_alerts: bool) -> Output:
    """`--out` itself gets the newest night too, so that one address always has it."""
    out, folders = settings.out_of(date.fromisoformat(summary.date)), {}
    if DATE not in settings.out and _is_newest(settings, summary):
        own = open_store(out)
        files = {name: own.get(name) or b"" for name in own.listing() if name != report.SUMMARY}
        folders[settings.out] = files | report.report_file(summary, links=_links(settings, summary, settings.out))
    return Output("nightly", settings, summary, out, folders, _alerts(summary, out) if with_alerts else [])


def backfill_output(settings: NightSettings, nights: Mapping[date, NightSummary], with_alerts: bool) -> Output:
    summary = BackfillSummary.of(nights)
    own = f"{settings.top_folder.rstrip('/')}/backfills/{min(nights)}_{max(nights)}"
    places = [own, settings.top_folder] if _is_newest(settings, summary) else [own]
    folders = {place: report.report_file(summary, links=_links(settings, summary, place, nights)) for place in places}
    alerts = _alerts(summary, settings.out_of(max(nights))) if with_alerts else []
    return Output("backfill", settings, summary, own, folders, alerts)


def _is_newest(settings: NightSettings, summary: NightSummary) -> bool:
    there = report.summary_in(settings.top_folder)
    return there.get("series") != summary.series or there["date"] <= summary.date


def _links(settings: NightSettings, summary: NightSummary, here: str, also: Iterable[date] = ()) -> dict[str, str]:
    """To the reports of the series' nights, and to the latest. They are relative, so that the folder can move."""
    days = {summary.date, *map(str, also), *(point.date for row in summary.cumulative for point in row.trend)}
    folders = {day: settings.out_of(date.fromisoformat(day)) for day in sorted(days)}
    # Some nights may have been written to another `--out`.
    folders = {day: own for day, own in folders.items() if open_store(own).entries(report.REPORT)}
    folders |= {} if DATE in settings.out else {"latest": settings.out}
    return {name: quote(relpath(f"{own}/{report.REPORT}", here)) for name, own in folders.items() if own != here}


def _alerts(summary: NightSummary, folder: str) -> list[Alert]:
    found = [
        (
            "llmevalrec.verdict.worse",
            row.model_dump(exclude={"trend"})
            | {"message": f"{row.ranker} is worse than {row.baseline}, over {counted(row.nights, 'night')}."},
        )
        for row in summary.standings
        if row.verdict == "worse"
    ]
    if summary.trust.passed is False:
        facts = {"click_auc": summary.trust.click_auc.model_dump(), "message": "The agent failed its trust check."}
        found.append(("llmevalrec.trust.failed", facts))
    shared = {"date": summary.date, "report": f"{folder}/{report.REPORT}"}
    return [Alert(name, f"llmevalrec.series.{summary.series}", shared | facts) for name, facts in found]

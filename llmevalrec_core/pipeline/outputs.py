"""From a job's result to what it leaves behind. No step imports this, so a change to a report recomputes nothing."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from posixpath import relpath
from typing import Any
from urllib.parse import quote

from llmevalrec_core.evaluation.results import Summary
from llmevalrec_core.gues.results import SearchSummary
from llmevalrec_core.nights.results import BackfillSummary, NightSummary
from llmevalrec_core.pipeline.abtest import ABTestResult
from llmevalrec_core.pipeline.dialogues import ConverseResult, JudgeResult
from llmevalrec_core.pipeline.simulate import SimulationResult
from llmevalrec_core.report import outputs as report
from llmevalrec_core.report.render import markdown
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
    files: report.Files
    report: str
    """The address of the report."""
    alerts: Sequence[Alert] = ()

    def write(self) -> None:
        report.write_out(self.settings.out, self.summary, self.files)
        record_run(self.command, self.settings, self.summary.model_dump())

    def markdown(self) -> str:
        return markdown(self.summary, self.report)


def output_of(command: str, settings: RunSettings, result: Result) -> Output:
    summary = result if isinstance(result, Summary) else result.summary
    return Output(command, settings, summary, files_of(result), f"{settings.out}/report.html")


def write_night(settings: NightSettings, summary: NightSummary, result: SimulationResult) -> None:
    out = settings.out_of(date.fromisoformat(summary.date))
    links = _links(settings, summary, out)
    report.write_out(out, summary, report.simulation_files(summary, result.log, result.articles, links))


def night_output(settings: NightSettings, summary: NightSummary, with_alerts: bool) -> Output:
    """`--out` itself gets the night too, so that one address always has the latest."""
    out = settings.out_of(date.fromisoformat(summary.date))
    files, address = dict[str, bytes](), f"{out}/report.html"
    if DATE not in settings.out:
        own = open_store(out)
        files = {name: own.get(name) or b"" for name in own.listing() if name != "summary.json"}
        files |= report.report_file(summary, links=_links(settings, summary, settings.out))
    latest = settings.model_copy(update={"out": settings.out.replace(DATE, summary.date)})
    return Output("nightly", latest, summary, files, address, _alerts(summary, address) if with_alerts else [])


def backfill_output(settings: NightSettings, nights: Mapping[date, NightSummary], with_alerts: bool) -> Output:
    summary = BackfillSummary.of(nights)
    above = (settings.out.partition(DATE)[0].rpartition("/")[0] or ".") if DATE in settings.out else settings.out
    files = report.report_file(summary, links=_links(settings, summary, above, nights))
    alerts = _alerts(summary, f"{settings.out_of(max(nights))}/report.html") if with_alerts else []
    return Output(
        "backfill", settings.model_copy(update={"out": above}), summary, files, f"{above}/report.html", alerts
    )


def _links(settings: NightSettings, summary: NightSummary, here: str, also: Iterable[date] = ()) -> dict[str, str]:
    """To the reports of the series' nights, and to the latest. They are relative, so that the folder can move."""
    days = {summary.date, *map(str, also), *(point.date for row in summary.cumulative for point in row.trend)}
    folders = {day: settings.out_of(date.fromisoformat(day)) for day in sorted(days)}
    folders |= {} if DATE in settings.out else {"latest": settings.out}
    return {name: quote(relpath(f"{own}/report.html", here)) for name, own in folders.items() if own != here}


def _alerts(summary: NightSummary, address: str) -> list[Alert]:
    found = [
        (
            "llmevalrec.verdict.worse",
            row.model_dump(exclude={"trend"})
            | {"message": f"{row.ranker} is worse than {row.baseline}, over {row.nights} nights."},
        )
        for row in summary.standings
        if row.verdict == "worse"
    ]
    if summary.trust.passed is False:
        facts = {"click_auc": summary.trust.click_auc.model_dump(), "message": "The agent failed its trust check."}
        found.append(("llmevalrec.trust.failed", facts))
    shared = {"date": summary.date, "report": address}
    return [Alert(name, f"llmevalrec.series.{summary.series}", shared | facts) for name, facts in found]

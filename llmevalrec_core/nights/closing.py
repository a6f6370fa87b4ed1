"""Adds a night to its series."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any, Literal

from llmevalrec_core.nights.series import Record, Series, summary_stamp
from llmevalrec_core.nights.trend import Contest, standings
from llmevalrec_core.rankers.scoring import declared_version
from llmevalrec_core.report.nights import overall_answer
from llmevalrec_core.settings.rankers import RankerSpec, without_secrets

GAPS_NAMED = 7


def versions_of(rankers: Iterable[RankerSpec]) -> dict[str, str]:
    """A ranker's source, with the version that it declares. A file's content changes daily, so its path stands."""
    return {spec.name: f"{without_secrets(spec.source)} {declared_version(spec) or ''}".strip() for spec in rankers}


def close_night(
    series: Series, day: date, summary: dict[str, Any], tallies: Mapping[str, Any], versions: Mapping[str, str]
) -> tuple[dict[str, Any], Record]:
    """The night's summary with the cumulative verdicts, and its record."""
    earlier = {record.day: record.contests for record in series.before(day)}
    contests = [
        Contest(
            version=versions[row["ranker"]],
            baseline_version=versions[row["baseline"]],
            comparison=row,
            tallies=tallies[row["ranker"]],
        ).following(
            [contest for own in earlier.values() for contest in own], len(summary["comparisons"]), series.skipped
        )
        for row in summary["comparisons"]
    ]
    summary = summary | {
        "date": str(day),
        "series": series.name,
        "cumulative": standings(earlier | {day: contests}),
        "notes": [*summary["notes"], *_gap_notes(series.gaps(day))],
    }
    summary["answer"] = overall_answer(summary)
    # Trying other rankers on a past day takes nothing from those that ran then.
    before = series.records[day].contests if day in series.records else []
    kept = list({contest.identity: contest for contest in [*before, *contests]}.values())
    failed = any("error" in ranker for ranker in summary["rankers"].values())
    state: Literal["incomplete", "finished"] = "incomplete" if failed else "finished"
    return summary, Record(day=day, state=state, contests=kept, published=summary_stamp(summary))


def _gap_notes(gaps: list[date]) -> list[str]:
    named = ", ".join(map(str, gaps[-GAPS_NAMED:])) + (" and earlier days" if len(gaps) > GAPS_NAMED else "")
    return [f"There is no result for {named}. Run a backfill, or leave days out with --skip."] if gaps else []

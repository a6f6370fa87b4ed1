"""Adds a night to its series."""

from collections.abc import Mapping
from copy import replace
from datetime import date
from typing import Literal

from llmevalrec_core.evaluation.results import SimulationSummary
from llmevalrec_core.nights.cumulative import Tally
from llmevalrec_core.nights.lifts import LiftWindow
from llmevalrec_core.nights.results import NightSummary
from llmevalrec_core.nights.series import Record, Series, summary_stamp
from llmevalrec_core.nights.trend import NightComparison, standings
from llmevalrec_core.rankers.scoring import declared_version
from llmevalrec_core.settings.nights import NightSettings
from llmevalrec_core.settings.rankers import without_secrets

GAPS_NAMED = 7


def versions_of(settings: NightSettings) -> dict[str, str]:
    """A ranker's source, with the version that it declares. A file's content changes daily, so its path stands."""
    return {
        spec.name: f"{without_secrets(spec.source)} {declared_version(spec) or ''}".strip()
        + _assumptions(settings, spec.name)
        for spec in settings.rankers
    }


def name_assumptions(series: Series, settings: NightSettings) -> None:
    """Nights that do not say what they assumed are taken to agree with the first run that follows them."""

    def named(night: NightComparison) -> NightComparison:
        own, baseline = (_assumptions(settings, name) for name in (night.comparison.ranker, night.comparison.baseline))
        return replace(night, version=night.version + own, baseline_version=night.baseline_version + baseline)

    for record in list(series.records.values()):
        if record.contests and not record.names_assumptions:
            series.save(replace(record, names_assumptions=True, contests=[*map(named, record.contests)]))


def _assumptions(settings: NightSettings, ranker: str) -> str:
    """They decide which real clicks count and by how much, so nights that differ in them do not add up."""
    until, bias = settings.trained_until.get(ranker), settings.position_bias
    return (f", trained until {until}" if until else "") + ("" if bias is None else f", position bias {bias:g}")


def close_night(
    series: Series,
    day: date,
    summary: SimulationSummary,
    tallies: Mapping[str, list[Tally]],
    windows: Mapping[str, LiftWindow],
    versions: Mapping[str, str],
) -> tuple[NightSummary, Record]:
    """The night's summary with the cumulative verdicts, and its record."""
    earlier = {record.day: record.contests for record in series.before(day)}
    tonight = [
        NightComparison(
            version=versions[row.ranker],
            baseline_version=versions[row.baseline],
            comparison=row,
            tallies=tallies[row.ranker],
            window=windows[row.ranker] if row.metric == "ctr" else None,
        ).following([night for own in earlier.values() for night in own], len(summary.verdicts), series.skipped)
        for row in summary.comparisons
    ]
    night = NightSummary(
        **replace(summary, notes=[*summary.notes, *_gap_notes(series, day)]).model_dump(),
        date=str(day),
        series=series.name,
        cumulative=standings(earlier | {day: tonight}),
    )
    # Trying other rankers on a past day takes nothing from those that ran then.
    before = series.records[day].contests if day in series.records else []
    kept = list({own.identity: own for own in [*before, *tonight]}.values())
    state: Literal["incomplete", "finished"] = "incomplete" if night.errors else "finished"
    published = summary_stamp(night.model_dump())
    return night, Record(day=day, state=state, contests=kept, published=published, names_assumptions=True)


def _gap_notes(series: Series, day: date) -> list[str]:
    gaps = series.gaps(day)
    named = ", ".join(map(str, gaps[-GAPS_NAMED:])) + (" and earlier days" if len(gaps) > GAPS_NAMED else "")
    notes = [f"There is no result for {named}. Run a backfill, or leave days out with --skip."] if gaps else []
    lost = [own for own in series.before(day) if own.damaged and series.lacks(own.day)]
    return notes + [f"{own.damaged} is damaged, so that night does not count until it is run again." for own in lost]

"""The views of a night and of a backfill, which lead with the verdict over all nights so far."""

from copy import replace
from datetime import date

from llmevalrec_core.evaluation.wording import METRIC_NAMES, MISSING, counted, gain
from llmevalrec_core.nights.results import BackfillSummary, NightSummary, Outcome, Standing
from llmevalrec_core.report.charts import Axis, Chart, Series, Style
from llmevalrec_core.report.rankers import confidence, decision, simulation_view
from llmevalrec_core.report.view import Table, View


def night_view(summary: NightSummary) -> View:
    view, current = simulation_view(summary), [row for row in summary.cumulative if row.current]
    alone = view.decision.table
    tables = {"tonight": Table([f"{summary.date} alone", *alone.header[1:]], alone.rows), **view.tables}
    title = f"Night of {summary.date}"
    if isinstance(summary, BackfillSummary):
        title = f"Backfill of {counted(len(summary.days), 'night')}, up to {summary.date}"
        tables = {"nights": _nights(summary), **tables}
    return replace(
        view,
        title=title,
        template="night.html",
        decision=decision(summary, current, log_more="Let more nights run."),
        trust=confidence(summary.trust, summary.standings),
        tables=tables,
        charts={**view.charts, **{f"trend of {row.ranker}": _trend(row) for row in summary.standings}},
    )


def _nights(summary: BackfillSummary) -> Table:
    def best(night: NightSummary) -> str:
        row = max(night.verdicts, key=lambda row: row.value or 0, default=None)
        return f"{row.ranker} {gain(row)}" if row else MISSING

    rows = [
        [day, f"{own.impressions.scored:,}", f"${own.llm.cost_usd:,.2f}", best(own)]
        for day, own in summary.days.items()
    ]
    return Table(["Night", "Impressions", "Cost", "Best challenger that night"], rows)


def _trend(standing: Standing) -> Chart | None:
    if len(standing.trend) < 2:
        return None
    days = {date.fromisoformat(point.date).toordinal(): point for point in standing.trend}
    overall = {day: point.cumulative for day, point in days.items() if point.cumulative.basis == standing.basis}
    corrected = {day: point.night for day, point in days.items() if point.night.basis == "corrected"}
    simulated = {day: point.night for day, point in days.items() if point.night.basis == "simulated"}
    # An uncorrected figure can lie far out on the wrong side, so it must not look like the others.
    series = [
        _series("All nights so far", overall, "line"),
        _series("Each night", corrected, "dots"),
        _series("Simulated readers only", simulated, "hollow"),
    ]
    # The first mornings' band is far wider than all else, so it does not set the scale.
    ends = [end for own in (standing, *(point.night for point in standing.trend)) for end in (0, own.low, own.high)]
    values, name = [own.value for own in overall.values()], METRIC_NAMES.get(standing.metric)
    x = Axis.of_steps({day: point.date[5:] for day, point in days.items()}, "Night")
    y = Axis.over([*ends, *values], f"Gain in {name}" if name else "Lift in clicks", as_percent=not name)
    return Chart(x, y, [own for own in series if own.points], [(x.low, 0), (x.high, 0)])


def _series(name: str, days: dict[int, Outcome], style: Style) -> Series:
    ranges = [(day, own.low, own.high) for day, own in days.items() if own.low is not None and own.high is not None]
    return Series(name, [(day, own.value) for day, own in days.items()], style, ranges)

"""The views of a night and of a backfill, which lead with the verdict over all nights so far."""

from collections.abc import Callable
from copy import replace
from datetime import date

from llmevalrec_core.evaluation.wording import METRIC_NAMES, MISSING, counted, gain
from llmevalrec_core.nights.results import BackfillSummary, NightSummary, Outcome, Standing, TrendPoint
from llmevalrec_core.report.charts import Axis, Chart, Series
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

    def outcomes(pick: Callable[[TrendPoint], Outcome], basis: str | None) -> dict[int, Outcome]:
        return {day: pick(point) for day, point in days.items() if pick(point).basis == basis}

    def parts(found: dict[int, Outcome]) -> tuple[list[tuple[float, float | None]], list[tuple[float, float, float]]]:
        ranges = [
            (day, own.low, own.high) for day, own in found.items() if own.low is not None and own.high is not None
        ]
        return [(day, own.value) for day, own in found.items()], [*ranges]

    # An uncorrected figure can lie far out on the wrong side, so it must not look like the others.
    overall, band = parts(outcomes(lambda point: point.cumulative, standing.basis))
    corrected, simulated = (parts(outcomes(lambda point: point.night, basis)) for basis in ("corrected", "simulated"))
    series = [
        Series("All nights so far", overall, "line", band),
        Series("Each night", corrected[0], "dots", corrected[1]),
        Series("Simulated readers only", simulated[0], "hollow", simulated[1]),
    ]
    # The first mornings' band is far wider than all else, so it does not set the scale.
    ends = [end for own in (standing, *(point.night for point in standing.trend)) for end in (0, own.low, own.high)]
    x, name = (
        Axis.of_steps({day: point.date[5:] for day, point in days.items()}, "Night"),
        METRIC_NAMES.get(standing.metric),
    )
    y = Axis.over(
        [*ends, *(value for _, value in overall)], f"Gain in {name}" if name else "Lift in clicks", as_percent=not name
    )
    return Chart(x, y, [own for own in series if own.points], [(x.low, 0), (x.high, 0)])

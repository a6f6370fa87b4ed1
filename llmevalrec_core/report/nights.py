"""The report of a night, which opens with the verdict over all nights so far."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from llmevalrec_core.nights.results import NightSummary
from llmevalrec_core.report import charts
from llmevalrec_core.report.simulation import simulation_page, verdict_markdown
from llmevalrec_core.report.words import METRIC_NAMES, as_markdown_text

POINT = pl.Schema({"value": pl.Float64, "low": pl.Float64, "high": pl.Float64, "basis": pl.String})


def current(summary: dict[str, Any]) -> list[dict[str, Any]]:
    """The cumulative verdicts on the versions that ran that night."""
    return [row for row in summary["cumulative"] if row["current"]]


def answer(summary: dict[str, Any]) -> str:
    return NightSummary(**summary).answer_alone


def night_page(summary: dict[str, Any], log: pl.DataFrame, articles: pl.DataFrame) -> str:
    trends = {row["ranker"]: _trend(row) for row in current(summary) if len(row["trend"]) > 1}
    return simulation_page(summary, log, articles, "night.html", trends=trends, tonight=answer(summary))


def night_markdown(summary: dict[str, Any], out: str) -> str:
    alone = summary | {"answer": f"{summary['date']} alone: {answer(summary)}"}
    overall = [verdict_markdown(summary | {"comparisons": rows, "notes": []})] if (rows := current(summary)) else []
    return "\n\n".join([*overall, verdict_markdown(alone), f"Report: {as_markdown_text(out)}/report.html"])


def backfill_markdown(summaries: Mapping[str, dict[str, Any]], out: str) -> str:
    rows = [f"| {day} | {as_markdown_text(answer(summary))} |" for day, summary in summaries.items()]
    last = night_markdown(summaries[max(summaries)], out)
    return "\n".join([last, "", "| Night | On its own |", "|---|---|", *rows])


def _trend(standing: dict[str, Any]) -> charts.Chart:
    days = [date.fromisoformat(point["date"]) for point in standing["trend"]]
    steps = np.array([(day - days[0]).days for day in days])
    night, overall = (
        pl.DataFrame([point[kind] for point in standing["trend"]], POINT) for kind in ("night", "cumulative")
    )
    # An uncorrected figure can lie far out on the wrong side, so it must not look like the others.
    is_corrected = pl.col("basis") == "corrected"
    overall = overall.select(pl.when(pl.col("basis") == standing["basis"]).then(pl.col("value", "low", "high")))
    kinds = {"Each night": (is_corrected, charts.GREY, "-"), "Simulated readers only": (~is_corrected, "white", ":")}
    colour = charts.VERDICT_COLOURS.get(standing["verdict"], charts.PALETTE[0])
    with charts.drawing() as chart:
        axes = chart.axes
        axes.axhline(0, color=charts.GREY, linewidth=1, linestyle=":")
        for label, (kind, fill, style) in kinds.items():
            if (own := night.with_columns(step=steps).filter(kind)).height:
                axes.vlines(own["step"], own["low"], own["high"], color=charts.GREY, linewidth=1, linestyle=style)
                axes.plot(own["step"], own["value"], "o", color=charts.GREY, mfc=fill, markersize=4, label=label)
        axes.plot(steps, overall["value"], ".-", color=colour, linewidth=2, label="All nights so far")
        axes.set_ylim(axes.get_ylim())  # The first mornings' band is far wider than all else.
        axes.fill_between(steps, overall["low"], overall["high"], color=colour, alpha=0.15, linewidth=0)
        every = 1 + len(days) // 8
        axes.set_xticks(steps[::every], [f"{day:%b} {day.day}" for day in days[::every]])
        axes.set(ylabel=f"Difference in {METRIC_NAMES[standing['metric']]}")
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return chart

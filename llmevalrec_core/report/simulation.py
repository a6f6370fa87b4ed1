"""The report of a simulation, as a page and as Markdown."""

from typing import Any

import polars as pl

from llmevalrec_core.report import charts
from llmevalrec_core.report.page import render
from llmevalrec_core.report.words import METRIC_NAMES, as_markdown_text, remark, signed, validation_record

READERS = 4
LINES = 6


def simulation_page(
    summary: dict[str, Any],
    log: pl.DataFrame,
    articles: pl.DataFrame,
    template: str = "simulation.html",
    **values: object,
) -> str:
    return render(
        template,
        **values,
        summary=summary,
        charts=_charts(summary),
        readers=_readers(log.filter("scored"), articles),
        metric_names=METRIC_NAMES,
        remark=remark,
        validation_record=validation_record,
    )


def verdict_markdown(summary: dict[str, Any]) -> str:
    lines = [f"**{as_markdown_text(summary['answer'])}**", ""]
    if summary["comparisons"]:
        lines += ["| Ranker | Difference | 95% interval | Basis | Verdict | |", "|---|--:|--:|---|---|---|"]
    for row in summary["comparisons"]:
        cells = [
            signed(row["value"]),
            f"{signed(row['low'])} to {signed(row['high'])}",
            row["basis"],
            row["verdict"],
        ]
        lines.append(f"| {' | '.join([as_markdown_text(row['ranker']), *cells, remark(row)])} |")
    return "\n".join([*lines, "", *(f"- {as_markdown_text(note)}" for note in summary["notes"])])


def _charts(summary: dict[str, Any]) -> dict[str, charts.Chart | str]:
    metric, days = METRIC_NAMES[summary["metric"]], summary["breakdown"]["by_day"]
    drawn: dict[str, charts.Chart | str] = dict.fromkeys(["differences", "calibration", "days"], "")
    if differences := {row["ranker"]: row for row in summary["comparisons"]}:
        drawn["differences"] = charts.intervals(differences, f"Difference in {metric}")
    if curve := [(point["agent"], point["real"]) for point in summary["trust"]["calibration"]]:
        drawn["calibration"] = charts.against_diagonal({"": curve}, "Agent's click probability", "Real click rate")
    if len(days) > 1 and summary["variety"]:
        series = {name: [day["rankers"][name] for day in days.values()] for name in summary["variety"]}
        drawn["days"] = charts.lines(list(days), series, metric)
    return drawn | (_validation_charts(summary) if "validation" in summary else {})


def _validation_charts(summary: dict[str, Any]) -> dict[str, charts.Chart | str]:
    metric, name = summary["metric"], METRIC_NAMES[summary["metric"]]
    figures = [own[metric] for own in summary["rankers"].values() if own.get(metric, {}).get("actual") is not None]
    points = {
        title: [(own["actual"], own[end]) for own in figures]
        for title, end in {"best estimate": "value", "simulated": "simulated"}.items()
    }
    orders = {title: own[metric]["spearman"] or 0 for title, own in summary["validation"]["agreement"].items()}
    return {
        "agreement": charts.against_diagonal(points, f"Real {name}", f"Estimated {name}") if figures else "",
        "simulators": charts.bars(orders, f"Spearman correlation with the real order by {name}"),
    }


def _readers(log: pl.DataFrame, articles: pl.DataFrame) -> list[dict[str, Any]]:
    """The first few readers with a history and a click, without their ids."""
    telling = pl.col("clicked").list.any() & (pl.col("history_length") > 0)
    chosen = log.sort(~telling, maintain_order=True).unique("user_id", keep="first", maintain_order=True)
    titles = dict(articles.select("article_id", pl.col("title").replace("", "(unknown article)")).iter_rows())
    readers = []
    for row in chosen.head(READERS).iter_rows(named=True):
        slate = sorted(zip(row["probability"], row["clicked"], row["candidates"], strict=True), reverse=True)
        shown = [
            {"title": titles[article], "probability": probability, "clicked": clicked}
            for place, (probability, clicked, article) in enumerate(slate)
            if place < LINES or clicked
        ]
        readers.append(row | {"history": [titles[article] for article in row["history"][-LINES:]], "slate": shown})
    return readers

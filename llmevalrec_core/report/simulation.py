"""The report of a simulation, as a page and as Markdown."""

from typing import Any

import polars as pl

from llmevalrec_core.report import charts, validation_words
from llmevalrec_core.report.page import render
from llmevalrec_core.report.words import METRIC_NAMES, as_markdown_text, remark, signed

READERS = 4
LINES = 6
SIMULATORS = ["simulated", "hard clicks", "history similarity", "random clicks"]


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
        validation_words=validation_words,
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
    estimates = summary["validation"]["estimates"]
    real = {ranker: summary["rankers"][ranker][metric]["actual"] for ranker in estimates["simulated"]}
    if not real:
        return dict.fromkeys(["agreement", "simulators"], "")
    points = {
        title: [(real[ranker], own[metric]) for ranker, own in estimates[title].items()]
        for title in ("best estimate", "simulated")
    }
    order = sorted(real, key=real.__getitem__, reverse=True)
    series = {title: [estimates[title][ranker][metric] for ranker in order] for title in SIMULATORS}
    return {
        "agreement": charts.against_diagonal(points, f"Real {name}", f"Estimated {name}"),
        "simulators": charts.profiles(order, {"real": [real[ranker] for ranker in order], **series}, name),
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

"""The report of a simulated A/B test."""

from typing import Any

from llmevalrec_core.report import charts
from llmevalrec_core.report.lift_words import lift, lift_range, rate
from llmevalrec_core.report.page import render


def abtest_page(summary: dict[str, Any]) -> str:
    arms = {name: own for name, own in summary["rankers"].items() if "error" not in own}
    days = [f"Day {number}" for number, _ in enumerate(summary["days"], 1)]

    def daily(figure: str, axis: str) -> charts.Chart | str:
        series = {name: [100 * value for value in own[figure]] for name, own in arms.items()}
        return charts.lines(days, series, axis) if series else ""

    lifts = {
        row["ranker"]: row | {end: 100 * row[end] for end in ("value", "low", "high")} for row in summary["comparisons"]
    }
    drawn = {
        "lifts": charts.intervals(lifts, "Lift in CTR (%)") if lifts else "",
        "ctr": daily("daily_ctr", "CTR (%)"),
        "skill": daily("daily_skill", "Share of the possible gain (%)"),
    }
    return render("abtest.html", summary=summary, charts=drawn, lift=lift, lift_range=lift_range, rate=rate)

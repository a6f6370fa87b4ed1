"""A simulated A/B test in words."""

from typing import Any

from llmevalrec_core.report.words import as_markdown_text


def lift(value: float) -> str:
    return f"{value:+z.1%}"


def lift_range(figure: dict[str, Any]) -> str:
    return f"{lift(figure['low'])} to {lift(figure['high'])}"


def rate(value: float) -> str:
    return f"{value:.2%}"


def lift_markdown(summary: dict[str, Any]) -> str:
    lines = [f"**{as_markdown_text(summary['answer'])}**", ""]
    if summary["comparisons"]:
        lines += ["| Ranker | Lift in CTR | 95% interval | Verdict |", "|---|--:|--:|---|"]
    for row in summary["comparisons"]:
        cells = as_markdown_text(row["ranker"]), lift(row["value"]), lift_range(row), row["verdict"]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join([*lines, "", *(f"- {as_markdown_text(note)}" for note in summary["notes"])])

"""A simulated A/B test in words."""

from typing import Any

from llmevalrec_core.report.words import as_markdown_text


def lift(value: float) -> str:
    return f"{value:+z.1%}"


def lift_range(figure: dict[str, Any]) -> str:
    return f"{lift(figure['low'])} to {lift(figure['high'])}"


def rate(value: float) -> str:
    return f"{value:.2%}"


def lift_answer(summary: dict[str, Any]) -> str:
    if comparisons := summary["comparisons"]:
        return f"For simulated readers only, {'; '.join(map(_clause, comparisons))}."
    if failed := [name for name, figures in summary["rankers"].items() if "error" in figures]:
        return f"There is no verdict, because {', '.join(failed)} failed."
    ((name, figures),) = summary["rankers"].items()
    gain = figures["ctr"]["value"] / summary["page"]["base_ctr"] - 1
    return f"For simulated readers only, the CTR of {name} differs by {lift(gain)} from that of random slates."


def lift_markdown(summary: dict[str, Any]) -> str:
    lines = [f"**{as_markdown_text(summary['answer'])}**", ""]
    if summary["comparisons"]:
        lines += ["| Ranker | Lift in CTR | 95% interval | Verdict |", "|---|--:|--:|---|"]
    for row in summary["comparisons"]:
        cells = as_markdown_text(row["ranker"]), lift(row["value"]), lift_range(row), row["verdict"]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join([*lines, "", *(f"- {as_markdown_text(note)}" for note in summary["notes"])])


def _clause(row: dict[str, Any]) -> str:
    name, baseline, size = row["ranker"], row["baseline"], f"{abs(row['value']):.1%}"
    return {
        "better": f"{name} gets {size} more clicks than {baseline}",
        "worse": f"{name} gets {size} fewer clicks than {baseline}",
        "undecided": f"{name} cannot be told from {baseline}",
        "withheld": f"{name} gets no verdict, as {row.get('reason')}",
    }[row["verdict"]]

"""The figures of `judge` and `converse` in words and plain tables: for the terminal, the report and the Prefect UI."""

from dataclasses import dataclass
from typing import Any

from llmevalrec_core.report.words import MISSING, as_markdown_text, three_places

OUTCOMES = {
    "better": ("beats", "beat"),
    "worse": ("is worse than", "are worse than"),
    "undecided": ("cannot yet be told from",) * 2,
}
NAMES = {
    "one_call": "Judge, before the debate",
    "calibrated": "Judge, calibrated and held out",
    "hci_expert": "HCI expert",
}
COEFFICIENTS = {"pearson": "Pearson", "spearman": "Spearman", "kendall": "Kendall's tau-b"}


@dataclass(frozen=True)
class Sheet:
    """A table of text."""

    header: list[str]
    rows: list[list[str]]


def label(name: str) -> str:
    return NAMES.get(name) or name.replace("_", " ").capitalize()


def ranked(summary: dict[str, Any]) -> dict[str, Any]:
    """The systems that have figures, best first."""
    measured = ((name, own) for name, own in summary["systems"].items() if "error" not in own)
    return dict(sorted(measured, key=lambda entry: -(entry[1][summary["metric"]]["value"] or 0)))


def systems_sheet(summary: dict[str, Any]) -> Sheet:
    metric, systems = summary["metric"], ranked(summary)
    others = [name for name in next(iter(systems.values())) if name != metric and name.startswith(("recall", "pers"))]
    rows = [
        [
            *(system, f"{own[metric]['dialogues']:,}", _number(own[metric]["value"], metric)),
            _range(own[metric], metric),
            *(_number(own[name]["value"], name) for name in others),
        ]
        for system, own in systems.items()
    ]
    return Sheet(["System", "Dialogues", label(metric), "95% interval", *map(label, others)], rows)


def comparisons_sheet(summary: dict[str, Any]) -> Sheet:
    metric, comparisons = summary["metric"], summary["comparisons"]
    rows = [
        [row["system"], _number(row["value"], metric, "+"), _range(row, metric, "+"), row["verdict"]]
        for row in comparisons
    ]
    return Sheet(
        [f"Against {comparisons[0]['baseline']}" if rows else "", "Difference", "95% interval", "Verdict"], rows
    )


def agreement_sheet(summary: dict[str, Any]) -> Sheet:
    """Over all dialogues."""
    rows = [
        [f"{label(rating)}: {label(measure).lower()}", *coefficients(scopes["all"])]
        for rating, measures in summary.get("agreement", {}).items()
        for measure, scopes in measures.items()
    ]
    return Sheet(["Agreement with people", "n", *COEFFICIENTS.values()], rows)


def coefficients(figures: dict[str, Any]) -> list[str]:
    return [f"{figures['n']:,}", *(three_places(figures[name]) for name in COEFFICIENTS)]


def sheets(summary: dict[str, Any]) -> list[Sheet]:
    return [sheet for make in (systems_sheet, comparisons_sheet, agreement_sheet) if (sheet := make(summary)).rows]


def tally(summary: dict[str, Any]) -> list[str]:
    """What was left out, and why."""
    lines = []
    for name, done in ("openings", "used"), ("dialogues", "scored"):
        if counts := summary.get(name):
            skipped = "".join(f", {count:,} skipped ({reason})" for reason, count in counts["skipped"].items())
            lines.append(f"{label(name)}: {counts[done]:,} {done}{skipped}.")
    return lines


def markdown(summary: dict[str, Any]) -> str:
    lines = [f"**{as_markdown_text(summary['answer'])}**"]
    for sheet in sheets(summary):
        header, *rows = (f"| {' | '.join(map(as_markdown_text, row))} |" for row in [sheet.header, *sheet.rows])
        lines += ["", header, "|---" + "|--:" * (len(sheet.header) - 1) + "|", *rows]
    return "\n".join([*lines, "", *(f"- {as_markdown_text(note)}" for note in [*summary["notes"], *tally(summary)])])


def _number(value: float | None, measure: str, sign: str = "") -> str:
    return MISSING if value is None else f"{value:{sign}z.{1 if measure == 'overall' else 3}f}"


def _range(figure: dict[str, Any], measure: str, sign: str = "") -> str:
    return f"{_number(figure['low'], measure, sign)} to {_number(figure['high'], measure, sign)}"

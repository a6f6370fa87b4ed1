"""The report of a prompt search, as a page and as Markdown."""

import math
import re
from difflib import SequenceMatcher
from typing import Any

from llmevalrec_core.report import charts
from llmevalrec_core.report.page import render
from llmevalrec_core.report.prompt_words import FIGURE_NAMES, HELD_OUT_COLUMNS, held_out_rows
from llmevalrec_core.report.words import as_markdown_text


def search_page(summary: dict[str, Any]) -> str:
    diff = _diff(summary["texts"]["start"], summary["texts"]["winner"])
    return render("prompt_search.html", summary=summary, names=FIGURE_NAMES, losses=_losses(summary), diff=diff)


def search_markdown(summary: dict[str, Any]) -> str:
    rows = [HELD_OUT_COLUMNS, ["---", *["--:"] * 4], *held_out_rows(summary["test"])] if summary["test"] else []
    table = [f"| {' | '.join(row)} |" for row in rows]
    notes = [f"- {as_markdown_text(note)}" for note in summary["notes"]]
    return "\n".join([f"**{as_markdown_text(summary['answer'])}**", "", *table, "", *notes])


def _losses(summary: dict[str, Any]) -> charts.Chart:
    """A rejected proposal leaves a gap."""
    series = {
        f"Iteration {number}, episode {place}": [
            math.nan if step["loss"] is None else step["loss"] for step in [episode, *episode["steps"]]
        ]
        for number, iteration in enumerate(summary["iterations"], 1)
        for place, episode in enumerate(iteration["episodes"], 1)
    }
    steps = [f"Step {number}" if number else "Start" for number in range(max(map(len, series.values())))]
    return charts.lines(steps, series, f"Loss (1 - {FIGURE_NAMES[summary['loss']]})")


def _diff(before: str, after: str) -> list[tuple[str, str]]:
    """Runs of sentences, each with the HTML tag that marks it as kept, removed or added."""
    old, new = (re.findall(r".+?(?:[.:?!]\s+|\n+|$)", text) for text in (before, after))
    matcher = SequenceMatcher(None, [*map(str.strip, old)], [*map(str.strip, new)], autojunk=False)
    runs = []
    for change, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        removed, added = "".join(old[old_from:old_to]), "".join(new[new_from:new_to])
        runs += [("span", added)] if change == "equal" else [("del", removed), ("ins", added)]
    return [(tag, text) for tag, text in runs if text]

"""The summaries of `judge` and `converse`, on the terminal."""

from typing import Any

from rich.text import Text

from flows.terminal import VERDICT_STYLES, show_closing, stdout, table
from llmevalrec_core.report.dialogue_words import sheets, tally


def show_systems(summary: dict[str, Any]) -> None:
    for sheet in sheets(summary):
        shown = table(*sheet.header)
        for *cells, last in sheet.rows:
            shown.add_row(*cells, Text(last, VERDICT_STYLES.get(last, "")))
        stdout.print(shown)
    show_closing(summary | {"notes": [*summary["notes"], *tally(summary)]})

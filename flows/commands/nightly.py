"""`llmevalrec nightly`"""

from typing import Any

from flows.commands import Command
from flows.terminal import show_closing, show_comparisons, show_rankers, stdout
from llmevalrec_core.settings.nights import NightlySettings


def run(settings: NightlySettings) -> dict[str, Any]:
    from flows.nightly import nightly

    return nightly(settings).model_dump()


def show(summary: dict[str, Any]) -> None:
    if "rankers" not in summary:
        show_closing(summary)
        return
    stdout.print(f"{summary['date']} alone", style="bold")
    show_rankers({name: value for name, value in summary.items() if name != "answer"})
    if overall := [row for row in summary["cumulative"] if row["current"]]:
        stdout.print("\nAll nights so far", style="bold")
        show_comparisons(overall)
    show_closing({"answer": summary["answer"]})


COMMAND = Command("[--date DATE] --news P [--clicks P] [--impressions P] --ranker R...", NightlySettings, run, show)

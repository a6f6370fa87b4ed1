"""`llmevalrec optimize`"""

from typing import Any

from flows.commands import Command
from flows.terminal import show_closing, stdout, table
from llmevalrec_core.report.prompt_words import HELD_OUT_COLUMNS, held_out_rows
from llmevalrec_core.settings.optimize import OptimizeSettings


def run(settings: OptimizeSettings) -> dict[str, Any]:
    from flows.optimize import optimize
    from llmevalrec_core.pipeline.optimize import checked_cases
    from llmevalrec_core.pipeline.runner import Runner

    checked_cases(Runner(settings), settings)  # Bad input need not wait for a Prefect server.
    return optimize(settings).model_dump()


def show(summary: dict[str, Any]) -> None:
    if test := summary.get("test"):
        shown = table(*HELD_OUT_COLUMNS)
        for row in held_out_rows(test):
            shown.add_row(*row)
        stdout.print(shown)
    show_closing(summary)


COMMAND = Command("--news P --clicks P --agent claude", OptimizeSettings, run, show)

"""`llmevalrec inspect`"""

from typing import Any

from pydantic import Field

from flows.commands import Command
from flows.terminal import show_closing, stdout, table
from llmevalrec_core.settings.rankers import Source
from llmevalrec_core.settings.simulate import SimulateSettings


class InspectSettings(SimulateSettings):
    """Takes all of `simulate`'s options, so that only the command has to change."""

    ranker: list[Source] = Field([], repr=False)
    """Rankers to check against the inputs."""


def run(settings: InspectSettings) -> dict[str, Any]:
    from llmevalrec_core.simulation.inspection import inspect_inputs

    return inspect_inputs(settings)


def show(summary: dict[str, Any]) -> None:
    for name, facts in summary["inputs"].items():
        shown = table(f"--{name}", "")
        for fact, value in facts.items():
            shown.add_row(fact.replace("_", " "), f"{value:,}" if isinstance(value, int | float) else str(value))
        stdout.print(shown)
    show_closing(summary)


COMMAND = Command(
    "--news P [--clicks P] [--impressions P] [--ranker R...]", InspectSettings, run, show, writes_out=False
)

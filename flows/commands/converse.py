"""`llmevalrec converse`"""

from typing import Any

from flows.commands import Command
from flows.dialogue_terminal import show_systems
from llmevalrec_core.settings.dialogues import ConverseSettings


def run(settings: ConverseSettings) -> dict[str, Any]:
    from flows.converse import converse
    from llmevalrec_core.pipeline.dialogues import checked_openings
    from llmevalrec_core.pipeline.runner import Runner

    checked_openings(Runner(settings), settings)  # Bad input need not wait for a Prefect server.
    return converse(settings).model_dump()


COMMAND = Command("--openings P [--system S...]", ConverseSettings, run, show_systems)

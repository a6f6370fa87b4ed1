"""`llmevalrec converse`"""

from typing import Any

from flows.commands import Command
from flows.dialogue_terminal import show_systems
from llmevalrec_core.settings.dialogues import ConverseSettings


def run(settings: ConverseSettings) -> dict[str, Any]:
    from flows.converse import converse
    from tasks.conversing import checked_openings

    checked_openings(settings)  # Bad input need not wait for a Prefect server.
    return converse(settings)


COMMAND = Command("--openings P [--system S...]", ConverseSettings, run, show_systems)

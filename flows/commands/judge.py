"""`llmevalrec judge`"""

from typing import Any

from flows.commands import Command
from flows.dialogue_terminal import show_systems
from llmevalrec_core.settings.dialogues import JudgeSettings


def run(settings: JudgeSettings) -> dict[str, Any]:
    from flows.judge import judge
    from llmevalrec_core.pipeline.dialogues import checked_dialogues
    from llmevalrec_core.pipeline.runner import Runner

    checked_dialogues(Runner(settings), settings)  # Bad input need not wait for a Prefect server.
    return judge(settings).model_dump()


COMMAND = Command("--dialogues P", JudgeSettings, run, show_systems)

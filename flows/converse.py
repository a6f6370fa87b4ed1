"""CoRE: simulating dialogues."""

from dataclasses import asdict
from typing import Any

from prefect import flow

from flows.runner import task_runner
from flows.stages import Stages
from llmevalrec_core.dialogue.conversation import DialoguePrompts
from llmevalrec_core.errors import IncompleteRun
from llmevalrec_core.settings.dialogues import ConverseSettings
from llmevalrec_core.settings.llm import LLMSettings
from tasks.conversing import Partner, checked_openings, hold_dialogues, report_dialogues
from tasks.dialogues import DialogueShard


@flow(flow_run_name="Simulate dialogues", task_runner=task_runner(), persist_result=False)
def converse(settings: ConverseSettings) -> dict[str, Any]:
    """Have a simulated seeker talk with each system, from the same openings."""
    openings = checked_openings(settings)
    stages = Stages(settings.store, LLMSettings.within(settings))
    shards, script = DialogueShard.split(openings, settings.shard_size), DialoguePrompts.load(settings.models)
    held = {
        spec.name: stages.map(f"Talking with {spec.name}", hold_dialogues, shards, Partner.of(spec, settings), script)
        for spec in settings.systems
    }
    usage = stages.settle()
    if settings.dry_run:
        return {"llm": asdict(usage)}
    summary = report_dialogues(settings, openings, held, usage)
    if errors := [f"{name}: {own['error']}" for name, own in summary["systems"].items() if "error" in own]:
        raise IncompleteRun(f"A system failed. {' '.join(errors)}", summary)
    return summary

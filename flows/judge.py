"""CoRE: judging dialogues."""

from dataclasses import asdict
from typing import Any

from prefect import flow

from flows.runner import task_runner
from flows.stages import Stages
from llmevalrec_core.dialogue.judge import Rubrics
from llmevalrec_core.settings.dialogues import JudgeSettings
from llmevalrec_core.settings.llm import LLMSettings
from tasks.dialogues import DialogueShard
from tasks.judging import checked_dialogues, judge_dialogues, report_judgements


@flow(flow_run_name="Judge dialogues", task_runner=task_runner(), persist_result=False)
def judge(settings: JudgeSettings) -> dict[str, Any]:
    """Score each dialogue on twelve factors and overall, and say which systems beat the baseline."""
    dialogues = checked_dialogues(settings)
    stages = Stages(settings.store, LLMSettings.within(settings))
    shards = DialogueShard.split(dialogues, settings.shard_size)
    judged = stages.map("Judging", judge_dialogues, shards, settings.models.judge, Rubrics.load(), settings.rounds)
    usage = stages.settle()
    if settings.dry_run:
        return {"llm": asdict(usage)}
    return report_judgements(settings, dialogues, judged, usage)

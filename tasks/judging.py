"""Reading dialogues, judging them, and publishing the outcome."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from llmevalrec_core.data.files import fingerprint
from llmevalrec_core.dialogue.dialogues import Dialogue
from llmevalrec_core.dialogue.formats import read_dialogues
from llmevalrec_core.dialogue.judge import Judge, Judgement, Rubrics
from llmevalrec_core.dialogue.ratings import with_ratings
from llmevalrec_core.dialogue.seeker import SkipReason
from llmevalrec_core.dialogue.summary import judge_summary
from llmevalrec_core.errors import InputError
from llmevalrec_core.llm.door import Door
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.report.outputs import check_out, judge_files
from llmevalrec_core.settings.dialogues import DialogueInputs, JudgeSettings
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.store.results import Ref, Result, stored
from tasks.dialogues import DialogueShard, gathered, packed
from tasks.publishing import publish
from tasks.step import action, step


def checked_dialogues(settings: JudgeSettings) -> Ref:
    """Raises for any bad input. It is no task, so that the command line can call it before a server starts."""
    paths = [path for path in (settings.dialogues, settings.ratings) if path]
    check_out(settings.out, paths)
    dialogues = store_dialogues(settings.store, DialogueInputs.within(settings), fingerprint(*paths))
    if settings.baseline not in [None, *dialogues.facts["systems"]]:
        known = ", ".join(dialogues.facts["systems"])
        raise InputError(f"--baseline: {settings.baseline!r} has no dialogue to judge. These have: {known}.")
    return dialogues


@stored
def store_dialogues(store: str, inputs: DialogueInputs, content: str) -> Result:
    read = read_dialogues(inputs.dialogues)
    read = with_ratings(read, inputs.ratings) if inputs.ratings else read
    obstacles = [dialogue.obstacle(inputs.longest_dialogue) for dialogue in read]
    fit = [dialogue for dialogue, obstacle in zip(read, obstacles, strict=True) if not obstacle]
    skipped = Counter(filter(None, obstacles))
    if not fit:
        reasons = "; ".join(f"{count:,} skipped ({reason})" for reason, count in skipped.items())
        raise InputError(f"{inputs.dialogues}: no dialogue can be judged: {reasons}.")
    systems = [*dict.fromkeys(dialogue.system for dialogue in fit)]
    return Result({"dialogues": packed(fit)}, {"dialogues": len(fit), "skipped": skipped, "systems": systems})


@step("Judge dialogues from {shard.first}")
def judge_dialogues(
    store: str, shard: DialogueShard, model: str, rubrics: Rubrics, rounds: int, *, llm: LLMSettings
) -> Result:
    door, dialogues = Door(store, llm), shard.dialogues()
    judgements = Judge(door, model, rubrics, rounds).judge(dialogues)
    kept = [dialogue for dialogue, judgement in zip(dialogues, judgements, strict=True) if judgement]
    tables = {"dialogues": packed(kept), "judgements": packed(filter(None, judgements))}
    return Result(tables, {"llm": asdict(door.usage), "skipped": {SkipReason.NO_REPLY: len(dialogues) - len(kept)}})


@action("Compare the systems and publish")
def report_judgements(settings: JudgeSettings, read: Ref, shards: list[Ref], usage: Usage) -> dict[str, Any]:
    judged = [*zip(gathered(shards, "dialogues", Dialogue), gathered(shards, "judgements", Judgement), strict=True)]
    skipped, baseline = [result.facts["skipped"] for result in [read, *shards]], read.facts["systems"][0]
    summary, scores = judge_summary(judged, skipped, usage, settings.baseline or baseline, settings.seed)
    publish("judge", settings, summary, judge_files(summary, judged, scores))
    return summary.model_dump()

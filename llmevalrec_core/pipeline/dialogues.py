"""CoRE: simulating dialogues, and judging them."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from math import ceil
from typing import Self

import polars as pl

from llmevalrec_core.data.files import fingerprint
from llmevalrec_core.dialogue import conversation
from llmevalrec_core.dialogue.conversation import DialoguePrompts, with_persuasiveness
from llmevalrec_core.dialogue.dialogues import Dialogue
from llmevalrec_core.dialogue.formats import read_dialogues, with_ratings
from llmevalrec_core.dialogue.judge import Judge, Judgement, Rubrics
from llmevalrec_core.dialogue.openings import locate, read_items, read_openings, sample
from llmevalrec_core.dialogue.own import OwnSystem, connect, version_of
from llmevalrec_core.dialogue.results import ConverseSummary, JudgeSummary, Openings
from llmevalrec_core.dialogue.seeker import Seeker, SkipReason
from llmevalrec_core.dialogue.summary import Judged, converse_summary, judge_summary
from llmevalrec_core.dialogue.systems import ClaudeSystem, Placeholder, RetrievalSystem, System
from llmevalrec_core.errors import InputError, RankerError
from llmevalrec_core.evaluation.results import CostPlan
from llmevalrec_core.pipeline.runner import Runner
from llmevalrec_core.pipeline.steps import Context, step
from llmevalrec_core.settings.dialogues import ConverseSettings, DialogueInputs, JudgeSettings, OpeningInputs
from llmevalrec_core.settings.rankers import RankerSpec
from llmevalrec_core.store import open_store
from llmevalrec_core.store.results import Ref, shared
from llmevalrec_core.text.embeddings import embed


@dataclass(frozen=True)
class Dialogues:
    dialogues: list[Dialogue]
    skipped: dict[str, int]
    """By reason."""
    items: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The catalogue that openings come with."""


@dataclass(frozen=True)
class DialogueShard:
    source: Ref[Dialogues]
    first: int
    size: int

    @classmethod
    def split(cls, source: Ref[Dialogues], most: int) -> list[Self]:
        count = len(source.value.dialogues)
        size = ceil(count / ceil(count / most))
        return [cls(source, first, size) for first in range(0, count, size)]

    @property
    def dialogues(self) -> list[Dialogue]:
        return self.source.value.dialogues[self.first : self.first + self.size]

    def __str__(self) -> str:
        return f"{self.first + 1} to {self.first + len(self.dialogues)}"


@dataclass(frozen=True)
class JudgeResult:
    summary: JudgeSummary
    judged: Judged
    scores: pl.DataFrame


def judge(run: Runner, settings: JudgeSettings) -> JudgeResult | CostPlan:
    read, rubrics = checked_dialogues(run, settings), Rubrics.load()
    shards = DialogueShard.split(read, settings.shard_size)
    results = run.map([judge_dialogues(shard, settings.models.judge, rubrics, settings.rounds) for shard in shards])
    usage = run.settle()
    if settings.dry_run:
        return CostPlan(llm=usage)
    dialogues, judgements = read.value.dialogues, [judgement for own in results for judgement in own.load()]
    judged = [(dialogue, judgement) for dialogue, judgement in zip(dialogues, judgements, strict=True) if judgement]
    skipped = [read.value.skipped, {SkipReason.NO_REPLY.value: len(dialogues) - len(judged)}]
    summary, scores = judge_summary(judged, skipped, usage, settings.baseline or dialogues[0].system, settings.seed)
    return JudgeResult(summary, judged, scores)


def checked_dialogues(run: Runner, settings: JudgeSettings) -> Ref[Dialogues]:
    """Raises for any bad input."""
    content = fingerprint(*filter(None, [settings.dialogues, settings.ratings]))
    read = run(load_dialogues(DialogueInputs.within(settings), content))
    systems = dict.fromkeys(dialogue.system for dialogue in read.value.dialogues)
    if settings.baseline not in [None, *systems]:
        raise InputError(
            f"--baseline: {settings.baseline!r} has no dialogue to judge. These have: {', '.join(systems)}."
        )
    return read


@step("Read the dialogues")
def load_dialogues(_: Context, inputs: DialogueInputs, content: str) -> Dialogues:
    read = read_dialogues(inputs.dialogues)
    read = with_ratings(read, inputs.ratings) if inputs.ratings else read
    obstacles = [dialogue.obstacle(inputs.longest_dialogue) for dialogue in read]
    fit = [dialogue for dialogue, obstacle in zip(read, obstacles, strict=True) if not obstacle]
    skipped = Counter(filter(None, obstacles))
    if not fit:
        reasons = "; ".join(f"{count:,} skipped ({reason})" for reason, count in skipped.items())
        raise InputError(f"{inputs.dialogues}: no dialogue can be judged: {reasons}.")
    return Dialogues(fit, skipped)


@step("Judge dialogues {shard}")
def judge_dialogues(
    context: Context, shard: DialogueShard, model: str, rubrics: Rubrics, rounds: int
) -> list[Judgement | None]:
    return Judge(context.model, model, rubrics, rounds).judge(shard.dialogues)


@dataclass(frozen=True)
class ConverseResult:
    summary: ConverseSummary
    dialogues: list[Dialogue]


def converse(run: Runner, settings: ConverseSettings) -> ConverseResult | CostPlan:
    openings, prompts = checked_openings(run, settings), DialoguePrompts.load(settings.models)
    shards = DialogueShard.split(openings, settings.shard_size)
    held: dict[str, list[Dialogue] | RankerError] = {}
    finished: list[Dialogues] = []
    for spec in settings.systems:
        system = SystemSource.of(spec, settings)
        try:
            parts = [own.load() for own in run.map([hold_dialogues(shard, system, prompts) for shard in shards])]
            held[spec.name] = [dialogue for part in parts for dialogue in part.dialogues]
            finished += parts
        except RankerError as error:
            held[spec.name] = error
    usage = run.settle()
    if settings.dry_run:
        return CostPlan(llm=usage)
    used = Openings(used=len(openings.value.dialogues), skipped=openings.value.skipped)
    summary = converse_summary(held, [part.skipped for part in finished], used, usage, settings.seed)
    return ConverseResult(summary, [dialogue for part in finished for dialogue in part.dialogues])


def checked_openings(run: Runner, settings: ConverseSettings) -> Ref[Dialogues]:
    """Raises for any bad input."""
    openings = run(load_openings(OpeningInputs.within(settings), settings.seed, fingerprint(*locate(settings))))
    for spec in (spec for spec in settings.systems if spec.kind != "plain"):
        try:
            with suppress(RankerError):  # One that is there and fails does not stop the others.
                connect(spec, settings.system_timeout)
        except InputError as error:
            raise InputError(f"System {spec.name}: {error}") from error
    return openings


@step("Read the openings")
def load_openings(_: Context, inputs: OpeningInputs, seed: int, content: str) -> Dialogues:
    openings_path, items_path = locate(inputs)
    items = read_items(items_path)
    usable, skipped = read_openings(openings_path, items)
    return Dialogues(sample(usable, inputs.sample, seed), skipped, items)


@dataclass(frozen=True)
class SystemSource:
    spec: RankerSpec
    timeout: float
    version: str
    """Changes whenever its replies may. That of the retrieval system is its embedder."""

    @classmethod
    def of(cls, spec: RankerSpec, settings: ConverseSettings) -> Self:
        if spec.source != "claude" and settings.dry_run:
            return cls(spec, 0, "not called")
        if spec.kind == "plain":
            return cls(spec, 0, settings.embedder if spec.source == "retrieval" else "")
        return cls(spec, settings.system_timeout, version_of(spec, settings.system_timeout))

    def open(self, context: Context, openings: Ref[Dialogues], prompts: DialoguePrompts) -> System:
        if self.spec.source == "claude":
            return ClaudeSystem(context.model, prompts.speaker, prompts.recommender)
        if context.model.settings.dry_run:
            return Placeholder(self.spec.name)
        if self.spec.source == "retrieval":
            return shared(_retrieval, openings, self.version, context.store)
        return OwnSystem.of(self.spec, self.timeout, self.version, context.store)


@step("Talk with {system.spec.name}, from openings {shard}")
def hold_dialogues(context: Context, shard: DialogueShard, system: SystemSource, prompts: DialoguePrompts) -> Dialogues:
    name, items = system.spec.name, dict(shard.source.value.items.rows())
    seeker = Seeker(context.model, prompts.speaker, prompts.seeker, prompts.reminder, items)
    openings = [own.model_copy(update={"id": f"{name}-{own.id}", "system": name}) for own in shard.dialogues]
    dialogues, skipped = conversation.converse(openings, system.open(context, shard.source, prompts), seeker)
    return Dialogues(with_persuasiveness(dialogues, context.model, prompts.judge, prompts.persuasiveness), skipped)


def _retrieval(openings: Ref[Dialogues], embedder: str, store: str) -> RetrievalSystem:
    items, embedded = openings.value.items, partial(embed, model=embedder, store=open_store(store))
    vectors = pl.Series(embedded(items["name"] + ". " + items["about"]))
    return RetrievalSystem(items.with_columns(vector=vectors), embedded)

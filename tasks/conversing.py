"""Reading openings, simulating dialogues from them, and publishing those."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import polars as pl

from llmevalrec_core.data.files import fingerprint
from llmevalrec_core.dialogue.conversation import DialoguePrompts, converse, with_persuasiveness
from llmevalrec_core.dialogue.dialogues import Dialogue
from llmevalrec_core.dialogue.openings import locate, read_items, read_openings, sample
from llmevalrec_core.dialogue.own import OwnSystem, connect, version_of
from llmevalrec_core.dialogue.results import Openings
from llmevalrec_core.dialogue.seeker import Seeker
from llmevalrec_core.dialogue.summary import converse_summary
from llmevalrec_core.dialogue.systems import ClaudeSystem, Placeholder, RetrievalSystem, System
from llmevalrec_core.errors import InputError, RankerError
from llmevalrec_core.llm.door import Door
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.report.outputs import check_out, converse_files
from llmevalrec_core.settings.dialogues import ConverseSettings, OpeningInputs
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.settings.rankers import RankerSpec
from llmevalrec_core.store import open_store
from llmevalrec_core.store.results import Ref, Result, stored
from llmevalrec_core.text.embeddings import embed
from tasks.dialogues import DialogueShard, gathered, packed
from tasks.loading import load_table, shared
from tasks.publishing import publish
from tasks.step import action, step


@dataclass(frozen=True)
class Partner:
    """A system, as the tasks see it."""

    spec: RankerSpec
    timeout: float
    version: str
    """Changes whenever its replies may. That of the retrieval system is its embedder."""

    @classmethod
    def of(cls, spec: RankerSpec, settings: ConverseSettings) -> Partner:
        if spec.kind == "plain" or (spec.kind == "endpoint" and settings.dry_run):
            return cls(spec, 0, settings.embedder if spec.source == "retrieval" else "")
        return cls(spec, settings.system_timeout, version_of(spec, settings.system_timeout))

    def system(self, openings: Ref, script: DialoguePrompts, door: Door) -> System:
        if self.spec.source == "claude":
            return ClaudeSystem(door, script.speaker, script.recommender)
        if door.settings.dry_run:
            return Placeholder(self.spec.name)
        if self.spec.source == "retrieval":
            return _retrieval(openings, self.version)
        return OwnSystem.of(self.spec, self.timeout, self.version, openings.store)


def checked_openings(settings: ConverseSettings) -> Ref:
    """Raises for any bad input. It is no task, so that the command line can call it before a server starts."""
    paths = locate(settings)
    check_out(settings.out, paths)
    openings = store_openings(settings.store, OpeningInputs.within(settings), settings.seed, fingerprint(*paths))
    for spec in (spec for spec in settings.systems if spec.kind != "plain"):
        try:
            with suppress(RankerError):  # One that is there and fails does not stop the others.
                connect(spec, settings.system_timeout)
        except InputError as error:
            raise InputError(f"System {spec.name}: {error}") from error
    return openings


@stored
def store_openings(store: str, inputs: OpeningInputs, seed: int, content: str) -> Result:
    openings_path, items_path = locate(inputs)
    items = read_items(items_path)
    usable, skipped = read_openings(openings_path, items)
    chosen = sample(usable, inputs.sample, seed)
    return Result({"dialogues": packed(chosen), "items": items}, {"dialogues": len(chosen), "skipped": skipped})


@step("Talk with {partner.spec.name}, openings from {shard.first}")
def hold_dialogues(
    store: str, shard: DialogueShard, partner: Partner, script: DialoguePrompts, *, llm: LLMSettings
) -> Result:
    door, name = Door(store, llm), partner.spec.name
    seeker = Seeker(
        door, script.speaker, script.seeker, script.reminder, dict(load_table(shard.source, "items").rows())
    )
    openings = [own.model_copy(update={"id": f"{name}-{own.id}", "system": name}) for own in shard.dialogues()]
    try:
        dialogues, skipped = converse(openings, partner.system(shard.source, script, door), seeker)
    except RankerError as error:
        return Result(facts={"llm": asdict(door.usage), "error": str(error)}, keep=False)
    dialogues = with_persuasiveness(dialogues, door, script.judge, script.persuasiveness)
    return Result({"dialogues": packed(dialogues)}, {"llm": asdict(door.usage), "skipped": skipped})


@action("Measure the dialogues and publish")
def report_dialogues(
    settings: ConverseSettings, openings: Ref, held: dict[str, list[Ref]], usage: Usage
) -> dict[str, Any]:
    errors = {name: shard.facts["error"] for name, own in held.items() for shard in own if "error" in shard.facts}
    shards = [shard for name, own in held.items() if name not in errors for shard in own]
    dialogues = {
        name: RankerError(errors[name]) if name in errors else gathered(own, "dialogues", Dialogue)
        for name, own in held.items()
    }
    used = Openings(used=openings.facts["dialogues"], skipped=openings.facts["skipped"])
    summary = converse_summary(dialogues, [shard.facts["skipped"] for shard in shards], used, usage, settings.seed)
    publish("converse", settings, summary, converse_files(summary, gathered(shards, "dialogues", Dialogue)))
    return summary.model_dump()


@shared
def _retrieval(openings: Ref, embedder: str) -> RetrievalSystem:
    items, embedded = openings.table("items"), partial(embed, model=embedder, store=open_store(openings.store))
    return RetrievalSystem(
        items.with_columns(vector=pl.Series(embedded(items["name"] + ". " + items["about"]))), embedded
    )

"""Claude as the profiler."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import IDS
from llmevalrec_core.llm.questions import Model, Question, object_of
from llmevalrec_core.prompts import headlines
from llmevalrec_core.text.topics import TOPICS
from llmevalrec_core.users.profiles import MAX_ENTITIES, MAX_TOPICS

TITLES = 40
SCHEMA = object_of(
    topics={"type": "array", "items": {"type": "string", "enum": list(TOPICS)}},
    entities={"type": "array", "items": {"type": "string"}},
)
EXAMPLE = {"topics": list(TOPICS)[:3], "entities": ["Two Words"] * 4}
NO_INTERESTS: dict[str, list[str]] = {"topics": [], "entities": []}


@dataclass(frozen=True)
class ClaudeProfiler:
    model: Model
    model_name: str
    prompt: str

    def interests(self, slates: Slates) -> pl.DataFrame:
        lines = headlines(slates.catalogue.articles, slates.log["history"].list.tail(TITLES))
        histories = ["\n".join(filter(None, history)) for history in lines]
        distinct = [history for history in dict.fromkeys(histories) if history]
        replies = self.model.ask([self._question(history) for history in distinct])
        found = dict(zip(distinct, replies, strict=True)) | {"": NO_INTERESTS}
        failed = dict.fromkeys(NO_INTERESTS)
        return pl.DataFrame([found[history] or failed for history in histories], dict.fromkeys(NO_INTERESTS, IDS))

    def _question(self, history: str) -> Question[dict[str, list[str]]]:
        return Question(self.model_name, self.prompt, f"<history>\n{history}\n</history>", SCHEMA, 300, _parse, EXAMPLE)


def _parse(reply: Any) -> dict[str, list[str]]:
    topics, entities = reply["topics"], reply["entities"]
    if not set(topics) <= set(TOPICS) or not all(isinstance(entity, str) for entity in entities):
        raise ValueError("not IPTC topics and names")
    return {"topics": topics[:MAX_TOPICS], "entities": entities[:MAX_ENTITIES]}

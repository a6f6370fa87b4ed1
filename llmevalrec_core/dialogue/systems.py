"""Conversational recommenders: the protocol, and the two that we ship."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats
from llmevalrec_core.dialogue.dialogues import LISTED, Turn, lines_of
from llmevalrec_core.llm.questions import Model, Question, object_of
from llmevalrec_core.prompts import block

SCHEMA = object_of(content={"type": "string"}, recommendations={"type": "array", "items": {"type": "string"}})
EXAMPLE = {"content": "word " * 60, "recommendations": ["Three Word Title (2000)"] * LISTED}
SHORTLIST = 10 * LISTED


class System(Protocol):
    def reply(self, conversations: Sequence[Sequence[Turn]]) -> Sequence[Turn | None]:
        """The next turn of each. None where Claude failed; a user's system that fails raises."""


def as_reply(reply: Any) -> Turn:
    """From text, or from an object with `content` and perhaps `recommendations`."""
    fields = {"content": reply} if isinstance(reply, str) else reply
    return Turn.model_validate(fields | {"role": "assistant"} if isinstance(fields, dict) else fields)


@dataclass(frozen=True)
class ClaudeSystem:
    """Recommends from what the model knows, with no catalogue."""

    model: Model
    model_name: str
    prompt: str

    def reply(self, conversations: Sequence[Sequence[Turn]]) -> Sequence[Turn | None]:
        texts = (block("dialogue", lines_of(turns)) for turns in conversations)
        return self.model.ask(
            [Question(self.model_name, self.prompt, text, SCHEMA, 600, as_reply, EXAMPLE) for text in texts]
        )


@dataclass(frozen=True)
class RetrievalSystem:
    """Offers the items whose descriptions lie nearest to all that the seeker has said, but none twice."""

    items: pl.DataFrame
    """`name`, `about` and `vector`."""
    embed: Callable[[pl.Series], Floats]

    def reply(self, conversations: Sequence[Sequence[Turn]]) -> Sequence[Turn]:
        # The latest message comes first, since the embedder reads only the start of a long text.
        asked = [" ".join(turn.content for turn in reversed(turns) if turn.role == "user") for turns in conversations]
        likeness = self.embed(pl.Series(asked)) @ self.items["vector"].to_numpy().T
        nearest = np.argsort(-likeness, axis=1, kind="stable")[:, :SHORTLIST]
        return [self._offer(self.items[rows], turns) for rows, turns in zip(nearest, conversations, strict=True)]

    @staticmethod
    def _offer(nearest: pl.DataFrame, turns: Sequence[Turn]) -> Turn:
        shown = {name for turn in turns for name in turn.recommendations or []}
        fresh = nearest.filter(~pl.col("name").is_in(shown))
        if fresh.is_empty():
            return Turn(role="assistant", content="I have nothing more to suggest.", recommendations=[])
        name, about = fresh.select("name", "about").row(0)
        content = f"You might like {name}. {about}".strip()
        return Turn(role="assistant", content=content, recommendations=fresh["name"].head(LISTED).to_list())


@dataclass(frozen=True)
class Placeholder:
    """Answers in a dry run for a system that is not to be called. It finds no target, so all five turns are planned."""

    name: str

    def reply(self, conversations: Sequence[Sequence[Turn]]) -> Sequence[Turn]:
        # The name keeps one system's questions from passing for another's in the cache.
        return [as_reply(EXAMPLE | {"content": f"{self.name} {EXAMPLE['content']}"})] * len(conversations)

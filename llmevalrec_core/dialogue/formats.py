"""Reads dialogues: chat-style JSON Lines, and CRSArena-Eval."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AliasChoices, BeforeValidator, Field, field_validator, model_validator

from llmevalrec_core.data.values import WHOLE
from llmevalrec_core.dialogue.dialogues import Dialogue, Record, Role, Turn
from llmevalrec_core.dialogue.documents import checking, read_entries
from llmevalrec_core.dialogue.judge import SCORES
from llmevalrec_core.errors import InputError

UNSEEN = ["system", "developer", "tool", "function"]
"""Roles whose messages the person never saw."""
SPEAKERS: dict[str, Role] = {
    **dict.fromkeys(["user", "human", "seeker"], "user"),
    **dict.fromkeys(["assistant", "asst", "recommender", "agent", "bot", "model"], "assistant"),
}
ARENA_RATINGS = {
    "dialogue_overall": "overall",
    "understanding": "coherence",
    "preference_elicitation": "proactiveness",
    "task_completion": "effectiveness",
    "explanation": "explainability",
}
"""The aspects of CRSArena-Eval that mean what one of our scores does."""

Names = Annotated[list[str], BeforeValidator(lambda names: [names] if isinstance(names, str | int) else names)]


class _Part(Record):
    type: str = "text"
    text: str = ""


class _Message(Record):
    role: str
    content: str | list[_Part] | None = Field(validation_alias=AliasChoices("content", "utterance"))
    recommendations: Names | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_call_needs_no_content(cls, given: Any) -> Any:
        return {"content": None} | given if isinstance(given, dict) and "tool_calls" in given else given

    @field_validator("role")
    @classmethod
    def _is_known(cls, role: str) -> str:
        if role.strip().lower() not in [*SPEAKERS, *UNSEEN]:
            raise ValueError(f"{role!r} is neither user nor assistant")
        return role.strip().lower()

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content) if isinstance(self.content, list) else self.content or ""

    @property
    def has_tool_part(self) -> bool:
        """Anthropic's layout has no role for tools: a call and its result are parts of ordinary messages."""
        return isinstance(self.content, list) and any(part.type in ("tool_use", "tool_result") for part in self.content)


class _Chat(Record):
    messages: list[_Message] = Field(validation_alias=AliasChoices("messages", "dialogue", "conversation"))
    id: str | None = Field(default=None, validation_alias=AliasChoices("id", "dialogue_id"))
    system: str = Field(default="system", min_length=1, max_length=100)
    user: str | None = Field(default=None, validation_alias=AliasChoices("user", "user_id"))
    earlier: int = Field(default=0, ge=0)
    targets: Names | None = Field(default=None, validation_alias=AliasChoices("targets", "target"))
    ratings: dict[str, float | None] | None = None
    persuasiveness: float | None = None

    @field_validator("id", "user")
    @classmethod
    def _as_in_tables(cls, name: str | None) -> str | None:
        return name and re.sub(WHOLE, r"\1", name)

    @field_validator("ratings")
    @classmethod
    def _are_of_our_scores(cls, ratings: dict[str, float | None] | None) -> dict[str, float | None] | None:
        if unknown := [name for name in ratings or {} if name not in SCORES]:
            raise ValueError(f"{unknown[0]!r} is not one of {', '.join(SCORES)}")
        return ratings

    def dialogue(self, number: int) -> Dialogue:
        name = self.id or str(number)
        return Dialogue(
            id=name,
            system=self.system,
            user=self.user or name,
            messages=list(_turns(self.messages)),
            earlier=len(list(_turns(self.messages[: self.earlier]))),
            targets=self.targets or [],
            ratings={score: rating for score, rating in (self.ratings or {}).items() if rating is not None},
            persuasiveness=self.persuasiveness,
        )


class _Arena(Record):
    conv_id: str = Field(pattern=r".+_.+")
    """SYSTEM_USER"""
    dialogue: list[_Message]
    dial_level_aggregated: dict[str, float | None] = Field(default_factory=dict)

    def chat(self) -> _Chat:
        system, _, user = self.conv_id.rpartition("_")
        ratings = {ours: self.dial_level_aggregated.get(theirs) for theirs, ours in ARENA_RATINGS.items()}
        return _Chat(messages=self.dialogue, id=self.conv_id, system=system, user=user, ratings=ratings)


def read_dialogues(path: str) -> list[Dialogue]:
    dialogues: dict[tuple[str, str], Dialogue] = {}
    for number, (where, entry) in enumerate(read_entries(path), 1):
        with checking(where):
            is_arena = isinstance(entry, dict) and {"conv_id", "dialogue"} <= entry.keys()
            chat = _Arena.model_validate(entry).chat() if is_arena else _Chat.model_validate(entry)
            dialogue = chat.dialogue(number)
        if dialogues.setdefault((dialogue.system, dialogue.id), dialogue) is not dialogue:
            raise InputError(f"{where}: {dialogue.system} already has a dialogue with the id {dialogue.id!r}.")
    if not dialogues:
        raise InputError(f"{path}: there is no dialogue in it.")
    return list(dialogues.values())


def _turns(messages: list[_Message]) -> Iterator[Turn]:
    """What the person saw. A tool's call or result that comes with no text is no turn."""
    for message, following in zip(messages, [*messages[1:], None], strict=False):
        is_for_a_tool = message.has_tool_part or (following and following.role in ("tool", "function"))
        if message.role in SPEAKERS and (message.text.strip() or not is_for_a_tool):
            yield Turn(role=SPEAKERS[message.role], content=message.text, recommendations=message.recommendations)

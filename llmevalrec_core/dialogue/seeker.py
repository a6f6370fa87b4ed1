"""The simulated seeker, who knows what it wants and never says the name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from llmevalrec_core.dialogue.dialogues import LISTED, Dialogue, Turn, lines_of
from llmevalrec_core.dialogue.scores import recall
from llmevalrec_core.dialogue.titles import names_any
from llmevalrec_core.llm.questions import Model, Question, object_of
from llmevalrec_core.prompts import block, tagged

SCHEMA = object_of(message={"type": "string"})
EXAMPLE = {"message": "word " * 30}


class SkipReason(StrEnum):
    """Why a dialogue was given up."""

    NO_REPLY = "Claude gave no usable reply"
    NAMED = "the seeker named its target twice"


@dataclass(frozen=True)
class Seeker:
    model: Model
    model_name: str
    prompt: str
    reminder: str
    about: Mapping[str, str]
    """What is known about each item."""

    def speak(self, dialogues: Sequence[Dialogue]) -> list[Turn | SkipReason]:
        """A draft that names a target is never sent. The seeker gets one more try."""
        drafts = self.model.ask([self._question(dialogue) for dialogue in dialogues])
        leaks = {n: draft for n, draft in enumerate(drafts) if draft and names_any(draft, dialogues[n].targets)}
        again = self.model.ask([self._question(dialogues[n], draft) for n, draft in leaks.items()])
        final = dict(enumerate(drafts)) | dict(zip(leaks, again, strict=True))
        return [_checked(final[n], dialogue) for n, dialogue in enumerate(dialogues)]

    def _question(self, dialogue: Dialogue, draft: str | None = None) -> Question[str]:
        parts = [
            *(tagged("wanted", f"{target}. {self.about[target]}") for target in dialogue.targets),
            block("dialogue", lines_of(dialogue.messages)),
            tagged("status", "offered" if was_offered(dialogue) else "not offered yet"),
            *([tagged("draft", draft), self.reminder] if draft else []),
        ]
        return Question(self.model_name, self.prompt, "\n".join(parts), SCHEMA, 300, _message, EXAMPLE)


def was_offered(dialogue: Dialogue) -> bool:
    """Whether the seeker has seen a target: in a list, or in the words of a reply that has none."""
    unlisted = (turn.content for turn in dialogue.replies if not turn.recommendations)
    return recall(dialogue, LISTED) > 0 or any(names_any(text, dialogue.targets) for text in unlisted)


def _checked(message: str | None, dialogue: Dialogue) -> Turn | SkipReason:
    if message is None:
        return SkipReason.NO_REPLY
    return SkipReason.NAMED if names_any(message, dialogue.targets) else Turn(role="user", content=message)


def _message(reply: Any) -> str:
    if message := str.strip(reply["message"]):
        return message
    raise ValueError("the message is empty")

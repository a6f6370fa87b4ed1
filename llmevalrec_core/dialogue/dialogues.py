"""A dialogue, and how a model is shown one."""

import re
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from llmevalrec_core.prompts import block, tagged

LISTED = 10
"""Items of a recommendation list that a model is shown."""

Role = Literal["user", "assistant"]


class Record(BaseModel):
    # Any limit on length makes pydantic refuse half a surrogate pair, which JSON can spell and UTF-8 cannot.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, str_min_length=0)


class Turn(Record):
    role: Role
    content: str
    recommendations: list[str] | None = None
    """Item names, best first."""


class Dialogue(Record):
    id: str
    system: str
    user: str
    """Dialogues of one user are resampled, and held out, together."""
    messages: list[Turn]
    earlier: int = Field(default=0, ge=0)
    """Leading messages that the system was handed, and did not take part in."""
    targets: list[str] = []
    ratings: dict[str, float] = {}
    """People's ratings, of `overall` and of any factors."""
    persuasiveness: float | None = Field(default=None, ge=0, le=2)

    @property
    def replies(self) -> list[Turn]:
        return [turn for turn in self.messages[self.earlier :] if turn.role == "assistant"]

    def obstacle(self, longest: int) -> str | None:
        """Why it cannot be judged. A long one is not cut short, since the part left out may be where it failed."""
        if not self.replies:
            return "no reply from the system"
        if not any(turn.content.strip() for turn in self.messages if turn.role == "user"):
            return "nothing from the user"
        return f"over {longest:,} characters" if len(self.shown()) > longest else None

    def shown(self) -> str:
        """All that a judge sees: no id, no rating and no system's name."""
        earlier, own = self.messages[: self.earlier], [*map(self._unsigned, self.messages[self.earlier :])]
        blocks = [block("earlier", lines_of(earlier))] if earlier else []
        blocks.append(block("dialogue", lines_of(own)))
        if self.targets:
            blocks.append(tagged("wanted", "; ".join(self.targets)))
        return "\n".join(blocks)

    def _unsigned(self, turn: Turn) -> Turn:
        """Only a self-introduction is masked: a system may be called `new`, or share its name with an actor."""
        introduction = rf"\b((?i:I am|I['\u2019]m|my name is|this is) )(?=[A-Z])(?i:{re.escape(self.system)})\b"
        content = re.sub(introduction, r"\1the assistant", turn.content)
        return turn.model_copy(update={"content": content}) if turn.role == "assistant" else turn


def lines_of(turns: Sequence[Turn]) -> list[str]:
    lines = []
    for turn in turns:
        lines.append(tagged(turn.role, turn.content))
        if turn.recommendations:
            lines.append(tagged("list", "; ".join(turn.recommendations[:LISTED])))
    return lines

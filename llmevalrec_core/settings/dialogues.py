"""The settings of `judge` and `converse`."""

from pydantic import Field

from llmevalrec_core.settings.base import RunSettings, Settings
from llmevalrec_core.settings.llm import LLMSettings


class DialogueRunSettings(LLMSettings, RunSettings):
    shard_size: int = Field(25, ge=1)
    """Dialogues in a task. Results do not depend on it."""


class DialogueInputs(Settings):
    dialogues: str
    """Chat-style JSON Lines, such as `converse` writes, or CRSArena-Eval's JSON."""
    ratings: str | None = None
    """A table of people's ratings: `id`, and `overall` or any factors."""
    longest_dialogue: int = Field(100_000, ge=1)
    """Characters beyond which a dialogue is skipped, and counted."""


class JudgeSettings(DialogueRunSettings, DialogueInputs):
    """Score dialogues, and say which systems beat the baseline."""

    baseline: str | None = None
    """The system that the others are compared with. By default, the first in the file."""
    debate: bool = True
    """Have four agents debate the overall score. With --no-debate, a dialogue takes one call."""
    debate_rounds: int = Field(3, ge=1, le=3)
    """The most rounds of a debate. Each takes four calls."""

    @property
    def rounds(self) -> int:
        return self.debate_rounds if self.debate else 0

"""The settings of the prompt search."""

from typing import Literal, Self

from pydantic import Field, model_validator

from llmevalrec_core.settings.base import RunSettings, Settings
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.settings.nights import WindowSettings
from llmevalrec_core.settings.readers import ReaderSettings

Loss = Literal["auc", "f1"]


class SearchSettings(Settings):
    iterations: int = Field(2, ge=1)
    """Rounds of episodes. Each starts from the best prompt so far."""
    episodes: int = Field(2, ge=1)
    """Independent chains of proposals in an iteration, each under one instruction."""
    steps: int = Field(5, ge=1)
    """Proposals in an episode."""
    instruction: list[str] = []
    """Instructions of your own for the optimizer. They are dealt to episodes before the built-in ones."""
    built_in_instructions: bool = True
    """Draw from the five built-in instructions. One episode with no instruction is the sequential baseline."""
    examples: int = Field(4, ge=1)
    """Impressions that the observer and the optimizer see at each step."""
    loss: Loss = "auc"
    """The loss is 1 minus this figure."""
    scoring: Literal["racing", "exhaustive"] = "racing"
    """`racing` drops the worse half of the proposals after each block; `exhaustive` scores all on everything."""
    block: int = Field(30, ge=2)
    """Impressions that episodes take their feedback from. Each further block doubles the total."""
    sample: int = Field(500, ge=10)
    """Most impressions to search on, and most to test the winner on."""
    max_length: int = Field(2000, ge=100)
    """Most characters in a proposed prompt, before it is filled in."""
    seed: int = 0
    """Seed of every random draw."""


class CaseSettings(SearchSettings, Layout):
    news: str
    """Articles: MIND's news.tsv, EB-NeRD's articles.parquet, or your own table."""
    clicks: str
    """The real log, with labels."""


class OptimizeSettings(ReaderSettings, RunSettings, CaseSettings):
    """Learn the Claude agent's prompt from real clicks."""

    promote: bool = True
    """Promote a winner that beats the promoted prompt on users that the search never saw."""

    @model_validator(mode="after")
    def _has_a_prompt(self) -> Self:
        if self.agent != "claude":
            raise ValueError(
                f"The {self.agent} agent has no prompt to optimize. This needs --agent claude, and a key for Claude "
                "in ANTHROPIC_API_KEY; add --dry-run to see the cost first"
            )
        return self


class RelearnSettings(WindowSettings, OptimizeSettings):
    """Search again for the Claude agent's prompt, on the newest real clicks. Paths may hold {date}."""

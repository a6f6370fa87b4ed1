"""The settings of `judge` and `converse`."""

from pydantic import Field, field_validator

from llmevalrec_core.settings.base import RunSettings, Settings
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.settings.rankers import RankerSpec, Source
from llmevalrec_core.settings.readers import DEFAULT_EMBEDDER

BUILT_IN_SYSTEMS = ["retrieval", "claude"]


class DialogueRunSettings(LLMSettings, RunSettings):
    shard_size: int = Field(100, ge=1)
    """Most dialogues in a task. Results do not depend on it."""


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
    debate: bool | None = None
    """Have four agents debate the overall score, in up to 13 calls. Otherwise a dialogue takes one call."""
    debate_rounds: int | None = Field(None, ge=1, le=3)
    """The most rounds of a debate (3). Each takes four calls. Giving it turns the debate on."""

    @property
    def rounds(self) -> int:
        return 0 if self.debate is False else self.debate_rounds or (3 if self.debate else 0)


class OpeningInputs(Settings):
    openings: str
    """ReDial's or OpenDialKG's openings as JSON Lines, or a folder with seeds.jsonl and items.json."""
    items: str | None = None
    """The catalogue. By default, items.json beside the openings."""
    sample: int = Field(40, ge=1)
    """Openings to use, drawn by --seed. Each system gets the same ones."""


class ConverseSettings(DialogueRunSettings, OpeningInputs):
    """Have a simulated seeker talk with each system."""

    system: list[Source] = Field(BUILT_IN_SYSTEMS, min_length=1, repr=False)
    """Systems to talk with, the baseline first: retrieval, claude, NAME=module:object or NAME=https://..."""
    system_timeout: float = Field(60, gt=0, le=86_400)
    """Seconds that an endpoint has for each attempt at a reply."""
    embedder: str = DEFAULT_EMBEDDER
    """Sentence embedding model of the retrieval system."""

    @field_validator("system")
    @classmethod
    def _are_known(cls, systems: list[str]) -> list[str]:
        specs = [*map(RankerSpec.parse, systems)]
        for spec in specs:
            if spec.kind == "plain" and spec.source not in BUILT_IN_SYSTEMS:
                raise ValueError(f"{spec.name} is neither {', '.join(BUILT_IN_SYSTEMS)}, module:object nor a URL")
            if sum(other.name == spec.name for other in specs) > 1:
                raise ValueError(f"two systems are called {spec.name!r}; name one with NAME=...")
        return systems

    @property
    def systems(self) -> list[RankerSpec]:
        """A system is named and found as a ranker is."""
        return [*map(RankerSpec.parse, self.system)]

"""How Claude is reached, and what a run may spend on it."""

from pydantic import Field

from llmevalrec_core.settings.base import Settings


class Models(Settings):
    """The Claude model that plays each role."""

    reader: str = "claude-haiku-5-5"
    """Model that grades slates."""
    profiler: str = "claude-haiku-5-5"
    """Model that writes readers' profiles and personas."""
    optimizer: str = "claude-sonnet-5-6"
    """Model that observes the readers and rewrites their prompt."""
    judge: str = "claude-sonnet-5-6"
    """Model that judges dialogues."""
    speaker: str = "claude-haiku-5-5"
    """Model that talks in simulated dialogues."""


class LLMSettings(Settings):
    models: Models = Models()
    max_cost: float = Field(5.0, ge=0)
    """Dollars that a run may spend on Claude."""
    in_flight: int = Field(64, ge=1)
    """Most calls in flight at once, over the whole run."""

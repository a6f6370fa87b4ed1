"""How Claude is reached, and what a run may spend on it."""

import re
from typing import Literal, Self

from pydantic import Field, model_validator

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
    """Which Claude model to use for what."""
    provider: Literal["anthropic", "bedrock"] = "anthropic"
    """Where Claude is reached: the Anthropic API or Amazon Bedrock."""
    model_ids: dict[str, str] = {}
    """What to send in place of a model's name, such as claude-haiku-5-5=ARN, or a gateway's alias."""
    timeout: float | None = Field(default=None, gt=0)
    """Seconds to wait for a reply. By default a minute, and more for long replies."""
    batch: bool = False
    """Ask through Message Batches, at half price. A batch may take up to 24 hours."""
    dry_run: bool = False
    """Estimate the calls, tokens and dollars, and spend nothing."""
    max_cost: float = Field(default=5.0, ge=0)
    """Dollars that a run may spend on Claude."""
    prices: dict[str, str] = {}
    """Dollars for a million input and output tokens, such as claude-haiku-5-5=0.1/0.5, in place of the list price."""
    in_flight: int = Field(default=64, ge=1)
    """Most calls in flight at once, over the whole run."""
    max_failures: float = Field(default=0.02, ge=0, le=1)
    """Share of questions that may get no usable reply before the run fails."""

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.batch and self.provider == "bedrock":
            raise ValueError("--batch needs the Anthropic API: Bedrock has no Message Batches")
        for model, price in self.prices.items():
            if not re.fullmatch(r"\d*\.?\d+/\d*\.?\d+", price):
                raise ValueError(f"--prices takes MODEL=INPUT/OUTPUT, such as {model}=3/15, not {price!r}")
        return self

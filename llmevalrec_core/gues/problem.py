"""What the search needs to know of the job that a prompt is for."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any, Protocol

from pydantic import BaseModel

MAX_FAILED = 0.2


class Attempt(BaseModel):
    """How a prompt did on a block of cases. A case that got no usable reply has None in both lists."""

    losses: list[float | None]
    outputs: list[Any]


class Problem(Protocol):
    """Its cases come in numbered blocks. Examples are drawn from block 0."""

    def attempt(self, prompt: str, block: int) -> Attempt: ...

    def example(self, case: int, output: Any) -> str:
        """The case, what the prompt made of it, and the truth."""


def mean_loss(attempts: Sequence[Attempt]) -> float:
    """Infinite for a prompt that often fails, which could otherwise win by leaving out the hard cases."""
    losses = [loss for attempt in attempts for loss in attempt.losses]
    answered = [loss for loss in losses if loss is not None]
    return fmean(answered) if len(answered) >= (1 - MAX_FAILED) * len(losses) else math.inf

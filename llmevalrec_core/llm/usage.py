"""What was asked of the model, and what it cost."""

from dataclasses import astuple, dataclass
from typing import Self


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    cached: int = 0
    failed: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0

    def __add__(self, other: Self) -> Self:
        return type(self)(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

    def replayed(self) -> Self:
        """The same work, when its result comes from the store."""
        return type(self)(cached=self.calls + self.cached, failed=self.failed)

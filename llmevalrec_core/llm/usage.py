"""What was asked of the model, and what it cost."""

from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    """Replies paid for, bad ones included."""
    cached: int = 0
    failed: int = 0
    """Questions that got no usable reply."""
    input_tokens: int = 0
    """Those read from and written to the prompt cache included."""
    output_tokens: int = 0
    cost_usd: float = 0.0
    questions: int = 0
    excused: int = 0
    """Failures that do not count against the run, such as those of a prompt on trial."""

    def __add__(self, other: Self) -> Self:
        # Rounded, so that a sum does not depend on the order in which replies came.
        return type(self)(**{name: round(mine + vars(other)[name], 12) for name, mine in vars(self).items()})

    def replayed(self) -> Self:
        """The same work, when its result comes from the store."""
        return type(self)(
            cached=self.questions - self.failed, failed=self.failed, questions=self.questions, excused=self.excused
        )

    def paid(self) -> Self:
        """Without the count of questions."""
        return type(self)(self.calls, 0, 0, self.input_tokens, self.output_tokens, self.cost_usd)

"""What a run may spend on the model, and what it has spent."""

import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from llmevalrec_core.errors import ModelError
from llmevalrec_core.llm.replies import Reply
from llmevalrec_core.llm.usage import Usage


class OutOfMoney(ModelError):
    pass


@dataclass
class Budget:
    """A run has one. Every call and batch goes out from the run's own process, so no task needs a share of it."""

    limit: float
    spent_before: float = 0.0
    """Dollars of the limit that the run's earlier nights took."""
    payer: str = field(default_factory=lambda: uuid.uuid4().hex[:16])
    """Replies are cached under this name, so that the run can tell its own from those of earlier runs."""
    paid: Usage = field(default_factory=Usage)
    _held: float = 0.0
    _lost: float = 0.0
    _planned: set[str] = field(default_factory=set)

    @property
    def spent(self) -> float:
        """The most that may have been billed."""
        return self.spent_before + self.paid.cost_usd + self._lost

    @property
    def left(self) -> float:
        return self.limit - self.spent - self._held + 1e-12

    @contextmanager
    def holding(self, dollars: float) -> Iterator[None]:
        """Sets aside the most that a call can cost, while it is in flight."""
        self._held += dollars
        try:
            yield
        finally:
            self._held -= dollars

    def pay(self, replies: Iterable[Reply]) -> None:
        self.paid = sum((reply.usage for reply in replies), self.paid)

    def lose(self, dollars: float) -> None:
        """For a call whose reply never came. It may have been billed all the same."""
        self._lost += dollars

    def plan(self, calls: Mapping[str, Usage]) -> None:
        """Counts what a dry run would have asked, each request once."""
        self.paid = sum((usage for request, usage in calls.items() if request not in self._planned), self.paid)
        self._planned.update(calls)

    def exhausted(self) -> OutOfMoney:
        lost = f" Up to ${self._lost:.4f} more went on calls whose replies were lost." if self._lost else ""
        return OutOfMoney(
            f"Stopped at ${self.spent_before + self.paid.cost_usd:.4f}: the next call could pass --max-cost "
            f"{self.limit:g}.{lost} Every reply so far is kept, and the same command goes on from here. "
            "--dry-run says what is left to pay."
        )

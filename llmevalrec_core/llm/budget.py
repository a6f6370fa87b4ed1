"""What a run may spend on the model, and what it has spent."""

import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from llmevalrec_core.errors import ModelError
from llmevalrec_core.llm.replies import Reply
from llmevalrec_core.llm.usage import Usage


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
    _answered: set[str] = field(default_factory=set)
    """The requests whose good reply this run paid for, or plans to."""

    @property
    def left(self) -> float:
        return self.limit - self.spent_before - self.paid.cost_usd - self._held - self._lost + 1e-12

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

    def note_answer(self, reply: Reply) -> None:
        if reply.payer == self.payer:
            self._answered.add(reply.request)

    def plan(self, calls: Mapping[str, Usage]) -> None:
        """Counts what a dry run would have asked, each request once."""
        self.paid = sum((usage for request, usage in calls.items() if request not in self._answered), self.paid)
        self._answered.update(calls)

    def usage(self, asked: Usage) -> Usage:
        """The whole account, given the count of the run's questions."""
        return replace(asked, cached=max(asked.questions - asked.failed - len(self._answered), 0)) + self.paid

    def exhausted(self) -> ModelError:
        lost = f" Up to ${self._lost:.4f} more went on calls whose replies were lost." if self._lost else ""
        return ModelError(
            f"Stopped at ${self.spent_before + self.paid.cost_usd:.4f}: the next call could pass --max-cost "
            f"{self.limit:g}.{lost} Every reply so far is kept, and the same command goes on from here. "
            "--dry-run says what is left to pay."
        )

"""What a task may spend, what it has spent, and what it hands back to its stage."""

import uuid
from dataclasses import dataclass, field
from typing import Self

from pydantic import PrivateAttr

from llmevalrec_core.errors import ModelError
from llmevalrec_core.llm.replies import Reply
from llmevalrec_core.llm.requests import Request
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.settings.llm import LLMSettings

halted: set[str] = set()
"""The RUN/TASK of each task whose stage has ended early. A thread cannot be killed, so its task must stop itself."""


class Paused(Exception):
    """A task needs more money or a batch. Its stage sees to that, and runs it again from the top."""


@dataclass
class Account:
    """Replies are cached with their payer, so a task that is run again, even after a kill, finds what it paid."""

    payer: str = field(default_factory=lambda: uuid.uuid4().hex)
    """RUN/TASK/TURN. A task has a new turn each time that its stage runs it."""
    line: str = field(default_factory=lambda: uuid.uuid4().hex)
    """The name of the line that its calls go out on."""
    in_stage: bool = False
    on_trial: bool = True
    """Until a good reply has come, only a few calls are made."""
    dry_run: bool = False
    has_answer: bool = False
    """Paid for or cached."""
    spent: Usage = field(default_factory=Usage)
    """In this turn."""
    paid: set[Reply] = field(default_factory=set)
    """In all turns."""
    needs: float = 0.0
    """Dollars that the next call has to hold back, if the task stopped for lack of them."""
    wanted: list[Request] = field(default_factory=list)
    """What it wants asked in a batch."""
    planned: dict[str, Usage] = field(default_factory=dict)
    """What a dry run would have asked, by request."""

    @property
    def is_halted(self) -> bool:
        return self.payer.rpartition("/")[0] in halted

    def is_of_this_run(self, reply: Reply) -> bool:
        return reply.payer.split("/")[0] == self.payer.split("/")[0]

    def enter(self, reply: Reply) -> bool:
        """Books the reply and returns True, if it is this task's and is not booked yet."""
        if reply in self.paid or reply.payer.split("/")[:2] != self.payer.split("/")[:2]:
            return False
        self.paid.add(reply)
        if reply.payer == self.payer:
            self.spent += reply.usage
        return True


class Share(LLMSettings):
    """The run's settings, with one task's `max_cost` and its line's `in_flight`. Its copies share its account."""

    payer: str
    line: str
    on_trial: bool
    expected: int
    """About how many questions the whole run has."""
    _account: Account = PrivateAttr()

    def opened(self) -> Self:
        share = self.model_copy()
        share._account = Account(self.payer, self.line, True, self.on_trial, self.dry_run)
        return share


def account_of(settings: LLMSettings) -> Account:
    """A rehearsal inside a real task keeps an account of its own, as does a door outside any stage."""
    if isinstance(settings, Share) and settings._account.dry_run == settings.dry_run:
        return settings._account
    return Account(dry_run=settings.dry_run)


def out_of_money(max_cost: float, spent: float) -> ModelError:
    return ModelError(
        f"Stopped at ${spent:.4f}: the next call could pass --max-cost {max_cost:g}. "
        "Every reply so far is kept, and the same command goes on from here. --dry-run says what is left to pay."
    )

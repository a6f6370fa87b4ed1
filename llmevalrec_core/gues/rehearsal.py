"""A dry run of a whole search, which tells what it may cost."""

from dataclasses import dataclass
from typing import Any

from llmevalrec_core.gues.problem import Attempt, Problem
from llmevalrec_core.llm.door import Door


@dataclass(frozen=True)
class Rehearsal:
    """Takes every attempt that is not yet paid for to be perfect.

    Otherwise a starting prompt with cached replies would beat the made-up ones, and the plan would leave out the
    rest of the race and the test.
    """

    problem: Problem
    door: Door
    """The problem's own, in a dry run."""

    def attempt(self, prompt: str, block: int) -> Attempt:
        planned = self.door.usage.calls
        attempt = self.problem.attempt(prompt, block)
        if self.door.usage.calls == planned:
            return attempt
        return Attempt(losses=[0] * len(attempt.losses), outputs=attempt.outputs)

    def example(self, case: int, output: Any) -> str:
        return self.problem.example(case, output)

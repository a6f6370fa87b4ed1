"""Choosing among prompts by successive halving."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from llmevalrec_core.gues.problem import Attempt, mean_loss


@dataclass
class Scorecard:
    """Has each prompt attempt each block at most once."""

    attempt: Callable[[Sequence[str], int], list[Attempt]]
    known: dict[tuple[str, int], Attempt] = field(default_factory=dict)

    def losses(self, prompts: Sequence[str], block: int) -> dict[str, float]:
        """Over the blocks up to this one. The earlier ones must be known."""
        if lacking := [prompt for prompt in prompts if (prompt, block) not in self.known]:
            self.known.update(zip([(prompt, block) for prompt in lacking], self.attempt(lacking, block), strict=True))
        return {prompt: mean_loss([self.known[prompt, done] for done in range(block + 1)]) for prompt in prompts}


def race(prompts: Sequence[str], blocks: int, scorecard: Scorecard, halving: bool) -> list[dict[str, float]]:
    """The standings after each block, best first. Without `halving`, every prompt attempts every block."""
    # A tie goes to the newer prompt. It has yet to pass the test, and a dry run, where all tie, plans for that.
    runners, standings = list(dict.fromkeys(prompts))[::-1], []
    for block in range(blocks):
        losses = scorecard.losses(runners, block)
        runners = sorted(runners, key=losses.__getitem__)
        standings.append({prompt: losses[prompt] for prompt in runners})
        cut = math.ceil(len(runners) / 2) if halving else len(runners)
        if cut == 1:
            break
        # The last race's winner runs on for nothing, so one unlucky block need not undo that race.
        runners = runners[:cut] + [prompt for prompt in runners[cut:] if (prompt, block + 1) in scorecard.known]
    return standings

"""Guided Episodic Search: the paper's Algorithm 1, with a race in place of its arg min."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import Protocol

from llmevalrec_core.errors import ModelError
from llmevalrec_core.gues.episode import Attempt, Episode, Plan, Problem, mean_loss, run_episode
from llmevalrec_core.gues.optimizer import Optimizer
from llmevalrec_core.prompts import load_prompt
from llmevalrec_core.randomness import generator
from llmevalrec_core.settings.optimize import SearchSettings


class Workers(Protocol):
    """Does the search's work. The items of a call are independent, and may run side by side."""

    def attempts(self, prompts: Sequence[str], block: int) -> list[Attempt]: ...

    def episodes(self, plans: Sequence[Plan]) -> list[Episode]: ...


@dataclass(frozen=True)
class LocalWorkers:
    """Workers that do one thing after another, in this process."""

    problem: Problem
    optimizer: Optimizer

    def attempts(self, prompts: Sequence[str], block: int) -> list[Attempt]:
        return [self.problem.attempt(prompt, block) for prompt in prompts]

    def episodes(self, plans: Sequence[Plan]) -> list[Episode]:
        return [run_episode(plan, self.problem, self.optimizer) for plan in plans]


@dataclass(frozen=True)
class Iteration:
    episodes: list[Episode]
    standings: list[dict[str, float]]

    @property
    def winner(self) -> str:
        return next(iter(self.standings[-1]))


def search(prompt: str, blocks: int, workers: Workers, settings: SearchSettings) -> list[Iteration]:
    """The last iteration's winner is the best prompt found. It may be the one given."""
    scorecard, iterations = Scorecard(workers.attempts), []
    if scorecard.losses([prompt], 0)[prompt] == math.inf:
        raise ModelError("The starting prompt gets too few usable replies to learn from.")
    for number in range(1, settings.iterations + 1):
        episodes = workers.episodes(_plans(number, prompt, scorecard.known[prompt, 0], settings))
        proposals = {proposal: feedback for episode in episodes for proposal, feedback in episode.accepted.items()}
        scorecard.known |= {(proposal, 0): feedback for proposal, feedback in proposals.items()}
        standings = race([prompt, *proposals], blocks, scorecard, halving=settings.scoring == "racing")
        iterations.append(Iteration(episodes, standings))
        prompt = iterations[-1].winner
    return iterations


def _plans(iteration: int, prompt: str, feedback: Attempt, settings: SearchSettings) -> list[Plan]:
    sizes = settings.model_dump(include={"steps", "examples", "seed"})
    first = (iteration - 1) * settings.episodes
    instructions = islice(cycle(_shuffled_instructions(settings)), first, first + settings.episodes)
    return [
        Plan(iteration=iteration, episode=episode, instruction=instruction, prompt=prompt, feedback=feedback, **sizes)
        for episode, instruction in enumerate(instructions, 1)
    ]


def _shuffled_instructions(settings: SearchSettings) -> Sequence[str | None]:
    """Dealt without replacement, the user's own first, so that so short a search does not miss them."""
    rng = generator("instructions", settings.seed)
    built_in = load_prompt("instructions").splitlines() if settings.built_in_instructions else []
    return [str(text) for texts in (settings.instruction, built_in) for text in rng.permutation(texts)] or [None]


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

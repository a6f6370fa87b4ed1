"""Episodic prompt search: the paper's Algorithm 2."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any, Protocol

from pydantic import BaseModel

from llmevalrec_core.errors import ModelError
from llmevalrec_core.gues.optimizer import Optimizer, flaw_of
from llmevalrec_core.randomness import generator

MAX_FAILED = 0.2
NO_REPLY = "was not a usable reply"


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


class Plan(BaseModel):
    """All that an episode starts from. It shares nothing with the others."""

    iteration: int
    episode: int
    instruction: str | None
    prompt: str
    feedback: Attempt
    """The prompt's attempt at block 0."""
    steps: int
    examples: int
    seed: int


class Step(BaseModel):
    insights: list[str]
    proposal: str | None
    flaw: str | None = None
    """Why the proposal was rejected."""
    feedback: Attempt | None = None
    """The attempt at block 0 of a proposal that was accepted."""


class Episode(BaseModel):
    plan: Plan
    steps: list[Step]

    @property
    def accepted(self) -> dict[str, Attempt]:
        return {step.proposal: step.feedback for step in self.steps if step.proposal and step.feedback}


def run_episode(plan: Plan, problem: Problem, optimizer: Optimizer) -> Episode:
    """Where the paper returns the best prompt, this returns them all: block 0 is too small to choose by."""
    prompt, feedback, flaw, steps = plan.prompt, plan.feedback, None, []
    for number in range(plan.steps):
        examples = [problem.example(case, feedback.outputs[case]) for case in _sample(feedback, plan, number)]
        insights = optimizer.observe(examples)
        proposal = optimizer.propose(prompt, plan.instruction, insights, examples, flaw)
        step = _try_out(Step(insights=insights, proposal=proposal), prompt, problem, optimizer.spec.max_length)
        if step.proposal and step.feedback:
            prompt, feedback = step.proposal, step.feedback
        flaw = step.flaw
        steps.append(step)
    if all(step.flaw == NO_REPLY for step in steps):
        raise ModelError(f"The optimizer, {optimizer.spec.model}, gave no usable reply in a whole episode.")
    return Episode(plan=plan, steps=steps)


def _sample(feedback: Attempt, plan: Plan, step: int) -> list[int]:
    answered = [case for case, loss in enumerate(feedback.losses) if loss is not None]
    shuffled = generator("examples", plan.seed, plan.iteration, plan.episode, step).permutation(answered)
    return [int(case) for case in shuffled[: plan.examples]]


def _try_out(step: Step, prompt: str, problem: Problem, max_length: int) -> Step:
    if step.proposal is None:
        return step.model_copy(update={"flaw": NO_REPLY})
    if flaw := flaw_of(step.proposal, prompt, max_length):
        return step.model_copy(update={"flaw": flaw})
    feedback = problem.attempt(step.proposal, 0)
    if mean_loss([feedback]) == math.inf:
        return step.model_copy(update={"flaw": "breaks the reply format"})
    return step.model_copy(update={"feedback": feedback})

"""The problem that we search a prompt for: grading slates as their real readers clicked them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from llmevalrec_core.agents import ClickAgent
from llmevalrec_core.arrays import Groups, flat
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.evaluation.metrics import Clicks, Ranking
from llmevalrec_core.gues.episode import Attempt, Problem
from llmevalrec_core.prompts import headlines
from llmevalrec_core.settings.optimize import Loss

HISTORY_SHOWN = 15
SLATE_SHOWN = 15

type Grades = list[float]


@dataclass(frozen=True)
class ClickProblem:
    cases: Slates
    """Profiled real impressions, each with its `block`."""
    agent_with: Callable[[str], ClickAgent]
    """Makes the agent with a prompt."""
    loss: Loss

    def attempt(self, prompt: str, block: int) -> Attempt:
        slates = self._block(block)
        graded = slates.groups.nest(self.agent_with(prompt).signals(slates)["grade"]).to_list()
        outputs = [None if None in grades else grades for grades in graded]
        return Attempt(losses=(1 - agreement(slates.log, outputs)[self.loss]).to_list(), outputs=outputs)

    def example(self, case: int, output: Grades) -> str:
        """Of a long slate, the best-graded candidates and every click."""
        row, articles = self._block(0).log[case], self.cases.catalogue.articles
        (read,), (shown,) = (headlines(articles, row[name]) for name in ("history", "candidates"))
        ranked = sorted(zip(output, shown, row["clicked"][0], strict=True), key=lambda candidate: -candidate[0])
        slate = [
            f"{grade:.0f} {'CLICKED' if clicked else '-'} {title}"
            for place, (grade, title, clicked) in enumerate(ranked)
            if place < SLATE_SHOWN or clicked
        ]
        history = filter(None, read[-HISTORY_SHOWN:])
        return "\n".join(["Read before:", *history, f"Slate of {len(shown)}, best grade first:", *slate])

    def _block(self, block: int) -> Slates:
        return Slates(self.cases.log.filter(block=block), self.cases.catalogue)


def agreement(log: pl.DataFrame, outputs: list[Grades | None]) -> pl.DataFrame:
    """A row per impression, null where it has no grades. The agent clicks whatever has the slate's top grade."""
    slates, real = Groups.of(log["clicked"]), flat(log["clicked"]).to_numpy()
    failed = np.array([grades is None for grades in outputs])
    grades = np.concatenate([grades or np.zeros(size) for grades, size in zip(outputs, slates.sizes, strict=True)])
    clicked = grades == slates.spread(slates.reduce(np.maximum, grades))
    hits = slates.sum(clicked & real)
    figures = {
        "accuracy": slates.mean(clicked == real),
        "precision": hits / slates.sum(clicked),
        "recall": hits / slates.sum(real),
        "f1": 2 * hits / (slates.sum(clicked) + slates.sum(real)),
        "auc": Clicks(slates, real).metrics(Ranking(slates, grades))[:, 0],
    }
    return pl.DataFrame({name: np.where(failed, np.nan, own) for name, own in figures.items()}, nan_to_null=True)


@dataclass(frozen=True)
class DryRunProblem:
    """For a dry run of a search. It takes every attempt that is not yet paid for to be perfect.

    Otherwise a starting prompt with cached replies would beat the made-up ones, and the plan would leave out the
    rest of the race and the test.
    """

    problem: Problem
    calls: Callable[[], int]
    """How many calls the problem's dry run has planned so far."""

    def attempt(self, prompt: str, block: int) -> Attempt:
        planned = self.calls()
        attempt = self.problem.attempt(prompt, block)
        if self.calls() == planned:
            return attempt
        return Attempt(losses=[0] * len(attempt.losses), outputs=attempt.outputs)

    def example(self, case: int, output: Any) -> str:
        return self.problem.example(case, output)

"""Claude as the reader. It grades each candidate from 0 to 9, which gives the paper's ranking and clicks at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from llmevalrec_core.agents import ClickAgent
from llmevalrec_core.arrays import flat
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import DAY
from llmevalrec_core.llm.questions import Model, Question, object_of
from llmevalrec_core.prompts import as_data, headlines

TITLES = 25
SCHEMA = object_of(grades={"type": "array", "items": {"type": "array", "items": {"type": "integer"}}})


@dataclass(frozen=True)
class ClaudeAgent:
    model: Model
    model_name: str
    template: str
    """The part of the prompt that may be rewritten, with `{profile}`, `{history}` and `{slates}`."""
    reply_format: str
    base: ClickAgent
    """Supplies the signals that Claude's grade is blended with."""

    def appraise(self, slates: Slates) -> pl.DataFrame:
        """Adds Claude's `grade`, and the candidate's `place` in the prompt from 0 (first) to 1 (last)."""
        groups = slates.groups
        # The shuffle ignores the run's seed, so that another seed pays for nothing again.
        order = groups.best_first(slates.uniform("shuffle", 0))
        shuffled = groups.nest(flat(slates.log["candidates"]).gather(order))
        grades, places = np.empty((2, len(order)), np.float32)
        grades[order] = list(chain(*self._grades(slates, shuffled)))
        places[order] = groups.place / groups.spread((groups.sizes - 1).clip(1))
        return self.base.appraise(slates).with_columns(grade=pl.Series(grades, nan_to_null=True), place=places)

    def _grades(self, slates: Slates, shuffled: pl.Series) -> list[Sequence[float]]:
        """Asks once for each reader and day."""
        articles, log = slates.catalogue.articles, slates.log
        shown, read = headlines(articles, shuffled), headlines(articles, log["history"].list.tail(TITLES))
        visits = log.with_row_index().drop_nulls("topics").group_by("user_id", DAY, maintain_order=True)
        calls: list[list[int]] = visits.agg("index")["index"].to_list()
        questions = [
            self._question(log.row(rows[0], named=True), read[rows[0]], [shown[row] for row in rows]) for rows in calls
        ]
        grades: list[Sequence[float]] = [[np.nan] * len(slate) for slate in shown]
        for rows, answer in zip(calls, self.model.ask(questions), strict=True):
            for row, graded in zip(rows, answer or [], strict=False):
                grades[row] = graded
        return grades

    def _question(
        self, profile: dict[str, Any], history: list[str], slates: list[list[str]]
    ) -> Question[list[list[int]]]:
        interests = as_data("; ".join([*profile["topics"], *profile["entities"]]) or "not known")
        prompt = self.template.format(
            profile=_tagged("profile", [f"Engagement: {profile['engagement']}", f"Interests: {interests}"]),
            history=_tagged("history", [title for title in history if title]),
            slates="\n".join(_tagged("slate", _numbered(slate)) for slate in slates),
        )
        sizes = [len(slate) for slate in slates]
        parse, example = partial(_parse, sizes), {"grades": [[3] * size for size in sizes]}
        return Question(self.model_name, self.reply_format, prompt, SCHEMA, 100 + 4 * sum(sizes), parse, example)


def _numbered(slate: list[str]) -> list[str]:
    return [f"{number} {title or '(no title)'}" for number, title in enumerate(slate, 1)]


def _tagged(tag: str, lines: list[str]) -> str:
    return "\n".join([f"<{tag}>", *lines, f"</{tag}>"])


def _parse(sizes: list[int], reply: Any) -> list[list[int]]:
    grades: list[list[int]] = reply["grades"]
    if [len(slate) for slate in grades] != sizes or not all(set(slate) <= set(range(10)) for slate in grades):
        raise ValueError("not one grade from 0 to 9 for each candidate")
    return grades

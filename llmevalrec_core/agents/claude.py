"""Claude as the reader. It grades each candidate from 0 to 9, which gives the paper's ranking and clicks at once."""

from dataclasses import dataclass
from functools import cache, partial
from string import ascii_lowercase
from typing import Any

import polars as pl

from llmevalrec_core.agents import ClickAgent
from llmevalrec_core.arrays import flat
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import DAY
from llmevalrec_core.llm.questions import Model, Question, object_of
from llmevalrec_core.prompts import as_data, headlines

TITLES = 25
GROUP = 5
"""A model loses its place in a long bare list. The schema makes it name each group, so it only counts to five."""
LABELS = [f"{letter}{number + 1}" for letter in ascii_lowercase[:20] for number in range(GROUP)]
"""One for each headline that a call can hold."""


@dataclass(frozen=True)
class ClaudeAgent:
    model: Model
    model_name: str
    template: str
    """The part of the prompt that may be rewritten, with `{profile}`, `{history}` and `{slates}`."""
    reply_format: str
    base: ClickAgent
    """Supplies the signals that Claude's grade is blended with."""

    def signals(self, slates: Slates) -> pl.DataFrame:
        """Adds Claude's `grade`, and the candidate's `place` in the prompt from 0 (first) to 1 (last)."""
        candidates = _candidates(slates)
        calls = _calls(candidates.filter("profiled"))
        articles, readers = slates.catalogue.articles, slates.log[calls["visit"]]
        read, shown = headlines(articles, readers["history"].list.tail(TITLES)), headlines(articles, calls["article"])
        profiles = readers.select("engagement", "topics", "entities").iter_rows(named=True)
        answers = self.model.ask([self._question(*call) for call in zip(profiles, read, shown, strict=True)])
        graded = calls.with_columns(grade=pl.Series(answers, dtype=pl.List(pl.Float32))).drop_nulls("grade")
        graded = graded.explode("article", "place", "grade")
        signals = candidates.join(graded, on=["visit", "article"], how="left", maintain_order="left")
        return self.base.signals(slates).hstack(signals.select("grade", "place"))

    def _question(self, profile: dict[str, Any], history: list[str], shown: list[str]) -> Question[list[int]]:
        interests = as_data("; ".join([*profile["topics"], *profile["entities"]]) or "not known")
        labelled = [f"{label} {title or '(no title)'}" for label, title in zip(LABELS, shown, strict=False)]
        prompt = self.template.format(
            profile=_tagged("profile", [f"Engagement: {profile['engagement']}", f"Interests: {interests}"]),
            history=_tagged("history", [title for title in history if title]),
            slates=_tagged("slate", labelled),
        )
        schema, example = _reply_form(len(shown))
        parse = partial(_parse, example["grades"])
        return Question(self.model_name, self.reply_format, prompt, schema, 60 + 6 * len(shown), parse, example)


def _candidates(slates: Slates) -> pl.DataFrame:
    """A `visit` is a reader's day, named by the row of its first impression, whose history is no slate's future."""
    profiled = pl.col("topics").is_not_null()
    visits = slates.log.with_row_index().select(
        visit=pl.col("index").sort_by("time").first().over("user_id", DAY, profiled), profiled=profiled
    )
    # The shuffle ignores the run's seed, so that another seed pays for nothing again.
    return visits[slates.groups.owner].with_columns(
        article=flat(slates.log["candidates"]), draw=slates.uniform("shuffle", 0)
    )


def _calls(candidates: pl.DataFrame) -> pl.DataFrame:
    """Each article of a visit once, shuffled, in as few calls of even size as hold them."""
    pool = candidates.unique(["visit", "article"], keep="first").sort("visit", "draw")
    number, size = pl.int_range(pl.len()), pl.len()
    part = (number * (size / len(LABELS)).ceil() // size).over("visit").alias("part")
    place = (number / (size - 1).clip(1)).cast(pl.Float32).over("visit", "part").alias("place")
    pool = pool.with_columns(part).with_columns(place)
    return pool.group_by("visit", "part", maintain_order=True).agg("article", "place")


def _tagged(tag: str, lines: list[str]) -> str:
    return "\n".join([f"<{tag}>", *lines, f"</{tag}>"])


@cache
def _reply_form(size: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """The schema of a reply about so many headlines, and an example."""
    groups = {LABELS[first][0]: [3] * min(GROUP, size - first) for first in range(0, size, GROUP)}
    grades = {"type": "array", "items": {"type": "integer"}}
    return object_of(grades=object_of(**dict.fromkeys(groups, grades))), {"grades": groups}


def _parse(expected: dict[str, list[int]], reply: Any) -> list[int]:
    groups = reply["grades"]
    if len(groups) != len(expected) or any(len(groups[letter]) != len(expected[letter]) for letter in expected):
        raise ValueError("it misses or invents a candidate")
    grades = [grade for letter in expected for grade in groups[letter]]
    if not all(type(grade) is int and 0 <= grade <= 9 for grade in grades):
        raise ValueError("a grade is not a whole number from 0 to 9")
    return grades

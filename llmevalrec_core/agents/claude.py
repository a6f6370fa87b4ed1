"""Claude as the reader. It grades each candidate from 0 to 9, which gives the paper's ranking and clicks at once."""

from dataclasses import dataclass
from functools import partial
from itertools import batched
from string import ascii_lowercase
from typing import Any

import polars as pl

from llmevalrec_core.agents import ClickAgent
from llmevalrec_core.arrays import flat
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.llm.questions import Model, Question, object_of
from llmevalrec_core.prompts import as_data, headlines

TITLES = 25
GROUP = 5
"""A model loses its place in a long bare list. With a list for each lettered group, it only counts to five."""
LABELS = [f"{letter}{number + 1}" for letter in ascii_lowercase[:20] for number in range(GROUP)]
"""One for each headline that a call can hold."""
SCHEMA = object_of(grades={"type": "array", "items": {"type": "array", "items": {"type": "integer"}}})
"""One for slates of all sizes, as the API compiles each new schema on first use."""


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
        """Adds Claude's `grade`, and the candidate's `place` in the prompt from 0 (first) to 1 (last).

        Each impression has a call of its own: a reader's later slates could give away what they clicked.
        """
        # The shuffle ignores the run's seed, so that another seed pays for nothing again.
        candidates = pl.DataFrame(
            {
                "row": slates.groups.owner,
                "article": flat(slates.log["candidates"]),
                "draw": slates.uniform("shuffle", 0),
            }
        )
        calls = _calls(candidates.filter(slates.groups.spread(slates.log["topics"].is_not_null().to_numpy())))
        articles, readers = slates.catalogue.articles, slates.log[calls["row"]]
        read, shown = headlines(articles, readers["history"].list.tail(TITLES)), headlines(articles, calls["article"])
        profiles = readers.select("engagement", "topics", "entities").iter_rows(named=True)
        answers = self.model.ask([self._question(*call) for call in zip(profiles, read, shown, strict=True)])
        graded = calls.with_columns(grade=pl.Series(answers, dtype=pl.List(pl.Float32))).drop_nulls("grade")
        graded = graded.explode("article", "place", "grade")
        signals = candidates.join(graded, on=["row", "article"], how="left", maintain_order="left")
        return self.base.signals(slates).hstack(signals.select("grade", "place"))

    def _question(self, profile: dict[str, Any], history: list[str], shown: list[str]) -> Question[list[int]]:
        interests = as_data("; ".join([*profile["topics"], *profile["entities"]]) or "not known")
        labelled = [f"{label} {title or '(no title)'}" for label, title in zip(LABELS, shown, strict=False)]
        prompt = self.template.format(
            profile=_tagged("profile", [f"Engagement: {profile['engagement']}", f"Interests: {interests}"]),
            history=_tagged("history", [title for title in history if title]),
            slates=_tagged("slate", labelled),
        )
        sizes = [len(group) for group in batched(shown, GROUP, strict=False)]
        parse, example = partial(_parse, sizes), {"grades": [[3] * size for size in sizes]}
        return Question(self.model_name, self.reply_format, prompt, SCHEMA, 60 + 6 * len(shown), parse, example)


def _calls(candidates: pl.DataFrame) -> pl.DataFrame:
    """Each article of an impression once, shuffled, in as few calls of even size as hold them."""
    pool = candidates.unique(["row", "article"], keep="first").sort("row", "draw")
    number, size = pl.int_range(pl.len()), pl.len()
    part = (number * (size / len(LABELS)).ceil() // size).over("row").alias("part")
    place = (number / (size - 1).clip(1)).cast(pl.Float32).over("row", "part").alias("place")
    pool = pool.with_columns(part).with_columns(place)
    return pool.group_by("row", "part", maintain_order=True).agg("article", "place")


def _tagged(tag: str, lines: list[str]) -> str:
    return "\n".join([f"<{tag}>", *lines, f"</{tag}>"])


def _parse(sizes: list[int], reply: Any) -> list[int]:
    if [len(group) for group in reply["grades"]] != sizes:
        raise ValueError("it misses or invents a candidate")
    grades = [grade for group in reply["grades"] for grade in group]
    if not all(type(grade) is int and 0 <= grade <= 9 for grade in grades):
        raise ValueError("a grade is not a whole number from 0 to 9")
    return grades

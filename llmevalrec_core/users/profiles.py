"""A profile is a reader's interests, history and engagement, as they stand before an impression."""

from dataclasses import dataclass
from typing import Any, Protocol

import polars as pl

from llmevalrec_core.arrays import Groups, flat
from llmevalrec_core.data.slates import RECENT, Slates
from llmevalrec_core.data.tables import IDS
from llmevalrec_core.llm.questions import Model, Question, object_of
from llmevalrec_core.prompts import headlines
from llmevalrec_core.randomness import keys
from llmevalrec_core.text.annotate import TOPICS

NEUTRAL_FROM, ACTIVE_FROM = 10, 40
"""Earlier clicks."""
MAX_TOPICS = 4
MAX_ENTITIES = 6

ENGAGEMENT = (
    pl.when(pl.col("history_length") < NEUTRAL_FROM)
    .then(pl.lit("inactive"))
    .when(pl.col("history_length") < ACTIVE_FROM)
    .then(pl.lit("neutral"))
    .otherwise(pl.lit("active"))
    .alias("engagement")
)


class Profiler(Protocol):
    def interests(self, slates: Slates) -> pl.DataFrame:
        """`topics` (IPTC) and `entities` for each impression, strongest first; null where they failed."""


def profiled(slates: Slates, profiler: Profiler) -> pl.DataFrame:
    """The log with each impression's profile: `topics`, `entities` and `engagement` join its `history`."""
    return slates.log.with_columns(*profiler.interests(slates), ENGAGEMENT)


@dataclass(frozen=True)
class EmbeddedProfiler:
    """Takes the topics and names that come up most in the recent history."""

    def interests(self, slates: Slates) -> pl.DataFrame:
        # A logged history often stands for many impressions.
        histories = slates.log.select(pl.col("history").list.tail(RECENT))
        distinct = histories.unique(maintain_order=True).with_row_index("reader")
        read = distinct.explode("history").join(
            slates.catalogue.articles.select("topic", "entities", history="article_id"), on="history"
        )
        topics = _commonest(read.select("reader", topics="topic"), MAX_TOPICS)
        entities = _commonest(read.select("reader", "entities").explode("entities"), MAX_ENTITIES)
        interests = distinct.join(topics, on="reader", how="left").join(entities, on="reader", how="left")
        joined = histories.join(interests, on="history", how="left", maintain_order="left")
        return joined.select(pl.col("topics", "entities").fill_null([]))


def _commonest(mentions: pl.DataFrame, count: int) -> pl.DataFrame:
    name = mentions.columns[1]
    tally = mentions.filter(pl.col(name) != "").group_by("reader", name).len()
    return tally.sort("len", name, descending=[True, False]).group_by("reader").agg(pl.col(name).head(count))


TITLES = 30
LAG = 20
"""A profile may be this many clicks behind. The agent sees those clicks in the history."""
SCHEMA = object_of(
    topics={"type": "array", "items": {"type": "string", "enum": list(TOPICS)}},
    entities={"type": "array", "items": {"type": "string"}},
)
EXAMPLE = {"topics": list(TOPICS)[:3], "entities": ["Two Words"] * 4}
NO_INTERESTS: dict[str, list[str]] = {"topics": [], "entities": []}


@dataclass(frozen=True)
class ClaudeProfiler:
    model: Model
    model_name: str
    prompt: str

    def interests(self, slates: Slates) -> pl.DataFrame:
        lines = headlines(slates.catalogue.articles, as_of_checkpoint(slates.log["history"]))
        histories = ["\n".join(filter(None, history)) for history in lines]
        distinct = [history for history in dict.fromkeys(histories) if history]
        replies = self.model.ask([self._question(history) for history in distinct])
        found = dict(zip(distinct, replies, strict=True)) | {"": NO_INTERESTS}
        failed = dict.fromkeys(NO_INTERESTS)
        return pl.DataFrame([found[history] or failed for history in histories], dict.fromkeys(NO_INTERESTS, IDS))

    def _question(self, history: str) -> Question[dict[str, list[str]]]:
        return Question(self.model_name, self.prompt, f"<history>\n{history}\n</history>", SCHEMA, 300, _parse, EXAMPLE)


def as_of_checkpoint(histories: pl.Series) -> pl.Series:
    """The `TITLES` clicks up to each history's checkpoint, so that its request stays the same until it has moved.

    The checkpoint is the click with the lowest hash among the latest: the newer half, and `LAG` at most. It moves
    about every ten clicks. Unlike a count of clicks, this needs no state, and holds where a log keeps only the last 50.
    """
    history = pl.col("history")
    window = (history.list.len() // 2).clip(1, LAG)
    latest = pl.DataFrame({"history": histories}).with_columns(latest=history.list.tail(window))
    hashes = Groups.of(latest["latest"]).nest(keys(flat(latest["latest"])))
    end = history.list.len() - pl.col("latest").list.len() + pl.lit(hashes).list.arg_min().fill_null(0) + 1
    return latest.select(history.list.head(end).list.tail(TITLES)).to_series()


def _parse(reply: Any) -> dict[str, list[str]]:
    topics, entities = reply["topics"], reply["entities"]
    if not (isinstance(topics, list) and isinstance(entities, list)):
        raise TypeError
    if not set(topics) <= set(TOPICS) or not all(isinstance(entity, str) for entity in entities):
        raise ValueError("not IPTC topics and names")
    return {"topics": topics[:MAX_TOPICS], "entities": entities[:MAX_ENTITIES]}

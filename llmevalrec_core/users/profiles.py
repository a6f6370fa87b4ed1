"""A profile is a reader's interests, history and engagement, as they stand before an impression."""

from dataclasses import dataclass
from typing import Protocol

import polars as pl

from llmevalrec_core.data.slates import RECENT, Slates

ENGAGEMENTS = ["inactive", "neutral", "active"]
MAX_TOPICS = 4
MAX_ENTITIES = 6

ENGAGEMENT = (
    pl.when(pl.col("history_length") < 10)
    .then(pl.lit("inactive"))
    .when(pl.col("history_length") < 40)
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

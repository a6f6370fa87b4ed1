"""Readers with no real history remember their simulated clicks."""

import polars as pl

from llmevalrec_core.data.histories import histories_from
from llmevalrec_core.data.tables import HISTORY, clicks_of


def simulated_clicks(*logs: pl.DataFrame) -> pl.DataFrame:
    """The clicks on the impressions marked `remembers`."""
    return pl.concat(clicks_of(log.filter("remembers")) for log in logs)


def remembering(slates: pl.DataFrame, memory: pl.DataFrame) -> pl.DataFrame:
    """Adds earlier simulated clicks to the histories of the impressions marked `remembers`."""
    recalled = histories_from(memory, slates).select(pl.all().name.prefix("recalled_"))
    history = pl.concat_list("history", "recalled_history").list.tail(HISTORY)
    length = pl.col("history_length") + pl.col("recalled_history_length")
    return (
        slates.hstack(recalled)
        .with_columns(
            history=pl.when("remembers").then(history).otherwise("history"),
            history_length=pl.when("remembers").then(length).otherwise("history_length"),
        )
        .drop(recalled.columns)
    )

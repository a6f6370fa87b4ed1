"""Readers with no real history remember their simulated clicks."""

import polars as pl

from llmevalrec_core.data.histories import histories_from
from llmevalrec_core.data.tables import HISTORY, clicks_of
from llmevalrec_core.store.results import Ref


def memory_after(simulated: pl.DataFrame, before: Ref | None) -> pl.DataFrame:
    """The `memory` table of `before`, and then the clicks on the impressions marked `remembers`."""
    return pl.concat([*([before.table("memory")] if before else []), clicks_of(simulated.filter("remembers"))])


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

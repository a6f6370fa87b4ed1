"""Histories built from timed clicks."""

import polars as pl

from llmevalrec_core.arrays import Groups
from llmevalrec_core.data.tables import HISTORY


def histories_from(clicks: pl.DataFrame, log: pl.DataFrame) -> pl.DataFrame:
    """`history` and `history_length` for each impression of `log`, from clicks strictly before it."""
    clicks = clicks.sort("user_id", "time", maintain_order=True).with_row_index("last")
    clicks = clicks.with_columns(history_length=pl.int_range(1, pl.len() + 1, dtype=pl.UInt32).over("user_id"))
    found = (
        log.select("user_id", "time")
        .with_row_index()
        .sort("time")
        .join_asof(clicks, on="time", by="user_id", allow_exact_matches=False, check_sortedness=False)
        .sort("index")
        .with_columns(pl.col("last", "history_length").fill_null(0))
    )
    kept = Groups(found["history_length"].clip(upper_bound=HISTORY).cast(pl.Int64).to_numpy())
    rows = kept.spread(found["last"].to_numpy() + 1 - kept.sizes) + kept.place
    return found.select(kept.nest(clicks["article_id"].gather(rows)).alias("history"), "history_length")


def with_histories(log: pl.DataFrame, clicks: pl.DataFrame) -> pl.DataFrame:
    """Fills in the histories that `log` lacks."""
    if not log["history"].has_nulls():
        return log
    built = histories_from(clicks, log)
    return log.with_columns(pl.col(column.name).fill_null(column) for column in built)

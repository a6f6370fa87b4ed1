"""The two tables that every file is read into.

Articles: `article_id`, `title`, `abstract`, `category`, `subcategory`, `entities`, `published`.

A log has a row per impression, in time order:

    impression_id, user_id, time
    history           the user's last clicks before it, oldest first; null where none is logged
    history_length    how many clicks there were before the history was cut
    candidates        the slate
    clicked           a flag per candidate; null without labels
    positions         where each candidate was displayed, from 1; null where not logged
"""

import polars as pl

MAX_CANDIDATES = 1000
MAX_TITLE = 2000
HISTORY = 200
"""How many of a user's last clicks are kept."""

IDS = pl.List(pl.String)
LOG_COLUMNS = [
    *("impression_id", "user_id", "time"),
    *("history", "history_length"),
    *("candidates", "clicked", "positions"),
]
LOG_ORDER = ["time", "user_id", "impression_id"]
IMPRESSION = ["impression_id", "user_id", "time"]
"""What tells impressions apart across files, whose ids may restart."""

DAY = pl.col("time").dt.date().alias("day")
NO_LABELS = pl.lit(None, pl.List(pl.Boolean)).alias("clicked")
NO_POSITIONS = pl.lit(None, pl.List(pl.Int32)).alias("positions")


def empty_log(timezone: str) -> pl.DataFrame:
    types: list[pl.DataType | type[pl.DataType]] = [
        pl.String,
        pl.String,
        pl.Datetime("us", timezone),
        IDS,
        pl.UInt32,
        IDS,
    ]
    return pl.DataFrame(schema=dict(zip(LOG_COLUMNS, types, strict=False))).with_columns(NO_LABELS, NO_POSITIONS)


def history_columns(clicks: pl.Expr) -> list[pl.Expr]:
    return [clicks.list.tail(HISTORY).alias("history"), clicks.list.len().alias("history_length")]


def clicks_of(log: pl.DataFrame) -> pl.DataFrame:
    """A row per click: `user_id`, `time`, `article_id`."""
    shown = log.lazy().select("user_id", "time", "clicked", article_id="candidates").drop_nulls("clicked")
    return shown.explode("article_id", "clicked").filter("clicked").drop("clicked").collect()


def article_ids(*logs: pl.DataFrame) -> pl.Series:
    """Every article that the logs show or remember, sorted."""
    used = [
        log.lazy().select(pl.col(name).explode().unique().alias("article_id"))
        for log in logs
        for name in ("candidates", "history")
        if name in log
    ]
    return pl.concat(used).drop_nulls().unique().sort("article_id").collect().to_series()

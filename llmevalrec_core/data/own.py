"""A team's own log: a row per shown item, or a row per impression."""

import polars as pl

from llmevalrec_core.data.files import File
from llmevalrec_core.data.rows import ORIGIN, reject, require
from llmevalrec_core.data.tables import IDS, NO_LABELS, NO_POSITIONS, history_columns
from llmevalrec_core.data.times import times
from llmevalrec_core.data.values import flags, id_lists, ids, numbers
from llmevalrec_core.settings.inputs import Layout

COLUMNS = [
    *("impression_id", "user_id", "time", "history"),
    *("article_id", "clicked", "position"),
    *("candidates", "clicks", "positions"),
]


def read_items(file: File, rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Types the rows of a file with one per shown item. An impression may span several files."""
    require(file, rows, "impression_id", "user_id", "time", "article_id")
    if "history" in rows:
        # It stands on every row of its impression, and splitting it is most of the work.
        given = pl.col("impression_id", "history")
        rows = rows.with_columns(pl.when(pl.any_horizontal(given.ne_missing(given.shift()))).then("history"))
    return rows.select(
        *_common(rows, layout),
        ids(rows, "article_id"),
        flags(rows, "clicked") if "clicked" in rows else pl.lit(None, pl.Boolean).alias("clicked"),
        numbers(rows, "position") if "position" in rows else pl.lit(None, pl.Float64).alias("position"),
    )


def gather_items(items: pl.DataFrame) -> pl.DataFrame:
    """From a row per shown item to a row per impression."""
    first = pl.col("user_id", "time").first().over("impression_id").name.prefix("first_")
    items = items.with_columns(first)
    apart = (pl.col("time") - pl.col("first_time")).abs() > pl.duration(hours=1)
    cause = "impression id {impression_id} is repeated, for another user or time"
    reject(items, (pl.col("user_id") != pl.col("first_user_id")) | apart, cause)
    again = ~pl.struct("impression_id", "article_id").is_first_distinct()
    reject(items, again, "impression {impression_id} shows article {article_id} twice")
    if items["clicked"].count():
        reject(items, pl.col("clicked").is_null(), "clicked is empty. Write 0 where there was no click")
    position = pl.col("position")
    reject(items, (position < 0) | (position % 1 != 0), "position {position} is not a whole number from 0 or 1")
    log = items.group_by("impression_id", maintain_order=True).agg(
        pl.col(*ORIGIN, "user_id").first(),
        pl.col("time").min(),
        pl.col("history", "history_length").get(pl.col("history_length").fill_null(0).arg_max()),
        candidates="article_id",
        clicked="clicked",
        positions="position",
    )
    return log.with_columns(_whole_or_null("clicked"), _from_one(_whole_or_null("positions")))


def read_impressions(file: File, rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Types the rows of a file with one per impression, in which `clicks` lists the clicked candidates."""
    require(file, rows, "impression_id", "user_id", "time")
    log = rows.select(*_common(rows, layout), id_lists(rows, "candidates"), NO_LABELS, NO_POSITIONS)
    if "positions" in rows:
        positions = id_lists(rows, "positions").cast(pl.List(pl.Float64), strict=False)
        uneven = positions.list.drop_nulls().list.len() != log["candidates"].list.len()
        reject(log, uneven, "positions does not hold a number for each candidate")
        log = log.with_columns(positions).with_columns(_from_one(pl.col("positions")))
    if "clicks" not in rows:
        return log
    log = log.with_columns(id_lists(rows, "clicks"))
    unshown = pl.col("clicks").list.set_difference("candidates").list.first().alias("unshown")
    reject(log.with_columns(unshown), unshown.is_not_null(), "clicked article {unshown} is not a candidate")
    shown = log.select("candidates", "clicks").with_row_index().explode("candidates", empty_as_null=True)
    clicked = shown.group_by("index", maintain_order=True).agg(clicked=pl.col("candidates").is_in("clicks"))
    return log.drop("clicks").with_columns(clicked["clicked"])


def _common(rows: pl.DataFrame, layout: Layout) -> list[pl.Series | pl.Expr]:
    history = pl.lit(id_lists(rows, "history")) if "history" in rows else pl.lit(None, IDS)
    return [
        *(pl.col(name) for name in ORIGIN),
        ids(rows, "impression_id"),
        ids(rows, "user_id"),
        times(rows, "time", layout),
        *history_columns(history),
    ]


def _whole_or_null(name: str) -> pl.Expr:
    return pl.when(pl.col(name).list.drop_nulls().list.len() == pl.col(name).list.len()).then(name)


def _from_one(positions: pl.Expr) -> pl.Expr:
    """Logs count positions from 0 or from 1."""
    return (positions - positions.list.min() + 1).cast(pl.List(pl.Int32))

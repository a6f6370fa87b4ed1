"""A team's own log: a row per shown item, or a row per impression."""

import polars as pl

from llmevalrec_core.data.files import File
from llmevalrec_core.data.rows import ORIGIN, reject, require
from llmevalrec_core.data.tables import IDS, NO_LABELS, NO_POOL, NO_POSITIONS, history_columns
from llmevalrec_core.data.times import times
from llmevalrec_core.data.values import flags, id_lists, ids, numbers
from llmevalrec_core.settings.inputs import Layout

COLUMNS = [
    *("impression_id", "user_id", "time", "history"),
    *("article_id", "clicked", "position", "shown", "propensity"),
    *("candidates", "clicks", "positions", "pool", "propensities"),
]
UNSHOWN = (
    "An article that was never shown is no non-click: add a column `shown`, and write false there. "
    "One that was shown needs its label, 0 or 1"
)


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
        *(flags(rows, name) if name in rows else pl.lit(None, pl.Boolean).alias(name) for name in ("clicked", "shown")),
        *(
            numbers(rows, name) if name in rows else pl.lit(None, pl.Float64).alias(name)
            for name in ("position", "propensity")
        ),
    )


def gather_items(items: pl.DataFrame) -> pl.DataFrame:
    """From a row per item to a row per impression."""
    first = pl.col("user_id", "time").first().over("impression_id").name.prefix("first_")
    items = items.with_columns(first)
    apart = (pl.col("time") - pl.col("first_time")).abs() > pl.duration(hours=1)
    cause = "impression id {impression_id} is repeated, for another user or time"
    reject(items, (pl.col("user_id") != pl.col("first_user_id")) | apart, cause)
    again = ~pl.struct("impression_id", "article_id").is_first_distinct()
    reject(items, again, "impression {impression_id} shows article {article_id} twice")
    items = items.with_columns(_shown(items))
    lists = {"candidates": "article_id", "clicked": "clicked", "positions": "position", "propensities": "propensity"}
    log = items.group_by("impression_id", maintain_order=True).agg(
        pl.col(*ORIGIN, "user_id").first(),
        pl.col("time").min(),
        pl.col("history", "history_length").get(pl.col("history_length").fill_null(0).arg_max()),
        *(pl.col(item).filter("shown").alias(name) for name, item in lists.items()),
        pool="article_id",
    )
    known = (pl.when(pl.col(name).list.drop_nulls().list.len() > 0).then(name) for name in list(lists)[1:])
    return log.with_columns(*known, pl.when(not items["shown"].all()).then("pool"))


def _shown(items: pl.DataFrame) -> pl.Series:
    """`shown` where it is given. Otherwise a row was not shown if it lacks the position or label that others have."""
    placed, labelled = pl.col("position").is_not_null(), pl.col("clicked").is_not_null()
    unsaid = pl.col("shown").is_null()
    cause = f"it has a click label, but no position as other rows of its impression have. {UNSHOWN}"
    reject(items, unsaid & labelled & ~placed & placed.any().over("impression_id"), cause)
    shown = pl.col("shown").fill_null(placed | labelled | ~(placed | labelled).any().over("impression_id"))
    reject(items, ~shown & pl.col("clicked"), "article {article_id} was clicked, but `shown` is false")
    if items["clicked"].count():
        # Where no row says 0, a blank may as well be a non-click that a join left empty.
        doubtful = unsaid & ~placed.any() & pl.col("clicked").all()
        reject(items, ~labelled & (shown | doubtful), f"clicked is empty. {UNSHOWN}")
    return items.select(shown).to_series()


def read_impressions(file: File, rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Types the rows of a file with one per impression, in which `clicks` lists the clicked candidates."""
    require(file, rows, "impression_id", "user_id", "time")
    log = rows.select(*_common(rows, layout), id_lists(rows, "candidates"), NO_LABELS, NO_POSITIONS, *NO_POOL)
    for name in ("positions", "propensities", "pool"):
        if name in rows:
            given = id_lists(rows, name).cast(IDS if name == "pool" else pl.List(pl.Float64), strict=False)
            log = log.with_columns(pl.when(given.list.len() > 0).then(given).alias(name))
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

"""The two tables that every file is read into.

Articles: `article_id`, `title`, `abstract`, `category`, `subcategory`, `entities`, `published`.

A log has a row per impression, in time order:

    impression_id, user_id, time
    history           the user's last clicks before it, oldest first; null where none is logged
    history_length    how many clicks there were before the history was cut
    candidates        the slate: what was shown
    clicked           a flag per candidate; null without labels
    positions         where each candidate was displayed, from 1; null where not logged
    pool              what could have been shown, the candidates among it; null where unknown
    propensities      the chance that each candidate had of being shown; null where unknown
    shuffled          whether the candidates are known to stand in random order, as in MIND and EB-NeRD
"""

import polars as pl

from llmevalrec_core.arrays import Flags, Groups
from llmevalrec_core.randomness import keys

MAX_CANDIDATES = 1000
MAX_TITLE = 2000
HISTORY = 200
"""How many of a user's last clicks are kept."""

IDS = pl.List(pl.String)
LOG_COLUMNS = [
    *("impression_id", "user_id", "time"),
    *("history", "history_length"),
    *("candidates", "clicked", "positions"),
    *("pool", "propensities", "shuffled"),
]
LOG_ORDER = ["time", "user_id", "impression_id"]
IMPRESSION = ["impression_id", "user_id", "time"]
"""What tells impressions apart across files, whose ids may restart."""

DAY = pl.col("time").dt.date().alias("day")
NO_LABELS = pl.lit(None, pl.List(pl.Boolean)).alias("clicked")
NO_POSITIONS = pl.lit(None, pl.List(pl.Int32)).alias("positions")
NO_POOL = [pl.lit(None, IDS).alias("pool"), pl.lit(None, pl.List(pl.Float64)).alias("propensities")]
HAS_BOTH_LABELS = pl.col("clicked").list.any() & ~pl.col("clicked").list.all()
"""Only a slate with a click and a non-click says anything about order."""
POOL = pl.coalesce("pool", "candidates")
"""The pool or, where it is unknown, the candidates."""


def empty_log(timezone: str) -> pl.DataFrame:
    who = {"impression_id": pl.String(), "user_id": pl.String(), "time": pl.Datetime("us", timezone)}
    return as_log(pl.DataFrame(schema=who | {"history": IDS, "history_length": pl.UInt32(), "candidates": IDS}))


def as_log(rows: pl.DataFrame) -> pl.DataFrame:
    """The columns of a log. Of those after `candidates`, any that the rows lack say that nothing is known."""
    unknown = [NO_LABELS, NO_POSITIONS, *NO_POOL, pl.lit(False).alias("shuffled")]
    return rows.with_columns(own for own in unknown if own.meta.output_name() not in rows).select(LOG_COLUMNS)


def has_pools(log: pl.DataFrame) -> bool:
    return "pool" in log and log["pool"].count() > 0


def among(log: pl.DataFrame, other: pl.DataFrame) -> pl.Series:
    """Which impressions of `log` the other one holds too."""
    held = other.select(*IMPRESSION, held=True).unique()
    return log.select(IMPRESSION).join(held, on=IMPRESSION, how="left", maintain_order="left")["held"].is_not_null()


def has_reused_id(log: pl.DataFrame, other: pl.DataFrame) -> pl.Series:
    """Which impressions of `log` have an id that means another one in `other`. Ids restart between logs, as in MIND's
    train and dev."""
    return log["impression_id"].is_in(other.join(log, on=IMPRESSION, how="anti")["impression_id"].implode())


def as_pools(log: pl.DataFrame) -> pl.DataFrame:
    """The log with each pool in the place of its candidates, for a ranker or an agent to be asked about."""
    return log.with_columns(POOL.alias("candidates"), NO_LABELS, NO_POSITIONS, *NO_POOL)


def with_fewer_pools(log: pl.DataFrame, rows: int) -> pl.DataFrame:
    """Impressions evenly spaced in time keep their pools, with about so many articles in all. The rest lose them."""
    share = rows / max(log["pool"].list.len().sum(), 1)
    turn = pl.col("pool").cum_count()
    is_kept = (turn * share).floor() > ((turn - 1) * share).floor()
    # The slack leaves a log as it is if it has been through here.
    return log if share > 0.9 else log.with_columns(pl.when(is_kept).then("pool"))


def only_shown(log: pl.DataFrame, shown: Flags) -> pl.DataFrame:
    """The log as if only some of its candidates had been shown. The others stay in their pools."""
    slates = Groups.of(log["candidates"])
    kept = Groups(slates.sum(shown).astype(int)).nest(slates.place[shown])
    return log.with_columns(pl.col("candidates", "clicked", "positions", "propensities").list.gather(kept), pool=POOL)


def history_columns(clicks: pl.Expr) -> list[pl.Expr]:
    return [clicks.list.tail(HISTORY).alias("history"), clicks.list.len().alias("history_length")]


def clicks_of(log: pl.DataFrame) -> pl.DataFrame:
    """A row per click: `user_id`, `time`, `article_id`."""
    shown = log.lazy().select("user_id", "time", "clicked", article_id="candidates").drop_nulls("clicked")
    return shown.explode("article_id", "clicked").filter("clicked").drop("clicked").collect()


def article_ids(*logs: pl.DataFrame) -> pl.Series:
    """Every article that the logs show, could have shown or remember, sorted."""
    used = [
        log.lazy().select(pl.col(name).explode().unique().alias("article_id"))
        for log in logs
        for name in ("candidates", "pool", "history")
        if name in log
    ]
    return pl.concat(used).drop_nulls().unique().sort("article_id").collect().to_series()


def mind_ids(ids: pl.Series, letter: str) -> pl.Series:
    """A letter and a number, which NewsRecLib needs. The number is a hash, so no table is needed to match it again."""
    others = ids.unique()
    others = others.filter(~others.str.contains(rf"^{letter}[1-9]\d{{0,17}}$"))
    return ids.replace(others, letter + pl.Series(keys(others) % 10**17 + 1).cast(pl.String))

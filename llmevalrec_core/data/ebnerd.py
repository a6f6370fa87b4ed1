"""EB-NeRD's `behaviors.parquet`, with `history.parquet` beside it (Kruse et al. 2024)."""

import polars as pl

from llmevalrec_core.data.files import beside, find_files
from llmevalrec_core.data.rows import ORIGIN, read_table, require
from llmevalrec_core.data.times import times
from llmevalrec_core.data.values import ids
from llmevalrec_core.settings.inputs import Layout

LOG_NAMES = {"impression_time": "time", "article_ids_inview": "candidates", "article_ids_clicked": "clicks"}
ARTICLE_NAMES = {
    "subtitle": "abstract",
    "category_str": "category",
    "published_time": "published",
    "ner_clusters": "entities",
}
HISTORY_COLUMNS = ["user_id", "impression_time_fixed", "article_id_fixed"]


def history_path(behaviors: str) -> str:
    return beside(behaviors, "history.parquet")


def renamed(rows: pl.DataFrame, names: dict[str, str]) -> pl.DataFrame:
    return rows.with_columns(pl.col(theirs).alias(ours) for theirs, ours in names.items() if theirs in rows)


def read_history(behaviors: str, layout: Layout) -> pl.DataFrame | None:
    """A row per past click (`user_id`, `time`, `article_id`), or None without a history file."""
    parts, lists = [], HISTORY_COLUMNS[1:]
    for file in find_files(history_path(behaviors)):
        rows = read_table(file, HISTORY_COLUMNS, {})
        require(file, rows, *HISTORY_COLUMNS)
        rows = rows.select(*ORIGIN, ids(rows, "user_id"), *lists).explode(lists, keep_nulls=False)
        time = times(rows, "impression_time_fixed", layout).alias("time")
        parts.append(rows.select("user_id", time, article_id=pl.col("article_id_fixed").cast(pl.String)))
    return pl.concat(parts) if parts else None

"""MIND's `news.tsv` and `behaviors.tsv` (Wu et al. 2020): tab-separated, unquoted, with no header."""

import re

import polars as pl

from llmevalrec_core.data.files import File
from llmevalrec_core.data.rows import ORIGIN, line_blocks, opening_lines, read_lines, reject, split_fields
from llmevalrec_core.data.tables import IDS, NO_LABELS, NO_POOL, NO_POSITIONS, history_columns
from llmevalrec_core.data.times import times
from llmevalrec_core.data.values import ids
from llmevalrec_core.settings.inputs import Layout

NEWS = ["article_id", "category", "subcategory", "title", "abstract", "url", "entities", "abstract_entities"]
BEHAVIORS = ["impression_id", "user_id", "time", "history", "impressions"]

_NEWS_ROW = re.compile(r"(?:[^\t]*\t){6}\"?\[[^\t]*\t|\"?N\d+\"?\t(?:[^\t]*\t){2}")
_BEHAVIORS_ROW = re.compile(r"(?:[^\t]*\t){2}[^\t]*\d[^\t]*\t[^\t]*\t[^\t]*\S\s*$")


def read_news(file: File) -> pl.DataFrame | None:
    """The file's rows under our column names, or None if it is not MIND's."""
    skip = _first_row(file, _NEWS_ROW, own_header="article_id")
    if skip is None:
        return None
    lines = read_lines(file, skip)
    reject(lines, pl.col("line").str.count_matches("\t") < 3, "too few fields for a row of news.tsv")
    tabs = pl.col("line").str.strip_chars_end().str.count_matches("\t")
    reject(lines, tabs >= len(NEWS), "too many fields for a row of news.tsv. Is there a tab in the text?")
    labels = pl.col("entities").str.extract_all(r'"Label": "[^"]*').list.eval(pl.element().str.slice(10))
    return split_fields(lines, NEWS).with_columns(labels)


def read_behaviors(file: File, layout: Layout, *, histories: bool) -> pl.DataFrame | None:
    """The file as a log, or None if it is not MIND's."""
    skip = _first_row(file, _BEHAVIORS_ROW, own_header=layout.columns.get("article_id", "article_id"))
    if skip is None:
        return None
    return pl.concat(_as_log(split_fields(lines, BEHAVIORS), layout, histories) for lines in line_blocks(file, skip))


def _as_log(rows: pl.DataFrame, layout: Layout, histories: bool) -> pl.DataFrame:
    rows = rows.with_columns(candidates=_words(pl.col("impressions")), clicked=NO_LABELS)
    shown, item = pl.col("candidates").list, pl.element().str
    reject(rows, shown.len().fill_null(0) == 0, "no candidates; a row of behaviors.tsv has five fields")
    labelled = rows.select(shown.eval(item.ends_with("-0") | item.ends_with("-1"))).to_series()
    if labelled.list.any().any():
        reject(rows, ~labelled.list.all(), "a candidate lacks the -0 or -1 that others have")
        rows = rows.with_columns(candidates=shown.eval(item.head(-2)), clicked=shown.eval(item.ends_with("1")))
    return rows.select(
        *ORIGIN,
        ids(rows, "impression_id"),
        ids(rows, "user_id"),
        times(rows, "time", layout, month_first=True),
        *history_columns(_words(pl.col("history")) if histories else pl.lit(None, IDS)),
        "candidates",
        "clicked",
        NO_POSITIONS,
        *NO_POOL,
        shuffled=True,
    )


def _words(text: pl.Expr) -> pl.Expr:
    return text.str.split(" ").list.filter(pl.element() != "")


def _first_row(file: File, shape: re.Pattern[str], own_header: str) -> int | None:
    """How many lines stand above the data. A team's own tab-separated table is told by its header."""
    lines = opening_lines(file)
    for skip, line in enumerate(lines):
        if own_header.lower().replace(" ", "_") in line.lower().replace(" ", "_").replace('"', "").split():
            break
        if shape.match(line):
            # A damaged first row is no title: it must be complained about.
            return next((row for row in range(skip) if re.match(r"\w*\d\t\S", lines[row])), skip)
    return None

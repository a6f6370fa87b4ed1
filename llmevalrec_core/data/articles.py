"""Reads articles in any of their formats."""

import polars as pl

from llmevalrec_core.data import ebnerd, mind
from llmevalrec_core.data.files import File, read_files
from llmevalrec_core.data.rows import ORIGIN, read_table, reject, require
from llmevalrec_core.data.tables import IDS, MAX_TITLE
from llmevalrec_core.data.times import times
from llmevalrec_core.data.values import as_text, as_value, ids
from llmevalrec_core.errors import InputError
from llmevalrec_core.settings.inputs import Layout

TEXTS = ["title", "abstract", "category", "subcategory"]
COLUMNS = ["article_id", *TEXTS, "entities", "published"]


def read_articles(path: str, layout: Layout) -> pl.DataFrame:
    """The articles at `path`, checked and sorted by id."""
    articles = pl.concat(_read_part(file, layout) for file in read_files(path))
    if articles.is_empty():
        raise InputError(f"{path}: no articles.")
    if (articles["title"] == "").all():
        raise InputError(f"{path}: every title is empty.")
    # Joining MIND's train and dev files repeats rows, which is harmless.
    articles = articles.unique(["article_id", "title"], keep="first", maintain_order=True)
    reject(articles, ~pl.col("article_id").is_first_distinct(), "article {article_id} has a second title")
    reject(articles, pl.col("title").str.len_chars() > MAX_TITLE, f"a title of over {MAX_TITLE:,} characters")
    return (
        articles.select(COLUMNS).with_columns(pl.col("category", "subcategory").str.to_lowercase()).sort("article_id")
    )


def articles_for(ids: pl.Series, articles: pl.DataFrame) -> pl.DataFrame:
    """A row for each id. An unknown article stays in its slates, with no text."""
    rows = ids.to_frame("article_id").join(articles, on="article_id", how="left", maintain_order="left")
    return rows.with_columns(pl.col(TEXTS).fill_null(""), pl.col("entities").fill_null([]))


def _read_part(file: File, layout: Layout) -> pl.DataFrame:
    rows = None if "title" in layout.columns else mind.read_news(file)
    if rows is None:
        rows = read_table(file, COLUMNS, layout.columns)
        names = {theirs: ours for theirs, ours in ebnerd.ARTICLE_NAMES.items() if ours not in layout.columns}
        rows = ebnerd.renamed(rows, names)
        require(file, rows, "article_id", "title")
    if rows.schema.get("entities") == pl.List:
        entities = pl.col("entities").cast(IDS)
    else:
        entities = as_value(rows, "entities").str.extract_all(r"[^;|\s](?:[^;|]*[^;|\s])?")
    return rows.select(
        *ORIGIN,
        ids(rows, "article_id"),
        *(as_text(rows, name).str.replace_all(r"\s+", " ").str.normalize().fill_null("") for name in TEXTS),
        entities.fill_null([]),
        times(rows, "published", layout),
    )

"""Reads articles: a team's own table, MIND's `news.tsv` or EB-NeRD's `articles.parquet`."""

import polars as pl

from llmevalrec_core.data.columns import STRING, Column
from llmevalrec_core.data.reader import Table, read_table
from llmevalrec_core.data.rows import note_rows, reject
from llmevalrec_core.data.tables import IDS, MAX_TITLE
from llmevalrec_core.data.times import times
from llmevalrec_core.errors import InputError
from llmevalrec_core.settings.inputs import Layout

TEXTS = ["title", "abstract", "category", "subcategory"]
MIND_FIELDS = ["article_id", "category", "subcategory", "title", "abstract", "url", "entities", "abstract_entities"]
MIND_ROW = r'(?:[^\t]*\t){6}"?\[[^\t]*\t|"?N\d+"?\t(?:[^\t]*\t){2}'


def _entities(column: Column) -> pl.Series:
    """MIND gives each as a JSON object, with its name under `Label`."""
    if column.values.dtype == pl.String and column.values.str.contains(r'^\s*\[\s*\{\s*"').any():
        labels = column.values.str.extract_all(rf'"Label": ?(?:{STRING})')
        unnamed = column.values.str.contains("{", literal=True) & (labels.list.len() == 0)
        column.reject(unnamed, "holds objects with no `Label`. Export a list of names")
        column = column.holding(labels.list.eval(pl.element().str.slice(8).str.json_decode(pl.String)))
    return column.phrases()


ARTICLES = Table(
    {"article_id": Column.ids, "title": Column.prose},
    {**dict.fromkeys(TEXTS, Column.prose), "entities": _entities, "published": times},
    aliases={
        "article_id": ["article_id", "news_id", "nid", "id"],
        "abstract": ["abstract", "subtitle"],
        "category": ["category_str", "category"],
        "entities": ["entities", "title_entities", "ner_clusters"],
        "published": ["published", "published_time"],
    },
    unheaded={MIND_ROW: MIND_FIELDS},
)


def read_articles(path: str, layout: Layout) -> pl.DataFrame:
    """The articles at `path`, checked and sorted by id."""
    kinds = {**dict.fromkeys(TEXTS, pl.String()), "entities": IDS, "published": pl.Datetime("us", layout.timezone)}
    rows = _filled(pl.concat([pl.DataFrame(schema=kinds), read_table(path, layout, ARTICLES)], how="diagonal_relaxed"))
    if rows.is_empty():
        raise InputError(f"{path}: no articles.")
    if (rows["title"] == "").all():
        raise InputError(f"{path}: every title is empty.")
    # Joining MIND's train and dev files repeats rows, which is harmless.
    first = pl.struct("article_id", "title").is_first_distinct()
    note_rows(rows, ~first, "article {article_id} is repeated, and its first row is kept")
    rows = rows.filter(first)
    reject(rows, ~pl.col("article_id").is_first_distinct(), "article {article_id} has a second title. Keep one")
    reject(rows, pl.col("title").str.len_chars() > MAX_TITLE, f"a title of over {MAX_TITLE:,} characters")
    articles = rows.select("article_id", *kinds).sort("article_id")
    return articles.with_columns(pl.col("category", "subcategory").str.to_lowercase())


def articles_for(ids: pl.Series, articles: pl.DataFrame) -> pl.DataFrame:
    """A row for each id. An unknown article stays in its slates, with no text."""
    return _filled(ids.to_frame("article_id").join(articles, on="article_id", how="left", maintain_order="left"))


def _filled(articles: pl.DataFrame) -> pl.DataFrame:
    return articles.with_columns(pl.col(TEXTS).fill_null(""), pl.col("entities").fill_null([]))

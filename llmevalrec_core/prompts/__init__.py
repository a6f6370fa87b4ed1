"""Prompts are the text files here. Users' text goes into them as delimited data."""

from collections.abc import Iterable
from importlib.resources import files

import polars as pl

from llmevalrec_core.arrays import Groups, flat


def load_prompt(name: str) -> str:
    return files(__name__).joinpath(f"{name}.txt").read_text(encoding="utf-8").strip()


def as_data(text: str) -> str:
    """One line that can neither open nor close a tag."""
    return " ".join(text.replace("<", "\u2039").replace(">", "\u203a").split())


def tagged(tag: str, text: str) -> str:
    return f"<{tag}>{as_data(text)}</{tag}>"


def block(tag: str, lines: Iterable[str]) -> str:
    return "\n".join([f"<{tag}>", *lines, f"</{tag}>"])


def headlines(articles: pl.DataFrame, id_lists: pl.Series) -> list[list[str]]:
    """`[category] title` for each id; empty for an article with no title."""
    ids = flat(id_lists)
    used = articles.filter(pl.col("article_id").is_in(ids.implode())).select("article_id", "category", "title")
    lines = {
        article: as_data(f"[{category}] {title}" if category and title else title)
        for article, category, title in used.iter_rows()
    }
    nested: list[list[str]] = Groups.of(id_lists).nest(ids.replace_strict(lines, return_dtype=pl.String)).to_list()
    return nested

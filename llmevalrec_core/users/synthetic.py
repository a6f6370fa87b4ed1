"""Readers for a product that has no log."""

import numpy as np
import polars as pl

from llmevalrec_core.chance import generator
from llmevalrec_core.data.tables import IDS, history_columns


def readers_from_catalogue(articles: pl.DataFrame, count: int, seed: int) -> pl.DataFrame:
    """Readers who have each read in up to three categories, large categories being likelier."""
    sections = articles.group_by("category").agg("article_id").sort("category")["article_id"].to_list()
    sizes = np.array([len(section) for section in sections])
    histories = []
    for number in range(count):
        rng = generator("reader", seed, number)
        favourites = rng.choice(len(sizes), size=3, p=sizes / sizes.sum())
        visits = rng.choice(favourites, size=int(np.clip(rng.lognormal(2.7, 0.8), 3, 100)), p=[0.6, 0.3, 0.1])
        histories.append(
            [sections[visit][place] for visit, place in zip(visits, rng.integers(sizes[visits]), strict=True)]
        )
    user_ids = pl.Series("user_id", [f"synthetic{number + 1}" for number in range(count)], pl.String)
    return pl.select(user_ids, *history_columns(pl.lit(pl.Series(histories, dtype=IDS))))

"""Adds to articles what is read off their headlines."""

import numpy as np
import polars as pl

from llmevalrec_core.store import Store
from llmevalrec_core.text.embeddings import embed
from llmevalrec_core.text.topics import DESCRIPTIONS, nearest_topics
from llmevalrec_core.text.words import names


def annotate(articles: pl.DataFrame, embedder: str, store: Store) -> pl.DataFrame:
    """Adds `vector` and `topic`, and `entities` where the publisher gave none."""
    texts = pl.concat([articles["title"], articles["category"], DESCRIPTIONS])
    vectors, sections, descriptions = np.split(embed(texts, embedder, store), [articles.height, 2 * articles.height])
    entities = pl.col("entities")
    return articles.with_columns(
        pl.Series("vector", vectors).cast(pl.Array(pl.Float16, vectors.shape[1])),
        nearest_topics(vectors + sections / 4, descriptions),
        entities=pl.when(entities.list.len() > 0).then(entities).otherwise(names(pl.col("title"))),
    )

"""Adds to articles what is read off their headlines."""

from threading import Event

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats
from llmevalrec_core.store import Store
from llmevalrec_core.text.embeddings import embed
from llmevalrec_core.text.topics import DESCRIPTIONS, nearest_topics
from llmevalrec_core.text.words import names


def annotate(articles: pl.DataFrame, embedder: str, store: Store, stop: Event | None = None) -> pl.DataFrame:
    """Adds `vector` and `topic`, and `entities` where the publisher gave none."""
    texts = pl.concat([articles["title"], articles["category"], DESCRIPTIONS])
    embedded = embed(texts, embedder, store, stop)
    vectors, sections, descriptions = np.split(embedded, [articles.height, 2 * articles.height])
    entities = pl.col("entities")
    return articles.with_columns(
        pl.Series("vector", _distinctive(vectors, descriptions)).cast(pl.Array(pl.Float16, vectors.shape[1])),
        nearest_topics(vectors + sections / 4, descriptions),
        entities=pl.when(entities.list.len() > 0).then(entities).otherwise(names(pl.col("title"))),
    )


def _distinctive(vectors: Floats, descriptions: Floats) -> Floats:
    """Takes out what all news has in common, or a bland headline would be near to every history.

    The topics stand for all news. The catalogue's own mean would let later articles move earlier features.
    """
    centred = vectors - descriptions.mean(axis=0) / 2
    has_text = vectors.any(axis=1, keepdims=True)
    unit: Floats = centred / np.linalg.norm(centred, axis=1, keepdims=True) * has_text
    return unit

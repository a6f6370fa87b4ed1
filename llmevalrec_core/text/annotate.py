"""Adds to articles what is read off their headlines: a vector, one of the 17 top-level IPTC Media Topics, and names."""

from threading import Event

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats
from llmevalrec_core.store import Store
from llmevalrec_core.text.embeddings import embed
from llmevalrec_core.text.words import names

TOPICS = {
    "arts, culture, entertainment and media": "film, TV show, music, actor, singer, celebrity, books",
    "conflict, war and peace": "war, troops, military attack, terrorism, protest, ceasefire",
    "crime, law and justice": "police arrest, murder, shooting, court trial, charged, prison",
    "disaster, accident and emergency incident": "crash, fire, explosion, injured, rescue, earthquake",
    "economy, business and finance": "company, stocks, market, prices, money, bank, housing, cars for sale",
    "education": "school, students, teachers, university, exams",
    "environment": "climate change, pollution, wildlife, nature, conservation",
    "health": "doctor, disease, hospital, diet, weight loss, medicine",
    "human interest": "heartwarming story, royal family, wedding, pets, viral moment",
    "labour": "workers, jobs, union, strike, wages, retirement",
    "lifestyle and leisure": "recipes, restaurants, travel, fashion, home, holidays, games",
    "politics": "president, election, parliament, government, minister, vote",
    "religion": "church, faith, pope, mosque, prayer",
    "science and technology": "scientists, study, space, software, phones, artificial intelligence",
    "society": "immigration, homelessness, discrimination, families, community, welfare",
    "sport": "football, match, team wins, coach, league, player, championship",
    "weather": "forecast, snow, rain, storm, cold, heat wave",
}
DESCRIPTIONS = pl.Series([f"{topic}: {words}" for topic, words in TOPICS.items()])


def nearest_topics(vectors: Floats, descriptions: Floats) -> pl.Series:
    """The topic of each article, given the embeddings of `DESCRIPTIONS`; empty for one with no text."""
    topics = pl.Series("topic", list(TOPICS)).gather((vectors @ descriptions.T).argmax(axis=1))
    return topics.set(pl.Series(abs(vectors).sum(axis=1) == 0), "")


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

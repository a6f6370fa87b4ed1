"""A small log in which each reader's history is about one subject, and a rule decides which subject they click."""

from functools import cache

import numpy as np
import polars as pl

from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.sample import Site
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import history_columns

SUBJECTS, ARTICLES, IMPRESSIONS, WIDTH = 4, 400, 800, 64
WORDS = [[f"{stem}{letter}" for letter in "abcdef"] for stem in ("goal", "vote", "soup", "rain")]
TASTES = {
    "more of the same": lambda subject: subject,
    "one subject for all": lambda subject: np.zeros_like(subject),
    "the next subject": lambda subject: (subject + 1) % SUBJECTS,
}


@cache
def planted(taste):
    """A slate has an article of each subject. The log's second half has new readers and new articles."""
    rng = np.random.default_rng(0)
    sample = Site(users=10, days=2, impressions_per_day=IMPRESSIONS // 2, articles_per_day=ARTICLES).log()
    ids = sample.site.articles["article_id"].to_numpy()

    def about(subjects):
        half = (np.arange(IMPRESSIONS) >= IMPRESSIONS // 2)[:, None] * ARTICLES // 2
        rows = half + rng.integers(ARTICLES // 2 // SUBJECTS, size=subjects.shape) * SUBJECTS + subjects
        return pl.Series(ids[rows].tolist())

    readers = rng.integers(SUBJECTS, size=(IMPRESSIONS, 1))
    shown = rng.permuted(np.tile(np.arange(SUBJECTS), (IMPRESSIONS, 1)), axis=1)
    log = sample.log.with_columns(
        *history_columns(pl.lit(about(readers.repeat(4, axis=1)))),
        user_id="U" + pl.col("impression_id"),
        candidates=about(shown),
        clicked=pl.Series((shown == TASTES[taste](readers)).tolist()),
    )
    return Slates(log, _catalogue(sample.site.articles.head(ARTICLES), rng))


def halves(slates):
    return (Slates(part, slates.catalogue) for part in slates.log.iter_slices(len(slates) // 2))


def hit_rate(ranker, slates):
    """How often the top candidate is the clicked one. Chance is a quarter."""
    top = ranker.score(slates).reshape(len(slates), -1).argmax(axis=1)
    return np.mean(top == slates.log["clicked"].list.arg_max().to_numpy())


def _catalogue(articles, rng):
    subjects = np.arange(ARTICLES) % SUBJECTS
    vectors = rng.normal(size=(SUBJECTS, WIDTH))[subjects] + rng.normal(size=(ARTICLES, WIDTH))
    titles = [" ".join(["The", *rng.choice(WORDS[subject], rng.integers(2, 5))]) for subject in subjects]
    return Catalogue(
        articles.with_columns(
            title=pl.Series(titles),
            vector=pl.Series(vectors / np.linalg.norm(vectors, axis=1, keepdims=True)),
            **dict.fromkeys(["abstract", "category", "subcategory", "topic"], pl.lit("")),
        )
    )

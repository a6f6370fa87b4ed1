"""A test that any ranker should pass. Call `check_contract` from your own test suite."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats
from llmevalrec_core.data.article_stats import ArticleStats, ClickCounts
from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.sample import Site
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.errors import RankerError
from llmevalrec_core.randomness import generator
from llmevalrec_core.rankers.builtin import RankerFactory
from llmevalrec_core.rankers.scoring import check_server, open_object, open_ranker
from llmevalrec_core.rankers.training import RankerInput
from llmevalrec_core.settings.base import StoreSettings
from llmevalrec_core.settings.rankers import RankerSpec

ASKED = 60
WIDTH = 384
CANDIDATES = pl.col("candidates")
UNUSUAL = {
    "readers with no history": {"history": pl.col("history").list.head(0), "history_length": pl.lit(0, pl.UInt32)},
    "readers it has never met": {"user_id": "new-" + pl.col("user_id")},
    "slates of one candidate": {"candidates": CANDIDATES.list.head(1)},
}

type Ask = Callable[[pl.DataFrame], Floats]


def check_contract(ranker: Any, slates: Slates | None = None, store: str = StoreSettings().store) -> None:
    """Raises RankerError at the first rule that is broken.

    `ranker` is an object, a class, a function, or what `--ranker` takes. `slates` is a labelled log, by default a
    made-up one. The ranker is trained on its first half, and asked about impressions of the second.
    """
    slates = slates or made_up_slates()
    log, half = slates.log, len(slates) // 2
    record = ClickCounts(log, slates.catalogue)
    stats = ArticleStats(slates.catalogue, log, record, record)
    with _opened(ranker, store) as factory:
        RankerInput(log.head(half // 2), stats).fit(factory)
        RankerInput(log.slice(half // 2, half - half // 2), stats).teach(factory)
        _check_scores(lambda asked: RankerInput(asked, stats).scored_by(factory), log.slice(half, ASKED))


def made_up_slates() -> Slates:
    """A small labelled log. Its vectors follow its subcategories, so that no model has to be downloaded."""
    site = Site(users=80, days=4, impressions_per_day=100, articles_per_day=40, slate_size=8)
    rng = generator("contract")
    subjects = site.articles["subcategory"].rank("dense").to_numpy()
    vectors = rng.normal(size=(subjects.max() + 1, WIDTH))[subjects] + rng.normal(size=(len(subjects), WIDTH))
    unit = pl.Series(vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).cast(pl.Array(pl.Float16, WIDTH))
    return Slates(site.log().log, Catalogue(site.articles.with_columns(vector=unit, topic="category")))


def _check_scores(ask: Ask, log: pl.DataFrame) -> None:
    scores, sizes = ask(log), log["candidates"].list.len().to_numpy()
    _expect(ask(log), scores, "Asked twice, it gave different scores. Draw random numbers with `slates.uniform`.")
    alone = np.concatenate([ask(part) for part in (log.head(1), log.slice(1)) if part.height])
    _expect(alone, scores, "A slate's scores depend on the other slates in the call, which may be later ones.")
    turned = np.split(ask(log.with_columns(CANDIDATES.list.reverse())), sizes.cumsum()[:-1])
    _expect(np.concatenate([own[::-1] for own in turned]), scores, "Its scores depend on the order of the candidates.")
    for case, changes in UNUSUAL.items():
        try:
            ask(log.with_columns(**changes))
        except RankerError as error:
            raise RankerError(f"It fails on {case}. {error}") from error


def _expect(scores: Floats, wanted: Floats, complaint: str) -> None:
    # Single precision adds up differently in batches of different shapes.
    if not np.allclose(scores, wanted, rtol=0, atol=1e-3 * wanted.std() + 1e-9):
        raise RankerError(complaint)


def _opened(ranker: Any, store: str) -> AbstractContextManager[RankerFactory]:
    if not isinstance(ranker, str):
        return open_object(ranker)
    check_server(spec := RankerSpec.parse(ranker))
    return open_ranker(spec, store, seed=0)

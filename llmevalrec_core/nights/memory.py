"""What simulated readers carry from one night to the next."""

from dataclasses import replace

import polars as pl

from llmevalrec_core.data.slates import RECENT
from llmevalrec_core.data.tables import article_ids
from llmevalrec_core.nights.dataset import content_of
from llmevalrec_core.simulation.dataset import Dataset
from llmevalrec_core.store import open_store
from llmevalrec_core.store.results import FORMAT, Ref, parquet
from llmevalrec_core.users.memory import memory_after

TABLES = ["memory", "readers", "articles"]
FORGOTTEN_AFTER = 60
"""Days. With it, and with only a reader's recent clicks kept, the memory stops growing."""


def keep_memory(store: str, dataset: Dataset, simulated: pl.DataFrame, before: Ref | None) -> str:
    """Stores the readers' state after a night, and returns its key."""
    clicks = memory_after(simulated, before)
    time = pl.col("time")
    clicks = clicks.sort("user_id", "time", maintain_order=True).filter(
        pl.int_range(pl.len(), 0, -1).over("user_id") <= RECENT, time > time.max() - pl.duration(days=FORGOTTEN_AFTER)
    )
    # Logged slates come with their own histories. On random ones, a reader keeps the one that they began with.
    readers = dataset.slates.select("user_id", "history", "history_length").filter(not dataset.is_logged)
    ids = pl.concat([clicks["article_id"], article_ids(readers)])
    known = pl.concat([dataset.articles, *([before.table("articles")] if before else [])])
    articles = known.filter(pl.col("article_id").is_in(ids.implode())).unique("article_id", keep="first")
    tables = dict(zip(TABLES, [clicks, readers, articles.sort("article_id")], strict=True))
    key = f"readers/v{FORMAT}/{content_of(tables)}"
    for name, table in tables.items():
        open_store(store).put(f"{key}/{name}.parquet", parquet(table))
    return key


def memory_at(store: str, key: str) -> Ref | None:
    """None once it has been pruned."""
    return Ref(store, key, {}, fresh=False) if len(open_store(store).listing(key)) == len(TABLES) else None


def recalling(dataset: Dataset, memory: Ref) -> Dataset:
    """The dataset with its readers as they were, and with the articles that they remember."""
    slates = dataset.slates.update(memory.table("readers"), on="user_id")
    clicks = memory.table("memory").join(slates.filter("remembers"), on="user_id", how="semi")
    ids = pl.concat([clicks["article_id"], article_ids(slates)])
    recalled = memory.table("articles").filter(pl.col("article_id").is_in(ids.implode()))
    articles = pl.concat([dataset.articles, recalled]).unique("article_id", keep="first").sort("article_id")
    return replace(dataset, slates=slates, articles=articles)

"""What simulated readers carry from one night to the next."""

from dataclasses import dataclass, replace

import polars as pl

from llmevalrec_core.data.slates import RECENT
from llmevalrec_core.data.tables import article_ids
from llmevalrec_core.simulation.dataset import Dataset
from llmevalrec_core.store.results import FORMAT, Ref, keep
from llmevalrec_core.users.memory import remembering, simulated_clicks

FORGOTTEN_AFTER = 60
"""Days. With it, and with only a reader's recent clicks kept, the memory stops growing."""


@dataclass(frozen=True)
class Memory:
    memory: pl.DataFrame
    """The readers' simulated clicks."""
    readers: pl.DataFrame
    """The histories that they began with."""
    articles: pl.DataFrame


def keep_memory(store: str, dataset: Dataset, simulated: pl.DataFrame, before: Memory | None) -> Ref[Memory]:
    """Stores the readers' state after a night. `dataset` is the night's own, before `recalling`."""
    clicks, time = pl.concat([*([before.memory] if before else []), simulated_clicks(simulated)]), pl.col("time")
    clicks = clicks.sort("user_id", "time", maintain_order=True).filter(
        pl.int_range(pl.len(), 0, -1).over("user_id") <= RECENT, time > time.max() - pl.duration(days=FORGOTTEN_AFTER)
    )
    # Logged slates come with their own histories. On random ones, a reader keeps the one that they began with.
    readers = dataset.slates.select("user_id", "history", "history_length").filter(not dataset.is_logged)
    readers = readers.update(before.readers, on="user_id") if before else readers
    ids = pl.concat([clicks["article_id"], article_ids(readers)])
    known = pl.concat([dataset.articles, *([before.articles] if before else [])])
    articles = known.filter(pl.col("article_id").is_in(ids.implode())).unique("article_id", keep="first")
    return keep(store, f"readers/v{FORMAT}", Memory(clicks, readers, articles.sort("article_id")), Memory)


def recalling(dataset: Dataset, memory: Memory) -> Dataset:
    """The dataset with its readers as they were, and with the articles that they remember."""
    slates = dataset.slates.update(memory.readers, on="user_id")
    clicks = memory.memory.join(slates.filter("remembers"), on="user_id", how="semi")
    ids = pl.concat([clicks["article_id"], article_ids(slates)])
    recalled = memory.articles.filter(pl.col("article_id").is_in(ids.implode()))
    articles = pl.concat([dataset.articles, recalled]).unique("article_id", keep="first").sort("article_id")
    return replace(dataset, slates=remembering(slates, memory.memory), articles=articles)

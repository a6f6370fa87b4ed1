"""A dataset whose simulated slates have real labels, which are hidden."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from llmevalrec_core.data.articles import articles_for, read_articles
from llmevalrec_core.data.logs import read_clicks
from llmevalrec_core.data.tables import IMPRESSION, LOG_ORDER, article_ids
from llmevalrec_core.data.times import before
from llmevalrec_core.errors import InputError
from llmevalrec_core.randomness import keys, mix
from llmevalrec_core.settings.simulate import Split
from llmevalrec_core.simulation.dataset import Dataset, check_articles, logged_dataset, pooled, traffic_of


def read_hidden_dataset(split: Split, seed: int, predictions: Sequence[str] = ()) -> Dataset:
    articles, log = read_articles(split.news, split), read_clicks(split.clicks, split)
    log, _, notes = pooled(log, None, predictions, split)
    notes += check_articles(log, split.clicks, articles, split.news)
    is_earlier = before(log["time"], split.split)
    earlier, later = log.filter(is_earlier), log.filter(~is_earlier)
    if earlier.is_empty() or later.is_empty():
        first, last = log["time"][0], log["time"][-1]
        raise InputError(f"--split must lie within {split.clicks}, which runs from {first:%F %T} to {last:%F %T}.")
    if split.labels is not None and split.labels > earlier.height:
        notes.append(f"Only {earlier.height:,} impressions come before the split, and all their labels are used.")
    dataset = logged_dataset(articles, draw_labels(earlier, split.labels, seed), later, split.users, notes)
    # A team sees all its slates, and its recent-click rankers see all clicks. Only the agent is kept short.
    live = log.select(*IMPRESSION, "candidates", "clicked", "pool")
    used = articles_for(article_ids(dataset.real, dataset.slates, live), articles)
    return replace(dataset, articles=used, traffic=traffic_of(log), live=live)


def draw_labels(log: pl.DataFrame, count: int | None, seed: int) -> pl.DataFrame:
    order = pl.Series(mix("labels", seed, keys(log["impression_id"])))
    return log.sort(order).slice(0, count).sort(LOG_ORDER)


def revealed(simulated: pl.DataFrame, dataset: Dataset) -> pl.DataFrame:
    """The simulated log with the hidden labels in place of the sampled ones."""
    labels = dataset.live.select(*IMPRESSION, "clicked")
    return simulated.drop("clicked").join(labels, on=IMPRESSION, maintain_order="left")

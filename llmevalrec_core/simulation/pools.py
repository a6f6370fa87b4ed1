"""The candidate pipeline that rankers serve slates from: fresh articles, of varied categories, not yet read."""

import math
from datetime import datetime, timedelta

import polars as pl

from llmevalrec_core.chance import bucket
from llmevalrec_core.settings.scenario import PoolSettings
from llmevalrec_core.simulation.slates import random_slates, schedule

SPARE = 2
"""So many times the candidates are drawn, for the category limit to choose among."""


def pool_schedule(articles: pl.DataFrame, start: datetime, days: int, size: int, pool: PoolSettings) -> pl.DataFrame:
    """It begins early, so that the first day has older articles too, like every other."""
    early = pool.fresh_days - 1
    scheduled = schedule(articles, start - timedelta(days=early), days + early, size)
    shuffled = scheduled.sort(pl.Series(bucket(scheduled["article_id"], 2**62, "issue")))
    return shuffled.filter(pl.int_range(pl.len()).over("published") < pool.articles_per_day).sort("article_id")


def candidate_pools(
    readers: pl.DataFrame, scheduled: pl.DataFrame, articles: pl.DataFrame, pool: PoolSettings, seed: int
) -> pl.DataFrame:
    """A log with a pool of candidates a day for each reader."""
    drawn = random_slates(readers, scheduled, SPARE * pool.candidates, seed, pool.fresh_days)
    items = drawn.select(article_id="candidates").with_row_index().explode("article_id")
    items = items.join(articles.select("article_id", "category"), on="article_id", maintain_order="left")
    over_limit = pl.int_range(pl.len()).over("index", "category") >= math.ceil(pool.category_share * pool.candidates)
    varied = items.sort("index", over_limit, maintain_order=True).group_by("index", maintain_order=True)
    return drawn.with_columns(candidates=varied.agg(pl.col("article_id").head(pool.candidates))["article_id"])


def unread(pools: pl.DataFrame) -> pl.DataFrame:
    """Without what each reader has read. A reader who has read it all stays away that day."""
    items = pools.select("history", "candidates").with_row_index()
    read = items.select("index", candidates="history").explode("candidates")
    offered = items.select("index", "candidates").explode("candidates")
    left = offered.join(read, on=["index", "candidates"], how="anti", maintain_order="left")
    kept = left.group_by("index", maintain_order=True).agg("candidates")
    return pools[kept["index"]].with_columns(kept["candidates"])

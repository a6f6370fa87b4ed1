"""Slates where no log has any: random ones (the paper's MIND-SimE2E), and pools for a ranker to choose from."""

import math
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Groups, flat
from llmevalrec_core.data.tables import LOG_ORDER, as_log
from llmevalrec_core.errors import InputError
from llmevalrec_core.randomness import bucket, keys, mix
from llmevalrec_core.settings.scenario import PoolSettings

FIRST_ID = 1_000_000_001
"""Whole numbers, as MIND's tools want, above those of its logs and EB-NeRD's."""


def schedule(articles: pl.DataFrame, start: datetime, days: int, slate_size: int) -> pl.DataFrame:
    """Deals articles to the simulated days: `article_id`, and `published` at the start of its day.

    The last real days of publishing are replayed. Where there are too few, the catalogue is dealt evenly.
    """
    articles = articles.filter(pl.col("title") != "")
    date = pl.col("published").dt.date()
    dated = articles.drop_nulls("published").filter(pl.len().over(date) >= slate_size)
    if dated.select(date.n_unique()).item() >= days:
        day = days - date.rank("dense", descending=True).cast(pl.Int64)
        dealt = dated.with_columns(day=day).filter(pl.col("day") >= 0)
    elif articles.height >= days * slate_size:
        shuffled = articles.sort(pl.Series(bucket(articles["article_id"], 2**62, "day")))
        dealt = shuffled.with_columns(day=pl.int_range(pl.len()) % days)
    else:
        raise InputError(
            f"{articles.height:,} articles cannot fill slates of {slate_size} on {days} days. "
            "Lower --slate-size or --days."
        )
    published = pl.lit(start).dt.offset_by(pl.format("{}d", "day"))
    return dealt.select("article_id", published=published).sort("article_id")


def random_slates(
    readers: pl.DataFrame, scheduled: pl.DataFrame, size: int, seed: int, fresh_days: int = 1, night: int = 0
) -> pl.DataFrame:
    """A log with one slate a day for each reader, from the day on which `fresh_days` of articles are out."""
    days, issues = [], scheduled.group_by("published").all().sort("published")
    users = keys(readers["user_id"])
    for number, midnight in enumerate(issues["published"][fresh_days - 1 :]):
        pool = flat(issues["article_id"][number : number + fresh_days])
        draws = [np.random.default_rng(key) for key in mix("slate", seed, users, night + number)[:, None]]
        times = [midnight + timedelta(seconds=int(rng.integers(6 * 3600, 22 * 3600))) for rng in draws]
        chosen = np.array([rng.choice(len(pool), min(size, len(pool)), replace=False) for rng in draws])
        candidates = Groups(np.full(len(chosen), chosen.shape[1])).nest(pool.gather(chosen.ravel()))
        days.append(readers.with_columns(time=pl.Series(times), candidates=candidates))
    log = pl.concat(days).sort("time", "user_id")
    impression_id = (pl.int_range(pl.len()) + FIRST_ID).cast(pl.String).alias("impression_id")
    return as_log(log.with_columns(impression_id)).sort(LOG_ORDER)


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

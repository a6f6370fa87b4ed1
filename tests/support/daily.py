"""A made-up log as a publisher's daily dumps."""

from collections.abc import Iterator
from datetime import date

import polars as pl

from llmevalrec_core.arrays import Floats
from llmevalrec_core.data.sample import Sample, as_items
from llmevalrec_core.data.tables import DAY
from llmevalrec_core.store.results import parquet


def daily_files(
    sample: Sample, real_every: int, *, histories: bool = True, **rankers: Floats
) -> Iterator[tuple[str, bytes]]:
    """`DATE/NAME.parquet`: the day's new articles, its impressions with ids from 1, the clicks of one user in
    `real_every`, and each ranker's scores. The first day's news has the older articles too."""
    restarted = (pl.int_range(pl.len()).over(DAY) + 1).cast(pl.String)
    scores = {name: sample.slates.nest(own) for name, own in rankers.items()}
    log = sample.log.with_columns(impression_id=restarted, **scores)
    first: date = log.select(DAY.min()).item()
    articles = sample.site.articles.drop("abstract", "entities")
    is_real = pl.col("user_id").is_in(sample.site.user_ids.gather_every(real_every).implode())
    unlogged = [] if histories else ["history"]
    for (day,), rows in log.group_by(DAY, maintain_order=True):
        shown = rows.select("impression_id", *rankers, article_id="candidates").explode("article_id", *rankers)
        tables = {
            "news": articles.filter(pl.col("published").dt.date().clip(lower_bound=first) == day),
            "impressions": as_items(rows, sample.slots).drop("clicked", *unlogged),
            "clicks": as_items(rows.filter(is_real), sample.slots).drop(unlogged),
            **{name: shown.select("impression_id", "article_id", score=name) for name in rankers},
        }
        yield from ((f"{day}/{name}.parquet", parquet(table)) for name, table in tables.items())

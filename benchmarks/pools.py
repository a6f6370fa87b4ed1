"""What does a night with pools cost? `nightly` on 100,000 made-up requests with pools of 100, and three rankers.

The day before has 5,000 requests with clicks. The night's 30,000 headlines are all new, and those before it repeat.
`ratio` is the night's time over that of the same night without pools.
"""

import argparse
import json
from datetime import timedelta
from pathlib import Path

import polars as pl

from benchmarks.processes import folder_and_server, measured
from benchmarks.widgets import exported
from llmevalrec_core.data.sample import START, Sample, Site
from llmevalrec_core.data.tables import only_shown

SLOTS = 10
REAL = 5000
NIGHT = START.date() + timedelta(1)


def write_dumps(requests, articles):
    """Returns the challenger's true lift."""
    site = Site(requests // 5, 2, requests, articles, slate_size=100, clicks_per_slate=2)
    whole, rows = site.log(), slice(requests - REAL, None)
    sample = Sample(site, whole.log[rows], whole.liking[100 * rows.start :])
    production = sample.ranker("production", 1.5)
    scores = {"production": production, "challenger": production + sample.ranker("challenger", 1)}
    sample = sample.displayed_by(production, 0.5, SLOTS)
    shown = (sample.log["positions"].explode() <= SLOTS).to_numpy()
    log = exported(only_shown(sample.log, shown))
    is_new, title = pl.col("published").dt.date() == NIGHT, pl.format("{} ({})", "title", "article_id")
    news = site.articles.drop("entities").with_columns(
        title=pl.when(is_new).then(title).otherwise(pl.col("title").first().over("subcategory"))
    )
    for day, first, count in [(START.date(), 0, REAL), (NIGHT, REAL, requests)]:
        tables = {
            "news": news.filter(pl.col("published").dt.date().clip(START.date()) == day),
            "pools": log.slice(first, count),
            "slates": log.slice(first, count).drop("pool"),
            **{name: sample.score_table(own).slice(100 * first, 100 * count) for name, own in scores.items()},
        }
        for name, table in tables.items():
            table.write_parquet(f"{day}/{name}.parquet", mkdir=True)
    return sample.lift(scores["challenger"], production, 0.5)


def night(log, *rankers):
    paths = {"news": "news", "clicks": log, "impressions": log}
    options = [f"--{option}={{date}}/{name}.parquet" for option, name in paths.items()]
    line = ["nightly", "--json", f"--date={NIGHT}", "--settle=0", f"--store=store-{log}", *options, "--ranker"]
    return measured("-m", "flows.cli", *line, *rankers)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    parser.add_argument("--articles", type=int, default=30_000)
    options = parser.parse_args()
    with folder_and_server():
        truth, plain = write_dumps(options.requests, options.articles), night("slates", "rule", "random", "similarity")
        pools = night(
            "pools", *(f"{name}={{date}}/{name}.parquet" for name in ("production", "challenger")), "similarity"
        )
        row = json.loads(Path("results/summary.json").read_text())["comparisons"][0]
    lift = {"true": truth, **{name: row[name] for name in ("value", "low", "high")}}
    ratio = round(pools["seconds"] / plain["seconds"], 2)
    print(json.dumps({"with pools": pools, "without": plain, "lift": lift, "ratio": ratio}))


if __name__ == "__main__":
    main()

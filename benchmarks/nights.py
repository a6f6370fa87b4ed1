"""Does night 30 cost what night 2 did, and is it as near the truth? `nightly` on a month of made-up daily dumps.

The second and the last night are timed, each as a command of its own, with imports. Every headline is new, so each
night embeds them all. `ratio` is the last night's time over the second's.

The whole month takes over an hour. With --quick, the other nights read their whole dumps but simulate 100 readers, and
their headlines borrow vectors, so that the cache is as large as after a real month.
"""

import argparse
import io
import json
import sys
from contextlib import redirect_stdout
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.processes import folder_and_server, measured
from benchmarks.scenarios import true_auc
from flows.cli import main as llmevalrec
from llmevalrec_core.data.sample import START, Sample, Site
from llmevalrec_core.randomness import keys
from llmevalrec_core.settings.base import StoreSettings
from llmevalrec_core.settings.readers import DEFAULT_EMBEDDER
from llmevalrec_core.store import open_store
from llmevalrec_core.store.results import digest
from llmevalrec_core.store.segments import Segments
from llmevalrec_core.text.embeddings import SEGMENT, embed
from tests.support.daily import daily_files

NOISES = {"production": 1.5, "challenger": 1.0}
REAL_A_DAY = 500
PANEL = 100
IMPRESSIONS_A_READER = 5
NIGHTLY = [
    *("nightly", "--json", "--series", "month", "--settle", "0"),
    *(f"--{name}=dumps/{{date}}/{name}.parquet" for name in ("news", "clicks", "impressions")),
    *("--ranker", *(f"{name}=dumps/{{date}}/{name}.parquet" for name in NOISES), "similarity", "popularity"),
]


def write_dumps(options):
    """Returns the rankers' true AUC on each timed night."""
    count = options.impressions
    sample = Site(count // IMPRESSIONS_A_READER, options.nights, count, options.articles).log()
    sample.site.articles.replace_column(
        1, sample.site.articles.select(pl.format("{} ({})", "title", "article_id"))[:, 0]
    )
    scores = {name: sample.ranker(name, noise) for name, noise in NOISES.items()}
    for name, data in daily_files(sample, max(count // REAL_A_DAY, 1), histories=not options.no_histories, **scores):
        open_store("dumps").put(name, data)
    truth, candidates = {}, count * sample.site.slate_size
    for night in (2, options.nights):
        rows = slice((night - 1) * candidates, night * candidates)
        day = Sample(sample.site, sample.log.slice((night - 1) * count, count), sample.liking[rows])
        truth[str(night)] = {name: true_auc(day, own[rows]) for name, own in scores.items()}
    return truth


def timed(arguments, truth):
    figures = measured("-m", "flows.cli", *arguments)
    summary = json.loads(Path("results/summary.json").read_text())
    error = np.mean([abs(summary["rankers"][name]["auc"]["value"] - auc) for name, auc in truth.items()])
    scored = summary["impressions"]["scored"]
    return figures | {"error": round(error, 4), "scored": scored}


def lend_vectors(day):
    """Caches for each of the day's headlines the vector of one of a few on its subject."""
    news, store = pl.read_parquet(f"dumps/{day}/news.parquet"), open_store(StoreSettings().store)
    for rows in news.iter_slices(SEGMENT):
        like = rows.select(pl.col("title").first().over("subcategory")).to_series()
        vectors = pl.Series(embed(like, DEFAULT_EMBEDDER, store).astype(np.float16))
        cache = Segments(store, f"embeddings/{digest(DEFAULT_EMBEDDER)}")
        cache.add(pl.DataFrame({"key": keys(rows["title"]), "vector": vectors}))


def run_night(night, options, truth):
    day = START.date() + timedelta(night - 1)
    arguments = [*NIGHTLY, f"--date={day}"]
    if str(night) in truth:
        return timed(arguments, truth[str(night)])
    if options.quick:
        lend_vectors(day)
        arguments.append(f"--users={PANEL}")
    with redirect_stdout(io.StringIO()):
        return (status := llmevalrec(arguments)) and sys.exit(status)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--impressions", type=int, default=100_000)
    parser.add_argument("--articles", type=int, default=30_000)
    parser.add_argument("--nights", type=int, default=30)
    parser.add_argument("--no-histories", action="store_true", help="Log none, so that simulated memory carries over.")
    parser.add_argument("--quick", action="store_true", help="Save time on the nights that are not timed.")
    parser.add_argument("--folder", help="Keeps the work, so that another call goes on from there.")
    parser.add_argument("--until", type=int, help="The night to stop after.")
    options = parser.parse_args()
    with folder_and_server(options.folder):
        kept = Path("progress.json")
        done = json.loads(kept.read_text()) if kept.exists() else {"truth": write_dumps(options), "nights": []}
        while kept.write_text(json.dumps(done)) and len(done["nights"]) < (options.until or options.nights):
            done["nights"].append(run_night(len(done["nights"]) + 1, options, done["truth"]))
    nights = {f"night {night}": own for night, own in enumerate(done["nights"], 1) if own}
    seconds = [own["seconds"] for own in nights.values()]
    print(json.dumps(nights | {"ratio": round(seconds[1] / seconds[0], 2) if len(seconds) > 1 else None}))


if __name__ == "__main__":
    main()

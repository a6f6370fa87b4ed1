"""Do estimates and verdicts hold on real clicks? `validate` over repeated samples of labels.

Needs LLMEVALREC_DATA. `ratio` is the error of 100 real impressions alone over ours with the same 100.
"""

import argparse
import json
import os
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.signals import LogWithSignals, simulate, stats_of
from llmevalrec_core.data.article_stats import ClickCounts
from llmevalrec_core.data.articles import articles_for, read_articles
from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.logs import read_clicks
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import article_ids
from llmevalrec_core.data.times import before
from llmevalrec_core.evaluation.evidence import Outcomes
from llmevalrec_core.evaluation.results import SimulationSummary
from llmevalrec_core.evaluation.validation import validated
from llmevalrec_core.rankers.builtin import FORMULAS
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.settings.readers import DEFAULT_EMBEDDER
from llmevalrec_core.settings.simulate import LINE_UP
from llmevalrec_core.settings.verdicts import VerdictSettings
from llmevalrec_core.simulation.hidden import draw_labels
from llmevalrec_core.store import open_store
from llmevalrec_core.text.annotate import annotate

DATA_SETS = {
    "MIND": ("mind/news.tsv", "mind/behaviors.tsv", datetime(2019, 11, 13)),
    "EB-NeRD": ("ebnerd/articles.parquet", "ebnerd/train/behaviors.parquet", datetime(2023, 5, 22)),
}
OLDEST = {
    "MIND": (datetime(2019, 11, 12), datetime(2019, 11, 14)),
    "EB-NeRD": (datetime(2023, 5, 19), datetime(2023, 5, 24)),
}
"""Where the labels end and the hidden days begin, when they are as far apart as the logs allow."""
CLICK_STREAM = ["trending", "click-rate"]
"""These rankers follow all readers' recent clicks, which the agent never sees."""


def read_data_set(data, name, store):
    """Its log and its catalogue."""
    news, clicks, _ = DATA_SETS[name]
    log = read_clicks(str(data / clicks), Layout())
    articles = articles_for(article_ids(log), read_articles(str(data / news), Layout()))
    return log, Catalogue(annotate(articles, DEFAULT_EMBEDDER, open_store(store)))


def signals(log, catalogue):
    stats = stats_of(log, catalogue)
    slates = Slates(log, stats.catalogue)
    scores = {name: FORMULAS[name](slates, stats) if name in FORMULAS else slates.uniform(name, 0) for name in LINE_UP}
    return LogWithSignals.of(log, stats, {name: own.astype(float) for name, own in scores.items()})


def labelled(pool, count, seed):
    log = pool.slates.log
    return pool.part(log["impression_id"].is_in(draw_labels(log, count, seed)["impression_id"].implode()))


def with_popularity(real, hidden):
    """As in `validate`, `popularity` counts the clicks of the labelled sample alone."""
    record = ClickCounts(real.slates.log, real.slates.catalogue)
    for part, known in ((real, record.as_stale_as_for(hidden.slates.log)), (hidden, record)):
        yield replace(part, scores=part.scores | {"popularity": known.clicks(part.slates).astype(float)})


def error_on_click_stream(rankers, figure):
    return np.mean([abs(rankers[name]["auc"][figure] - rankers[name]["auc"]["actual"]) for name in CLICK_STREAM])


def validate(real, hidden, seed):
    real, hidden = with_popularity(real, hidden)
    summary, simulated = simulate(real, hidden, seed)
    labels = Outcomes(simulated.log.with_columns(hidden.slates.log["clicked"]))
    summary = validated(
        SimulationSummary(**summary), simulated, labels, hidden.slates, hidden.scores, VerdictSettings(), seed
    ).model_dump()
    found = summary["validation"]
    return {
        "click AUC": found["clicks"]["agent"]["auc"],
        **{f"order: {title}": own["auc"]["spearman"] for title, own in found["agreement"].items()},
        **{f"error: {title}": own["auc"]["error"] for title, own in found["agreement"].items()},
        "click stream: best estimate": error_on_click_stream(summary["rankers"], "value"),
        "click stream: real alone": error_on_click_stream(summary["rankers"], "observed"),
        **found["intervals"]["auc"],
        **found["verdicts"],
    }


def over_samples(title, runs):
    means = pl.DataFrame(runs, infer_schema_length=None).mean().row(0, named=True)
    print(f"\n{title}, mean of {len(runs)} samples")
    for name, value in means.items():
        print(f"  {name:28}{value:8.3f}")
    return means


def with_model_grades(mind, path):
    """The impressions that a Claude model graded, with its grades as the agent's."""
    grades = pl.read_csv(path, schema_overrides={"impression_id": pl.String})
    graded = mind.part(mind.slates.log["impression_id"].is_in(grades["impression_id"].implode()))
    shown = graded.slates.log.select("impression_id", article_id="candidates").explode("article_id")
    joined = shown.join(grades, on=["impression_id", "article_id"], maintain_order="left")
    return graded.with_signals(grade=joined["score"].cast(pl.Float32))


def other_users(graded, labels, seed):
    """The graded impressions are too few to split by day, so half of the users are hidden."""
    users = graded.slates.log["user_id"]
    is_hidden = users.is_in(users.unique().sort().sample(fraction=0.5, seed=seed).implode())
    return validate(labelled(graded.part(~is_hidden), labels, seed), graded.part(is_hidden), seed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=20)
    parser.add_argument("--store", default=".llmevalrec", help="Where embeddings are cached.")
    options, data = parser.parse_args(), Path(os.environ["LLMEVALREC_DATA"])
    seeds, results, logs = range(options.samples), {}, {}
    for name, (*_, split) in DATA_SETS.items():
        whole = logs[name] = signals(*read_data_set(data, name, options.store))
        is_earlier = before(whole.slates.log["time"], split)
        earlier, later = whole.part(is_earlier), whole.part(~is_earlier)
        for labels in (1000, 100):
            title = f"{name}, {labels} labels"
            results[title] = over_samples(title, [validate(labelled(earlier, labels, s), later, s) for s in seeds])
    for name, (until, since) in OLDEST.items():
        whole, title = logs[name], f"{name}, 1000 labels of the first days, and the last day"
        first, last = (
            whole.part(rows)
            for rows in (before(whole.slates.log["time"], until), ~before(whole.slates.log["time"], since))
        )
        results[title] = over_samples(title, [validate(labelled(first, 1000, s), last, s) for s in seeds])
    graded = with_model_grades(logs["MIND"], data / "mind/model_scores.csv")
    for labels in (50, 300):
        title = f"MIND with model-labelled grades, {labels} labels"
        results[title] = over_samples(title, [other_users(graded, labels, seed) for seed in range(5 * len(seeds))])
    few = [results[f"{name}, 100 labels"] for name in DATA_SETS]
    ratio = np.mean([own["error: real sample alone"] / own["error: best estimate"] for own in few])
    print(json.dumps({"ratio": round(ratio, 2), **results}))


if __name__ == "__main__":
    main()

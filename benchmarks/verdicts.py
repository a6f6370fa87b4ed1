"""How often is a verdict false, and how often is a true gap found? On made-up logs, whose truth is known.

`ratio` is the share of true gaps of 0.05 AUC that are found, over the worst share of false verdicts.
"""

import argparse
import json

import numpy as np
import polars as pl
from scipy.optimize import brentq

from benchmarks.signals import LogWithSignals, simulate, stats_of
from llmevalrec_core.arrays import flat
from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.sample import Site
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.evaluation.metrics import ExpectedClicks, Ranking
from llmevalrec_core.settings.readers import DEFAULT_EMBEDDER
from llmevalrec_core.store import open_store
from llmevalrec_core.text.annotate import annotate

REAL_DAYS, SIMULATED_DAYS = 4, 2
NOISE = 1.5
GAP = 0.05
LOGS = {
    # name: (clicks per slate, labelled impressions)
    "a click a slate, 1,000 labels": (1.0, 1000),
    "nine in ten without a click, 1,000 labels": (0.11, 1000),
    "nine in ten without a click, 8,000 labels": (0.11, 8000),
}


def site(clicks_per_slate, labels, seed):
    days = REAL_DAYS + SIMULATED_DAYS
    return Site(labels // 2, days, labels // REAL_DAYS, clicks_per_slate=clicks_per_slate, seed=seed)


def true_auc(sample, scores):
    truth = ExpectedClicks.of(sample.slates, sample.probabilities())
    return np.average(truth.metrics(Ranking(sample.slates, scores))[:, 0], weights=truth.scorable)


def noise_for_gap(clicks_per_slate):
    """The noise of a ranker that is truly better by GAP."""
    sample = site(clicks_per_slate, 20_000, -1).log()
    wanted = true_auc(sample, sample.ranker("a", NOISE)) + GAP
    return brentq(lambda noise: true_auc(sample, sample.ranker("b", noise)) - wanted, 0, NOISE, xtol=1e-3)


def cases(sample, catalogue, better_noise):
    """The same impressions, under each of the conditions."""
    a, b = sample.ranker("a", NOISE), sample.ranker("b", NOISE)
    plain = LogWithSignals.of(sample.log, stats_of(sample.log, catalogue), {"a": a, "b": b})
    shown = sample.displayed_by(a, position_bias=1).log
    biased = Slates(plain.slates.log.with_columns(shown["clicked"], shown["positions"]), catalogue)
    ranks = -flat(shown["positions"]).to_numpy().astype(float)
    return {
        "equal": plain,
        "equal, the agent favours one": plain.with_signals(grade=pl.Series(3 * a)),
        "equal, shown in one's order": LogWithSignals(biased, plain.signals, plain.scores),
        "equal, shown in one's order, known by its ranks alone": LogWithSignals(
            biased, plain.signals, {"a": ranks, "b": b}
        ),
        "better by 0.05": LogWithSignals(plain.slates, plain.signals, {"a": a, "b": sample.ranker("b", better_noise)}),
    }


def count_verdicts(clicks_per_slate, labels, seeds, catalogue):
    """Of equal rankers, any verdict. Of the better one, `better`."""
    counts, better_noise = {}, noise_for_gap(clicks_per_slate)
    for seed in range(seeds):
        sample = site(clicks_per_slate, labels, seed).log()
        is_real = pl.Series(np.arange(sample.log.height) < labels)
        for name, case in cases(sample, catalogue, better_noise).items():
            verdict = simulate(case.part(is_real), case.part(~is_real), seed)[0]["comparisons"][0]["verdict"]
            counted = verdict in ("better", "worse") if name.startswith("equal") else verdict == "better"
            counts[name] = counts.get(name, 0) + counted
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--store", default=".llmevalrec", help="Where embeddings are cached.")
    options = parser.parse_args()
    catalogue = Catalogue(annotate(site(1, 1000, 0).articles, DEFAULT_EMBEDDER, open_store(options.store)))
    results = {}
    for title, (clicks_per_slate, labels) in LOGS.items():
        results[title] = count_verdicts(clicks_per_slate, labels, options.seeds, catalogue)
        print(f"\n{title}: verdicts in {options.seeds} seeds", flush=True)
        for name, count in results[title].items():
            print(f"  {name:56}{count:4}", flush=True)
    *false, found = next(iter(results.values())).values()
    print(json.dumps({"ratio": round(found / max(*false, 1), 1), "seeds": options.seeds, **results}))


if __name__ == "__main__":
    main()

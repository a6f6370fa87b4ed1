"""Does the cumulative verdict hold when people look every morning? Counts pairs of rankers that ever get a verdict.

Each night is calibrated on the seven days before it. The two rankers of a pair differ by noise alone, so any verdict
is false, except in the last case. Pairs that share a log share its clicks. With --data, EB-NeRD's week is one of the
logs. `ratio` is the false verdicts of someone who acts on any single night's, over those of the cumulative verdict.
"""

import argparse
import json
from collections import Counter
from datetime import timedelta
from pathlib import Path

import numpy as np

from benchmarks.fidelity import read_data_set
from benchmarks.scenarios import NOISE, true_auc
from benchmarks.signals import LogWithSignals, evaluate, stats_of
from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.sample import Site
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import DAY
from llmevalrec_core.evaluation.intervals import verdict
from llmevalrec_core.evaluation.pairing import Pairing
from llmevalrec_core.nights.cumulative import accumulate, tally
from llmevalrec_core.randomness import generator
from llmevalrec_core.settings.nights import WindowSettings
from llmevalrec_core.settings.readers import DEFAULT_EMBEDDER
from llmevalrec_core.store import open_store
from llmevalrec_core.text.annotate import annotate

BETTER, BETTER_NOISE = "better", 1.15


def noise(slates, by_story, rng):
    """Noise by story makes a ranker lucky or unlucky for as long as the story runs."""
    count = slates.catalogue.articles.height
    return rng.normal(size=count)[slates.articles] if by_story else rng.normal(size=len(slates.articles))


def count_verdicts(log, catalogue, pairs, seed):
    """`pairs` holds two rankers' scores under each (case, number). Counts by (case, whose verdict)."""
    scores = {(*pair, side): own for pair, both in pairs.items() for side, own in enumerate(both)}
    whole, days = LogWithSignals.of(log, stats_of(log, catalogue), scores), log.select(DAY).to_series()
    tallies, decided = {pair: {} for pair in pairs}, set()
    for day in days.unique().sort()[1:]:
        window = days.is_between(day - timedelta(WindowSettings().window), day, closed="left")
        evaluation = evaluate(whole.part(window), whole.part(days == day), seed)
        for pair, counted in tallies.items():
            both = [evaluation.pairings[*pair, side].rankers[-1] for side in (0, 1)]
            pairing = Pairing.of(evaluation.estimator, both, None)
            for own in tally(pairing, 0):
                counted.setdefault(own.day, own)
            alone = verdict(*pairing.difference.ends()[:, 0])
            overall = accumulate([*counted.values()], [], 1).verdict
            wanted = [BETTER] if pair[0] == BETTER else [BETTER, "worse"]
            decided |= {(*pair, kind) for kind, said in [("nightly", alone), ("cumulative", overall)] if said in wanted}
    return Counter((case, kind) for case, _, kind in decided)


def made_up(logs, pairs, store):
    counts, gaps = Counter(), []
    for seed in range(logs):
        sample, rng = Site(users=500, days=31, impressions_per_day=200, seed=seed).log(), generator("pairs", seed)
        slates = Slates(sample.log, Catalogue(annotate(sample.site.articles, DEFAULT_EMBEDDER, open_store(store))))
        cases = {"equal": (False, NOISE), "equal, by story": (True, NOISE), BETTER: (False, BETTER_NOISE)}
        rankers = {
            (case, number): [sample.liking + size * noise(slates, by_story, rng) for size in (NOISE, second)]
            for case, (by_story, second) in cases.items()
            for number in range(pairs)
        }
        gaps += [np.diff([true_auc(sample, scores) for scores in rankers[BETTER, 0]])]
        counts += count_verdicts(sample.log, slates.catalogue, rankers, seed)
    print(f"The better ranker leads by {np.mean(gaps):.3f} AUC.")
    return counts


def ebnerd(data, pairs, store):
    log, catalogue = read_data_set(data, "EB-NeRD", store)
    slates, rng = Slates(log, catalogue), generator("pairs")
    rankers = {("EB-NeRD, equal, by story", n): [noise(slates, True, rng) for _ in "ab"] for n in range(pairs)}
    return count_verdicts(log, catalogue, rankers, 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=1)
    parser.add_argument("--pairs", type=int, default=20, help="Of each case, over all logs.")
    parser.add_argument("--data", type=Path, help="Folder with ebnerd/.")
    parser.add_argument("--store", default=".llmevalrec", help="Where embeddings are cached.")
    options = parser.parse_args()
    store = options.store
    counts = made_up(options.logs, options.pairs // options.logs, store) if options.logs else Counter()
    counts += ebnerd(options.data, options.pairs, store) if options.data else Counter()
    cases = {case: {kind: counts[case, kind] for kind in ("nightly", "cumulative")} for case, _ in sorted(counts)}
    false = Counter()
    for case, own in cases.items():
        false.update(own if case != BETTER else {})
    print(
        json.dumps({"ratio": round(false["nightly"] / max(false["cumulative"], 1), 1), "pairs": options.pairs} | cases)
    )


if __name__ == "__main__":
    main()

"""How often is a verdict wrong, and how often is a true gap found? On logs with known faults and a known truth.

`ratio` is the share of true gaps of 0.05 AUC that are found on clean logs, over the worst share of wrong verdicts.
"""

import argparse
import json
import os
from collections import Counter, defaultdict
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.fidelity import DATA_SETS, read_data_set, signals
from benchmarks.scenarios import NOISE, SCENARIOS, Case, World
from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.sample import Site
from llmevalrec_core.data.times import before
from llmevalrec_core.evaluation.comparisons import compare
from llmevalrec_core.evaluation.counterfactual import measure_lift
from llmevalrec_core.evaluation.pools import Pools
from llmevalrec_core.evaluation.score import score_log
from llmevalrec_core.evaluation.screening import capped
from llmevalrec_core.settings.readers import DEFAULT_EMBEDDER
from llmevalrec_core.store import open_store
from llmevalrec_core.text.annotate import annotate


def by_auc(case):
    evaluation = case.evaluation()
    return compare(evaluation.pairings["b"], *evaluation.pairs, 1)


def by_score(case):
    real, _ = case.logs()
    return score_log(real.slates.log, real.scores, "auc", case.world.seed).comparisons[0]


def by_lift(case):
    """Screened as the pipeline screens it."""
    pairing, is_real = case.evaluation().pairings["b"], case.world.is_real
    log = case.log.with_columns(clicked=pl.when(pl.Series(is_real)).then("clicked"), scored=~is_real)
    credible = np.r_[pairing.credible, capped(log.filter("scored"))]
    pools = Pools(log, case.world.whole.slates.catalogue, case.signals, case.world.seed)
    return pairing.screened(measure_lift(pools, case.a, case.b, credible=credible).comparison("b", "a"))


JUDGES = {"auc": (by_auc, np.inf), "lift": (by_lift, 6), "score": (by_score, np.inf)}
"""With the number of slots that are shown."""


def worlds(options):
    """A function of the number of labels and the seed."""
    if options.log == "made-up":
        site = Site(clicks_per_slate=options.clicks_per_slate)
        return partial(
            World.made_up, Catalogue(annotate(site.articles, DEFAULT_EMBEDDER, open_store(options.store))), site
        )
    whole = signals(*read_data_set(Path(os.environ["LLMEVALREC_DATA"]), options.log, options.store))
    return partial(World.drawn_from, whole, before(whole.slates.log["time"], DATA_SETS[options.log][2]).to_numpy())


def count_verdicts(world_of, names, judges, labels, seeds):
    """By scenario and judge. A verdict is right, wrong, undecided or withheld."""
    large, counts = world_of(20_000, -1), defaultdict(lambda: defaultdict(Counter))
    noise_for = cache(lambda gap: large.noise_for(gap) if gap else NOISE)
    for seed in seeds:
        world = world_of(labels, seed)
        for name in names:
            gap, bend = SCENARIOS[name]
            for judge in judges:
                judged, slots = JUDGES[judge]
                verdict = judged(bend(Case.of(world, noise_for(gap), slots))).verdict
                if sign := {"better": 1, "worse": -1}.get(verdict):
                    verdict = "right" if sign * gap > 0 else "wrong"
                counts[name][judge][verdict] += 1
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log", choices=["made-up", *DATA_SETS], default="made-up")
    parser.add_argument("--judge", choices=JUDGES, nargs="+", default=["auc"])
    parser.add_argument("--only", nargs="+", default=[""], help="Words of the scenarios' names.")
    parser.add_argument("--labels", type=int, default=1000)
    parser.add_argument("--clicks-per-slate", type=float, default=1.0, help="Of the made-up log.")
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=1000, help="The constants were chosen on lower ones.")
    parser.add_argument("--store", default=".llmevalrec", help="Where embeddings are cached.")
    options = parser.parse_args()
    names = [name for name in SCENARIOS if any(word in name for word in options.only)]
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    counts = count_verdicts(worlds(options), names, options.judge, options.labels, seeds)
    print(f"{'wrong, right and withheld':54}", *(f"{judge:>16}" for judge in options.judge))
    for name, own in counts.items():
        print(f"{name:54}", *(f"{one['wrong']:8}{one['right']:4}{one['withheld']:4}" for one in own.values()))
    wrong = max(one["wrong"] for own in counts.values() for one in own.values())
    found = counts.get("better: clean", {}).get(options.judge[0], {}).get("right", 0)
    print(json.dumps({"ratio": round(found / max(wrong, 1), 1), "seeds": options.seeds, **counts}))


if __name__ == "__main__":
    main()

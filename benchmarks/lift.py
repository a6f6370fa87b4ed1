"""Is the lift in clicks right? `simulate` on widget logs made from MIND and EB-NeRD, with the true lift hidden.

Needs LLMEVALREC_DATA. The method's constants were chosen on half 0 of the users, with seeds below 10.
`ratio` is the error of replay over ours, on small changes to a blend.
"""

import argparse
import json
import os
import sys
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.fidelity import DATA_SETS, read_data_set
from benchmarks.signals import LogWithSignals, stats_of
from benchmarks.widgets import SLOTS, Source, Widget, exported
from llmevalrec_core import api
from llmevalrec_core.agents.calibration import Calibration
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.randomness import generator

PERSONAL, SHARED = ["similarity", "words", "category", "topic"], ["recency", "exposure", "trending", "click-rate"]
UNLIKE = [*PERSONAL[:3], *SHARED, "popularity", "random"]
HARD = ["ranks only", "exposure alone"]
LARGE = 0.3


def blend(rng):
    """Two signals about the reader and two about the news, and some noise."""
    names = [*rng.choice(PERSONAL, 2, replace=False), *rng.choice(SHARED, 2, replace=False)]
    return {str(name): round(rng.uniform(0.3, 1), 2) for name in names} | {"noise": 0.3}


def widgets(source):
    rng = generator("productions", source.seed)
    return {
        "blend": Widget(source, blend(rng)),
        "blend that knows more": Widget(source, blend(rng) | {"insight": 1}),
        "position bias": Widget(source, blend(rng), position_bias=0.7),
        "one signal": Widget(source, {str(rng.choice(["similarity", "rule", "click-rate"])): 1}, position_bias=0.3),
        "ranks only": Widget(source, blend(rng), position_bias=0.5, ranks_only=True),
        "exposure alone": Widget(source, {"exposure": 1}),
        "randomised tenth": Widget(source, blend(rng), randomised=0.1),
    }


def challengers(production, seed):
    """By kind and name."""
    rng, found = generator("challengers", str(production), seed), {}
    if len(production) > 1:
        for name in list(production)[:4]:
            found["small", f"reweighted {name}"] = production | {name: production[name] * rng.choice([0, 2])}
        for name in (rng.choice([own for own in UNLIKE if own not in production]), "insight"):
            found["small", f"added {name}"] = production | {str(name): production.get(name, 0) + 0.5}
    found |= {("unlike", name): {name: 1} for name in UNLIKE if {name: 1} != production}
    return found | {("unlike", "other blend"): blend(rng), ("unlike", "insight"): {"insight": 1, "click-rate": 0.5}}


def simulated(widget, rankers, store):
    """From tables, as a team has them."""
    pools, articles = widget.source.pools, widget.source.pools.catalogue.articles.drop("vector", "topic")
    items = pools.candidates.select("impression_id", "article_id")
    files = {name: items.with_columns(score=widget.scores(own)) for name, own in rankers.items()}
    summary = api.simulate(news=articles, clicks=exported(widget.log), ranker=files, store=store).summary
    return {row["ranker"]: row for row in summary["comparisons"] if row["metric"] == "ctr"}


def agent_alone(widget, whole):
    """The click probabilities of an agent that follows no clicks and sees no ranker's scores."""
    shown = Slates(widget.log.with_columns(whole.slates.log["engagement"]), whole.slates.catalogue)
    return Calibration.fit(shown, whole.signals[shown.in_pools]).probabilities(whole.slates, whole.signals)


def other_estimates(widget, ranker, agent):
    own, base = (widget.filled(one) for one in (ranker, widget.production))
    weights = (widget.slot > 0) / widget.propensity.clip(1e-9)

    def lift(values, first, second):
        return np.average(values, weights=first) / np.average(values, weights=second) - 1

    return {
        "replay": lift(widget.clicked, (own > 0) & (widget.slot > 0), widget.slot > 0),
        "agent": lift(agent, widget.attention(own), widget.attention(base)),
        "SNIPS": lift(widget.clicked, weights * (own > 0), weights * (base > 0)) if widget.randomised else None,
    }


def measured(source, store):
    """A row for each production and challenger."""
    whole = LogWithSignals.of(source.pools.log, stats_of(source.pools.log, source.pools.catalogue), {})
    for production, widget in widgets(source).items():
        rankers, agent = challengers(widget.production, source.seed), agent_alone(widget, whole)
        names = {f"{kind} {name}".replace(" ", "-"): (kind, own) for (kind, name), own in rankers.items()}
        rows = simulated(widget, {"production": widget.production} | {n: own for n, (_, own) in names.items()}, store)
        print(f"{production}: {len(rows)} lifts", file=sys.stderr)
        for name, (kind, own) in names.items():
            found = {key: rows[name][key] for key in ("ranker", "value", "low", "high", "verdict")}
            about = {"production": production, "kind": kind, "truth": widget.true_lift(own)}
            yield about | found | other_estimates(widget, own, agent)


def figures(rows):
    truth, production, verdict = pl.col("truth"), pl.col("production"), pl.col("verdict")
    is_random = production == "randomised tenth"
    usual, sign = ~production.is_in(HARD) & ~is_random, verdict.replace_strict({"better": 1, "worse": -1}, default=0)
    parts = {
        "small changes": (usual & (pl.col("kind") == "small"), ["value", "replay", "agent"]),
        "unlike rankers": (usual & (pl.col("kind") == "unlike"), ["value", "replay", "agent"]),
        **{name: (production == name, ["value"]) for name in HARD},
        "randomised tenth": (is_random, ["value", "SNIPS"]),
    }
    columns = {}
    for part, (wanted, methods) in parts.items():
        for method in methods:
            title = f"{part}: error" + f" of {method}" * (method != "value")
            columns[title] = 100 * (pl.col(method) - truth).abs().filter(wanted).mean()
        columns[f"{part}: width"] = 100 * (pl.col("high") - pl.col("low")).filter(wanted).mean()
    table = rows.select(
        **columns,
        lifts=pl.len(),
        covered=truth.is_between("low", "high").mean(),
        wrong_sign=(sign * truth < 0).sum(),
        withheld=(verdict == "withheld").sum(),
        large_lifts=(truth.abs() > LARGE).sum(),
        large_decided=(sign != 0).filter(truth.abs() > LARGE).mean(),
    )
    return table.select(pl.all().round(2)).row(0, named=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", type=int, choices=[0, 1, 2], default=1, help="Of the users. 2 takes both.")
    parser.add_argument("--requests", type=int, default=5000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[10])
    parser.add_argument("--store", default=".llmevalrec", help="Where embeddings are cached.")
    parser.add_argument("--rows", help="A CSV file to write each lift to.")
    options, tables = parser.parse_args(), {}
    for name in DATA_SETS:
        data = read_data_set(Path(os.environ["LLMEVALREC_DATA"]), name, options.store)
        half = None if options.half == 2 else options.half
        sources = (Source.of(*data, SLOTS[name], half, options.requests, seed) for seed in options.seeds)
        rows = [row | {"data": name, "seed": own.seed} for own in sources for row in measured(own, options.store)]
        tables[name] = pl.DataFrame(rows, infer_schema_length=None)
    if options.rows:
        pl.concat(tables.values()).write_csv(options.rows)
    results = {name: figures(rows) for name, rows in tables.items()}
    for figure in results["MIND"]:
        print(f"{figure:36}", *(f"{own[figure]!s:>10}" for own in results.values()))
    ratio = np.mean([own["small changes: error of replay"] / own["small changes: error"] for own in results.values()])
    print(json.dumps({"ratio": round(ratio, 1), **results}))


if __name__ == "__main__":
    main()

"""Does `abtest` find real lifts, and only those? The closed loop over repeated seeds, without Prefect.

The MIND part needs LLMEVALREC_DATA. `ratio` is how many times more readers an A/B test on drawn clicks would need
for an interval as narrow as ours, on the made-up site.
"""

import argparse
import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import ndtri

from llmevalrec_core import api
from llmevalrec_core.data.sample import Site, as_items
from llmevalrec_core.evaluation.intervals import Resampler

POSITION_BIAS = 0.5
BASELINE_NOISE = 3.0
CHALLENGER_NOISE = 1.9
"""Against the baseline's noise, this gives a true lift of about 20%."""


@dataclass(frozen=True)
class Truth:
    """The made-up site's own liking, which no agent sees."""

    site: Site

    def liking(self, shown):
        user, article = (shown[name].str.slice(1).cast(pl.Int64).to_numpy() - 1 for name in ("user_id", "article_id"))
        age = (shown["time"] - shown["published"]).dt.total_seconds().to_numpy() / 86_400
        return self.site.liking(user, article, age)

    def ranker(self, name, noise):
        def score(slates):
            return self.liking(slates.candidates) + noise * ndtri(slates.uniform(name, self.site.seed).clip(1e-12))

        return score

    def daily_ctr(self, clicks):
        """Up to a constant. The site's last days of publishing are replayed in the days of the test."""
        lag = clicks["time"].max().date() - self.site.articles["published"].max().date()
        issued = self.site.articles.select("article_id", pl.col("published").dt.truncate("1d") + lag)
        shown = clicks.join(issued, on="article_id")
        rate = np.exp(self.liking(shown)) * shown["position"].to_numpy() ** -POSITION_BIAS
        days = shown.with_columns(rate=rate).group_by("ranker", day=pl.col("time").dt.date()).agg(pl.mean("rate"))
        return {name: own.sort("day")["rate"].to_numpy() for (name,), own in days.group_by("ranker")}


def on_made_up(seed, store):
    site = Site(users=1000, days=7, impressions_per_day=600, seed=seed)
    truth = Truth(site)
    rankers = {
        "baseline": truth.ranker("baseline", BASELINE_NOISE),
        "challenger": truth.ranker("challenger", CHALLENGER_NOISE),
        **{name: name for name in ("random", "recency", "rule", "bandit")},
    }
    files = {"news": site.articles, "clicks": as_items(site.log().log)}
    results = api.abtest(**files, ranker=rankers, users=900, position_bias=POSITION_BIAS, seed=seed, store=store)
    true, rows = truth.daily_ctr(results.clicks), {row["ranker"]: row for row in results.summary["comparisons"]}
    lifts = {name: float(true[name].mean() / true["baseline"].mean() - 1) for name in rows}
    decided = [name for name, row in rows.items() if row["verdict"] in ("better", "worse")]
    bandit, challenger = results.summary["rankers"]["bandit"]["daily_ctr"], rows["challenger"]
    return {
        **{f"{name}: true lift": lift for name, lift in lifts.items()},
        **{f"{name}: estimate": row["value"] for name, row in rows.items()},
        **{f"{name}: agent alone": row["simulated"] for name, row in rows.items()},
        **{f"{name}: width": row["high"] - row["low"] for name, row in rows.items()},
        **{f"{name}: covered": row["low"] <= lifts[name] <= row["high"] for name, row in rows.items()},
        "baseline's CTR": results.summary["rankers"]["baseline"]["ctr"]["value"],
        "log's CTR": files["clicks"]["clicked"].mean(),
        "challenger found": challenger["verdict"] == "better",
        **{f"{name}: decided": name in decided for name in rows},
        **{f"{name}: withheld": row["verdict"] == "withheld" for name, row in rows.items()},
        **{f"{name}: wrong sign": name in decided and rows[name]["value"] * lifts[name] < 0 for name in rows},
        "bandit's CTR rose": bandit[-1] > bandit[0],
        "bandit's true CTR rose": bool(true["bandit"][-1] / true["random"][-1] > true["bandit"][0] / true["random"][0]),
        "bandit's gain": bandit[-1] / bandit[0] - 1,
        "ratio": (drawn_error(results.clicks, seed) / readers_error(results.clicks, seed)) ** 2,
    }


def readers_error(clicks, seed, column="probability"):
    visits = clicks.pivot("ranker", index=["impression_id", "user_id"], values=column, aggregate_function="sum")
    gaps = (visits["challenger"].cast(pl.Float64) - visits["baseline"]).to_numpy()
    return Resampler(visits["user_id"], seed).mean(gaps[:, None]).error[0]


def drawn_error(clicks, seed):
    return readers_error(clicks, seed, "clicked")


def on_mind(seed, store):
    data = Path(os.environ["LLMEVALREC_DATA"], "mind")
    options = {"news": data / "news.tsv", "clicks": data / "behaviors.tsv", "seed": seed, "store": store}
    # Alone, since a third arm would widen the twins' interval.
    (twins,) = api.abtest(**options, ranker=["a=random", "b=random"]).summary["comparisons"]
    return {"twins undecided": twins["verdict"] == "undecided", "twins' margin": twins["high"] - twins["value"]}


def over_seeds(title, runs):
    """Counts what is yes or no, and averages the rest."""
    table = pl.DataFrame(runs)
    figures = table.select(pl.selectors.boolean().sum(), pl.selectors.numeric().mean().round(3)).row(0, named=True)
    print(f"\n{title}, {len(runs)} seeds")
    for name in table.columns:
        print(f"  {name:28}{figures[name]:8}", flush=True)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--store", default=".llmevalrec", help="Where embeddings are cached.")
    parser.add_argument("--first-seed", type=int, default=10, help="Constants were chosen on those below 10.")
    options = parser.parse_args()
    parts = {"made up": on_made_up} | ({"MIND": on_mind} if "LLMEVALREC_DATA" in os.environ else {})
    results = {
        title: over_seeds(title, [run(seed + options.first_seed, options.store) for seed in range(options.seeds)])
        for title, run in parts.items()
    }
    print(json.dumps({"ratio": results["made up"]["ratio"], **results}))


if __name__ == "__main__":
    main()

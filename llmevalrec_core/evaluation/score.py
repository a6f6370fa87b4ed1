"""Rankers' metrics on a labelled log, with no simulation."""

from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats, Groups, flat
from llmevalrec_core.evaluation.intervals import Resampler, interval, verdict
from llmevalrec_core.evaluation.metrics import METRICS, Clicks, Ranking
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.report.words import answer
from llmevalrec_core.settings.verdicts import Metric


def labels_of(log: pl.DataFrame) -> Clicks:
    return Clicks(Groups.of(log["candidates"]), flat(log["clicked"]).to_numpy())


def score_log(log: pl.DataFrame, scores: dict[str, Floats], metric: Metric, seed: int) -> dict[str, Any]:
    """The summary's `rankers`, `comparisons` and `impressions`. The first ranker is the baseline."""
    clicks, resampler = labels_of(log), Resampler(log["user_id"], seed)
    values = {name: clicks.metrics(Ranking(clicks.slates, scored)) for name, scored in scores.items()}
    rankers = {}
    for name, own in values.items():
        mean = resampler.mean(own)
        rankers[name] = dict(zip(METRICS, map(interval, mean.value, mean.margin(), strict=True), strict=True))
    baseline, *challengers = values
    comparisons = []
    for name in challengers:
        gap = resampler.mean((values[name] - values[baseline])[:, [METRICS.index(metric)]])
        figure = interval(gap.value[0], gap.margin(len(challengers))[0], lowest=-1)
        pair = {"ranker": name, "baseline": baseline, "metric": metric}
        comparisons.append(pair | figure | {"verdict": verdict(figure["low"], figure["high"]), "basis": "observed"})
    skipped = {
        "no click": np.sum(clicks.counts == 0),
        "only clicks": np.sum(clicks.counts == clicks.slates.sizes),
    }
    impressions = {
        "scored": int(clicks.scorable.sum()),
        "skipped": {why: int(n) for why, n in skipped.items() if n},
    }
    summary = {
        "rankers": rankers,
        "comparisons": comparisons,
        "impressions": impressions,
        "llm": asdict(Usage()),
    }
    return {"answer": answer(summary), "metric": metric, **summary}

"""Rankers' metrics on a labelled log, with no simulation."""

from copy import replace

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats, Groups, flat
from llmevalrec_core.evaluation.intervals import Resampler, compared, interval
from llmevalrec_core.evaluation.metrics import METRICS, Clicks, Ranking
from llmevalrec_core.evaluation.results import Comparison, Counts, Figure, Pair, ScoreSummary
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.settings.verdicts import Metric


def labels_of(log: pl.DataFrame) -> Clicks:
    return Clicks(Groups.of(log["candidates"]), flat(log["clicked"]).to_numpy())


def score_log(log: pl.DataFrame, scores: dict[str, Floats], metric: Metric, seed: int) -> ScoreSummary:
    """The first ranker is the baseline."""
    clicks, resampler = labels_of(log), Resampler(log["user_id"], seed)
    values = {name: clicks.metrics(Ranking(clicks.slates, scored)) for name, scored in scores.items()}
    baseline, *challengers = values

    def figures(name: str) -> dict[str, Figure]:
        mean = resampler.mean(values[name])
        return dict(zip(METRICS, map(interval, mean.value, mean.margin(), strict=True), strict=True))

    def compare(name: str) -> Comparison:
        gap = resampler.mean((values[name] - values[baseline])[:, [METRICS.index(metric)]])
        figure = interval(gap.value[0], gap.margin(len(challengers))[0], lowest=-1)
        return compared(Pair(ranker=name, baseline=baseline, metric=metric), replace(figure, basis="observed"))

    skipped = {"no click": np.sum(clicks.counts == 0), "only clicks": np.sum(clicks.counts == clicks.slates.sizes)}
    return ScoreSummary(
        metric=metric,
        rankers={name: figures(name) for name in values},
        comparisons=[compare(name) for name in challengers],
        impressions=Counts.of(int(clicks.scorable.sum()), {why: int(count) for why, count in skipped.items()}),
        llm=Usage(),
    )

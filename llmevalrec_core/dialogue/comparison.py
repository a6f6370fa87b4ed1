"""Each system's mean scores, and whether it beats the baseline."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from llmevalrec_core.dialogue.scores import TOPS
from llmevalrec_core.evaluation.intervals import Mean, Resampler, interval, verdict

FEWEST_USERS = 5
"""Scores come in steps, so fewer users may well all give the same one, and seem to leave no doubt."""


def system_figures(scores: pl.DataFrame, measures: Iterable[str], seed: int) -> dict[str, dict[str, Any]]:
    """Each mean is over the `dialogues` to which the measure applies."""
    figures: dict[str, dict[str, Any]] = {}
    for (system,), own in scores.group_by("system", maintain_order=True):
        users, figures[system] = Resampler(own["user"], seed), {}
        for name in measures:
            mean = users.mean(own.select(name).to_numpy())
            figures[system][name] = bounds(mean, TOPS[name]) | {"dialogues": own[name].count()}
    return figures


def compare_systems(scores: pl.DataFrame, baseline: str, measure: str, seed: int) -> list[dict[str, Any]]:
    """Differences from the baseline, with intervals that hold together for all the challengers."""
    scores = scores.drop_nulls(measure)
    systems = scores["system"].unique(maintain_order=True).to_list()
    challengers = [system for system in systems if system != baseline and baseline in systems]
    comparisons = []
    for system in challengers:
        difference = _difference(scores.filter(pl.col("system").is_in([system, baseline])), system, measure, seed)
        figure = bounds(difference, TOPS[measure], lowest=-1, comparisons=len(challengers))
        decided = verdict(figure["low"], figure["high"])
        comparisons.append({"system": system, "baseline": baseline, "metric": measure, **figure, "verdict": decided})
    return comparisons


def bounds(mean: Mean, top: float, lowest: float = 0, comparisons: int = 1) -> dict[str, Any]:
    margin = mean.margin(comparisons)[0] if mean.users >= FEWEST_USERS else np.nan
    return {
        end: share and share * top
        for end, share in interval(mean.value[0] / top, margin / top, lowest).model_dump().items()
    }


def _difference(pair: pl.DataFrame, system: str, measure: str, seed: int) -> Mean:
    """Written as a mean of each dialogue's pull on the difference, so that resampling users pairs the dialogues of
    those who met both systems, and keeps those who met one."""
    sign, score = pl.when(pl.col("system") == system).then(1).otherwise(-1), pl.col(measure)
    weight = sign * pl.len() / pl.len().over("system")
    pulls = pair.select((weight * score).mean() + weight * (score - score.mean().over("system")))
    mean = Resampler(pair["user"], seed).mean(pulls.to_numpy())
    users = min(pair.group_by("system").agg(pl.col("user").n_unique())["user"])
    return replace(mean, users=users)

"""How well scores agree with people's ratings."""

from typing import Any

import numpy as np
import polars as pl

from llmevalrec_core.dialogue.comparison import bounds
from llmevalrec_core.dialogue.factors import SCORES
from llmevalrec_core.evaluation.intervals import Resampler

COEFFICIENTS = ["pearson", "spearman", "kendall"]
RIVALS = ["one_call", "calibrated", "recall@10", "persuasiveness"]
"""What else stands beside the overall score, where there is any."""


def agreement(scores: pl.DataFrame, seed: int) -> dict[str, dict[str, Any]]:
    """For each score that people rated: the judge, and its rivals on the same dialogues."""
    found = {}
    for name in (name for name in SCORES if f"rated_{name}" in scores.columns):
        rated = scores.drop_nulls([name, f"rated_{name}"])
        rivals = [rival for rival in RIVALS if name == "overall" and rival in rated.columns and rated[rival].count()]
        columns = {"judge": name, **{rival: rival for rival in rivals}, "reply_length": "reply_length"}
        found[name] = {
            measure: _scopes(rated.select("system", "user", x=column, y=f"rated_{name}").drop_nulls(), seed)
            for measure, column in columns.items()
        }
    return found


def _scopes(pairs: pl.DataFrame, seed: int) -> dict[str, Any]:
    systems = pairs.group_by("system", maintain_order=True)
    overall = _coefficients(pairs)
    return {
        "all": overall | _pearson_bounds(pairs, overall["pearson"], seed),
        "within": {system: _coefficients(own) for (system,), own in systems},
        "between": _coefficients(systems.agg(pl.col("x", "y").mean())),
    }


def _coefficients(pairs: pl.DataFrame) -> dict[str, Any]:
    """Two points always lie on a line, and a constant has no correlation."""
    from scipy import stats  # slow to import

    x, y = pairs["x"].to_numpy(), pairs["y"].to_numpy()
    if len(x) < 3 or np.allclose(x, x[0]) or np.allclose(y, y[0]):
        return {"n": len(x), **dict.fromkeys(COEFFICIENTS)}
    tests = zip(COEFFICIENTS, (stats.pearsonr, stats.spearmanr, stats.kendalltau), strict=True)
    return {"n": len(x), **{name: float(test(x, y).statistic) for name, test in tests}}


def _pearson_bounds(pairs: pl.DataFrame, r: float | None, seed: int) -> dict[str, float | None]:
    """The interval, from each dialogue's pull on the coefficient (its influence function)."""
    if r is None:
        return {"pearson_low": None, "pearson_high": None}
    x, y = pairs.select((pl.col("x", "y") - pl.col("x", "y").mean()) / pl.col("x", "y").std(ddof=0)).to_numpy().T
    pulls = r + x * y - r * (x**2 + y**2) / 2
    ends = bounds(Resampler(pairs["user"], seed).mean(pulls[:, None]), 1, lowest=-1)
    return {"pearson_low": ends["low"], "pearson_high": ends["high"]}

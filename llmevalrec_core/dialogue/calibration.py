"""Puts the overall score on the scale of people's ratings."""

from typing import Any

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats

FEWEST_USERS = 10
FOLDS = 10


def calibrate(scores: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, Any] | None]:
    """Adds `calibrated`, the rating to expect, and says how far off it is. No user's ratings shape their own.

    A straight line has two parameters, which a few dozen ratings can settle.
    """
    rated = scores.drop_nulls("rated_overall") if "rated_overall" in scores.columns else scores.clear()
    raters = rated["user"].unique().sort()
    if len(raters) < FEWEST_USERS:
        return scores, None
    # Users who rated nothing are in a fold of their own, which is fitted on every rating.
    fold = scores["user"].replace_strict(raters, np.arange(len(raters)) % FOLDS, default=FOLDS).to_numpy()
    overall, rating = scores["overall"].to_numpy(), scores["rated_overall"].to_numpy()
    expected, usual = np.empty(len(fold)), np.empty(len(fold))
    for held_out in np.unique(fold):
        own, others = fold == held_out, (fold != held_out) & ~np.isnan(rating)
        intercept, slope = _line(overall[others], rating[others])
        expected[own] = np.clip(intercept + slope * overall[own], rating[others].min(), rating[others].max())
        usual[own] = np.median(rating[others])
    intercept, slope = _line(rated["overall"].to_numpy(), rated["rated_overall"].to_numpy())
    scores = scores.with_columns(calibrated=expected)
    return scores, {
        "ratings": rated.height,
        "users": len(raters),
        "intercept": intercept,
        "slope": slope,
        "error": float(np.nanmean(abs(expected - rating))),
        "error_without_judge": float(np.nanmean(abs(usual - rating))),
        "systems": dict(scores.group_by("system", maintain_order=True).agg(pl.col("calibrated").mean()).iter_rows()),
    }


def _line(x: Floats, y: Floats) -> tuple[float, float]:
    slope = float(np.cov(x, y, ddof=0)[0, 1] / x.var()) if np.ptp(x) else 0.0
    return float(y.mean() - slope * x.mean()), slope

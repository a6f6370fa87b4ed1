"""How well scores agree with people's ratings, and the overall score on the scale of those ratings."""

from copy import replace

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats
from llmevalrec_core.dialogue.judge import SCORES
from llmevalrec_core.dialogue.results import Correlations, RatingAgreement, RatingFit
from llmevalrec_core.evaluation.intervals import Resampler, interval

FEWEST_USERS = 5
"""For an interval. Scores come in steps, so fewer users may well all give the same one, and seem to leave no doubt."""
FEWEST_RATERS = 10
FOLDS = 10
RIVALS = ["one_call", "calibrated", "recall@10", "persuasiveness"]
"""What else stands beside the overall score, where there is any."""


def agreement(scores: pl.DataFrame, seed: int) -> dict[str, dict[str, RatingAgreement]]:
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


def _scopes(pairs: pl.DataFrame, seed: int) -> RatingAgreement:
    systems = pairs.group_by("system", maintain_order=True)
    return RatingAgreement(
        all=_with_interval(_correlations(pairs), pairs, seed),
        within={system: _correlations(own) for (system,), own in systems},
        between=_correlations(systems.agg(pl.col("x", "y").mean())),
    )


def _correlations(pairs: pl.DataFrame) -> Correlations:
    """Two points always lie on a line, and a constant has no correlation."""
    from scipy import stats  # slow to import

    x, y = pairs["x"].to_numpy(), pairs["y"].to_numpy()
    if len(x) < 3 or np.allclose(x, x[0]) or np.allclose(y, y[0]):
        return Correlations(n=len(x), pearson=None, spearman=None, kendall=None)
    pearson, spearman, kendall = (test(x, y).statistic for test in (stats.pearsonr, stats.spearmanr, stats.kendalltau))
    return Correlations(n=len(x), pearson=pearson, spearman=spearman, kendall=kendall)


def _with_interval(found: Correlations, pairs: pl.DataFrame, seed: int) -> Correlations:
    """Pearson's, from each dialogue's pull on the coefficient (its influence function)."""
    if (r := found.pearson) is None:
        return replace(found, pearson_low=None, pearson_high=None)
    x, y = pairs.select((pl.col("x", "y") - pl.col("x", "y").mean()) / pl.col("x", "y").std(ddof=0)).to_numpy().T
    mean = Resampler(pairs["user"], seed).mean((r + x * y - r * (x**2 + y**2) / 2)[:, None])
    ends = interval(r, mean.margin()[0] if mean.users >= FEWEST_USERS else np.nan, lowest=-1)
    return replace(found, pearson_low=ends.low, pearson_high=ends.high)


def calibrate(scores: pl.DataFrame) -> tuple[pl.DataFrame, RatingFit | None]:
    """Adds `calibrated`, the rating to expect, and says how far off it is. No user's ratings shape their own.

    A straight line has two parameters, which a few dozen ratings can settle.
    """
    rated = scores.drop_nulls("rated_overall") if "rated_overall" in scores.columns else scores.clear()
    raters = rated["user"].unique().sort()
    if len(raters) < FEWEST_RATERS:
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
    return scores, RatingFit(
        ratings=rated.height,
        users=len(raters),
        intercept=intercept,
        slope=slope,
        error=float(np.nanmean(abs(expected - rating))),
        error_without_judge=float(np.nanmean(abs(usual - rating))),
        systems=dict(scores.group_by("system", maintain_order=True).agg(pl.col("calibrated").mean()).iter_rows()),
    )


def _line(x: Floats, y: Floats) -> tuple[float, float]:
    slope = float(np.cov(x, y, ddof=0)[0, 1] / x.var()) if np.ptp(x) else 0.0
    return float(y.mean() - slope * x.mean()), slope

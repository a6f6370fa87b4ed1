"""How far the agent can be trusted, judged on real clicks of users that it was not fitted on."""

from typing import Any

import numpy as np
import polars as pl

from llmevalrec_core.evaluation.estimates import MIN_REAL_USERS
from llmevalrec_core.evaluation.evidence import Outcomes
from llmevalrec_core.evaluation.intervals import Resampler, interval
from llmevalrec_core.evaluation.metrics import Ranking

BINS = 10
ONE_SIDED = 1.645


def check_trust(real: Outcomes, signals: pl.DataFrame, seed: int) -> dict[str, Any]:
    """`passed` is None where there are too few real clicks to tell. `signals` are the agent's, on any slates."""
    auc = Resampler(real.log["user_id"], seed).mean(real.clicks.metrics(Ranking(real.slates, real.probabilities)))
    checked = auc.users >= MIN_REAL_USERS
    return {
        "passed": bool(auc.value[0] - ONE_SIDED * auc.error[0] > 0.5 + 1e-9) if checked else None,
        "impressions": real.log.height,
        "click_auc": interval(auc.value[0], auc.margin()[0]),
        "click_rate": _click_rates(real),
        "calibration": _calibration_curve(real),
        "position_bias": _position_bias(signals),
    }


def _click_rates(real: Outcomes) -> dict[str, float] | None:
    if real.log.is_empty():
        return None
    return {"agent": float(real.probabilities.mean()), "real": float(real.clicks.clicked.mean())}


def _calibration_curve(real: Outcomes) -> list[dict[str, float]]:
    """Click rates in bins of rising probability."""
    shown = pl.DataFrame({"agent": real.probabilities, "real": real.clicks.clicked})
    bins = ((pl.col("agent").rank("min") - 1) * BINS // pl.len()).alias("bin")
    return shown.group_by(bins).agg(pl.all().mean(), candidates=pl.len()).sort("bin").drop("bin").to_dicts()


def _position_bias(signals: pl.DataFrame) -> float:
    """How many grades more the first candidate of a prompt gets than the last. Other agents see no order."""
    if "place" not in signals or signals.is_empty():
        return 0.0
    return float(np.nan_to_num(signals.select(-pl.cov("grade", "place") / pl.var("place")).item()))

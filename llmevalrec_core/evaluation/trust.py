"""How far the agent can be trusted, judged on real clicks of users that it was not fitted on."""

import numpy as np
import polars as pl

from llmevalrec_core.evaluation.estimates import MIN_REAL_USERS
from llmevalrec_core.evaluation.evidence import Outcomes
from llmevalrec_core.evaluation.intervals import Resampler, interval
from llmevalrec_core.evaluation.metrics import Ranking
from llmevalrec_core.evaluation.results import ClickRates, Trust

BINS = 10
ONE_SIDED = 1.645


def check_trust(real: Outcomes, signals: pl.DataFrame, seed: int) -> Trust:
    """`signals` are the agent's, on any slates."""
    auc = Resampler(real.log["user_id"], seed).mean(real.clicks.metrics(Ranking(real.slates, real.probabilities)))
    shown = pl.DataFrame({"agent": real.probabilities, "real": real.clicks.clicked})
    bins = ((pl.col("agent").rank("min") - 1) * BINS // pl.len()).alias("bin")
    curve = shown.group_by(bins).agg(pl.all().mean(), candidates=pl.len()).sort("bin").drop("bin")
    return Trust(
        passed=bool(auc.value[0] - ONE_SIDED * auc.error[0] > 0.5 + 1e-9) if auc.users >= MIN_REAL_USERS else None,
        impressions=real.log.height,
        click_auc=interval(auc.value[0], auc.margin()[0]),
        click_rate=ClickRates(**shown.mean().row(0, named=True)) if shown.height else None,
        calibration=[ClickRates(**row) for row in curve.to_dicts()],
        position_bias=_position_bias(signals),
    )


def trust_notes(trust: Trust) -> list[str]:
    if trust.passed is None and trust.impressions:
        return ["Too few users of the real log have a click to check the agent or correct its figures."]
    if trust.passed is False:
        return [f"The agent failed its trust check, at a click AUC of {trust.click_auc.value:.3f}."]
    return []


def _position_bias(signals: pl.DataFrame) -> float:
    """How many grades more the first candidate of a prompt gets than the last. Other agents see no order."""
    if "place" not in signals or signals["place"].count() < 2:
        return 0.0
    return float(np.nan_to_num(signals.select(-pl.cov("grade", "place") / pl.var("place")).item()))

"""Puts the figures of a simulation together."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats, Groups
from llmevalrec_core.data.times import before
from llmevalrec_core.evaluation.breakdown import by_day_and_segment
from llmevalrec_core.evaluation.comparisons import compare, figures
from llmevalrec_core.evaluation.estimates import Estimator
from llmevalrec_core.evaluation.evidence import Evidence, Measured, Outcomes, measure_real
from llmevalrec_core.evaluation.metrics import METRICS
from llmevalrec_core.evaluation.trust import check_trust
from llmevalrec_core.settings.verdicts import VerdictSettings


@dataclass(frozen=True)
class Contestant:
    simulated: Measured
    real_scores: Floats
    """For the candidates of the real log; NaN where the ranker has none."""


@dataclass(frozen=True)
class Trial:
    """What the rankers are judged on."""

    simulated: Outcomes
    real: Outcomes
    signals: pl.DataFrame
    """A sample of the agent's signals."""
    logged: bool
    """Whether the simulated slates are the production ranker's."""


@dataclass(frozen=True)
class Weighed:
    """The evidence on each ranker, and the estimator that turns it into figures."""

    estimator: Estimator
    evidence: dict[str, Evidence]
    trust: dict[str, Any]


def weigh(trial: Trial, contestants: Mapping[str, Contestant], settings: VerdictSettings, seed: int) -> Weighed:
    trust = check_trust(trial.real, trial.signals, seed)
    scores = {
        name: unseen_only(own.real_scores, trial.real.log, settings.trained_until.get(name))
        for name, own in contestants.items()
    }
    real, position = measure_real(trial.real, scores, settings.position_bias)
    return Weighed(
        Estimator(trial.simulated, trial.real, trial.logged, trust["passed"] is not False, seed),
        {name: Evidence(own.simulated, real[name]) for name, own in contestants.items()},
        trust | {"display_bias": position.power if position else None},
    )


def summarize(
    trial: Trial, contestants: Mapping[str, Contestant], baseline: str, settings: VerdictSettings, seed: int
) -> dict[str, Any]:
    """The summary's `rankers`, `comparisons`, `trust` and `breakdown`. The baseline may have failed."""
    weighed = weigh(trial, contestants, settings, seed)
    estimator, evidence = weighed.estimator, weighed.evidence
    challengers = [name for name in evidence if name != baseline and baseline in evidence]
    metric, column = settings.metric, METRICS.index(settings.metric)
    estimates = {name: estimator.estimate(own) for name, own in evidence.items()}
    corrected = {
        name: (evidence[name].simulated.expected + own.value - own.simulated)[:, column]
        for name, own in estimates.items()
    }
    return {
        "rankers": {name: figures(own) for name, own in estimates.items()},
        "comparisons": [
            {"ranker": name, "baseline": baseline, "metric": metric}
            | compare(estimator, evidence[name], evidence[baseline], metric, len(challengers))
            for name in challengers
        ],
        "trust": weighed.trust,
        "breakdown": by_day_and_segment(trial.simulated.log, corrected, estimator.weights),
    }


def unseen_only(scores: Floats, log: pl.DataFrame, trained_until: datetime | None) -> Floats:
    """NaN in the impressions whose clicks the ranker may have been trained on."""
    if trained_until is None:
        return scores
    seen = before(log["time"], trained_until).to_numpy()
    return np.where(Groups.of(log["candidates"]).spread(seen), np.nan, scores)


def count_impressions(slates: pl.DataFrame, simulated: Outcomes) -> dict[str, Any]:
    """Of those that were to be scored. In expectation, every slate with two candidates has its metrics."""
    scored = int((simulated.slates.sizes > 1).sum())
    skipped = {
        "the model failed": int(slates["scored"].sum()) - simulated.log.height,
        "one candidate": simulated.log.height - scored,
    }
    return {"scored": scored, "skipped": {reason: count for reason, count in skipped.items() if count}}

"""Puts the summary of a simulated A/B test together."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import polars as pl

from llmevalrec_core.arrays import Floats
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.errors import InputError, RankerError
from llmevalrec_core.evaluation.ab_test import Experiment
from llmevalrec_core.evaluation.breakdown import variety
from llmevalrec_core.evaluation.evidence import Outcomes
from llmevalrec_core.evaluation.favour import Favour, favours
from llmevalrec_core.evaluation.summary import unseen_only
from llmevalrec_core.evaluation.trust import check_trust
from llmevalrec_core.report.lift_words import lift_answer
from llmevalrec_core.settings.simulate import ABTestSettings, PageSettings
from llmevalrec_core.simulation.environment import Environment

SHARED = 0.4
"""An arm shares its features with the agent if they explain this much of its ordering."""


@dataclass(frozen=True)
class Arm:
    log: pl.DataFrame
    """What it showed, day after day."""
    overlap: float
    """With the agent's features, on its last day."""
    real_scores: Floats
    """For the candidates of the real log; NaN where it has none."""


def summarize_arms(
    arms: Mapping[str, Arm | RankerError], environment: Environment, real: pl.DataFrame, settings: ABTestSettings
) -> dict[str, Any]:
    """All of the summary but the agent and its cost. `real` has the agent's held-out probabilities."""
    finished = {name: arm for name, arm in arms.items() if isinstance(arm, Arm)}
    logs, dataset, outcomes = _same_visits(finished), environment.dataset, Outcomes(real)
    experiment = Experiment(logs, PageSettings.within(settings), settings.seed)
    trust, baseline = check_trust(outcomes, pl.DataFrame(), settings.seed), next(iter(arms))
    figures = {
        name: experiment.figures(name) | _variety(logs[name], environment) | {"overlap": arm.overlap}
        for name, arm in finished.items()
    }
    challengers = [name for name in finished if name != baseline and baseline in finished]
    unseen = {
        name: unseen_only(arm.real_scores, real, settings.trained_until.get(name)) for name, arm in finished.items()
    }
    favour = favours(outcomes, unseen, baseline, settings.seed)
    scored = max((log.height for log in logs.values()), default=0)
    skipped = dataset.slates.height - scored
    summary = {
        "metric": "ctr",
        "protocol": "closed loop",
        "days": [day.isoformat() for day in experiment.days.unique().sort()] if logs else [],
        "users": dataset.slates["user_id"].n_unique(),
        "page": dict(experiment.page),
        "notes": [*filter(None, [settings.note]), *dataset.notes, *_sharing(finished)],
        "rankers": {name: figures.get(name) or {"error": str(arm)} for name, arm in arms.items()},
        "comparisons": [_checked(experiment.compare(name, baseline), trust, favour.get(name)) for name in challengers],
        "trust": {name: trust[name] for name in ("passed", "impressions", "click_auc")},
        "impressions": {"scored": scored, "skipped": {"not made in every arm": skipped} if skipped else {}},
    }
    return {"answer": lift_answer(summary), **summary}


def all_clicks(arms: Mapping[str, Arm | RankerError]) -> pl.DataFrame:
    """A row for each article that each arm showed."""
    lists = {"article_id": "candidates", "position": "positions", "probability": "probability", "clicked": "clicked"}
    tables = [
        arm.log.select("impression_id", "user_id", **lists, time="time", ranker=pl.lit(name)).explode(*lists)
        for name, arm in arms.items()
        if isinstance(arm, Arm)
    ]
    return pl.concat(tables) if tables else pl.DataFrame()


def _checked(row: dict[str, Any], trust: dict[str, Any], favour: Favour | None) -> dict[str, Any]:
    row |= {"real_auc": favour and {"expected": favour.expected, "observed": favour.observed}}
    if trust["passed"] is False:
        return row | {"verdict": "withheld", "reason": "the agent predicts real clicks no better than chance"}
    if favour and row["verdict"] != "undecided" and favour.discredits(row["value"]):
        winner = row["ranker" if row["value"] > 0 else "baseline"]
        return row | {"verdict": "withheld", "reason": f"real clicks show that the agent overrates {winner}"}
    return row


def _same_visits(arms: Mapping[str, Arm]) -> dict[str, pl.DataFrame]:
    """A visit that the model failed on in one arm is left out of all."""
    if not arms:
        return {}
    visits = (arm.log.select("impression_id") for arm in arms.values())
    common = reduce(lambda kept, own: kept.join(own, on="impression_id"), visits)
    if common.is_empty():
        raise InputError("No reader was shown anything: they have read every candidate. Give --news more articles.")
    return {name: arm.log.join(common, on="impression_id", maintain_order="left") for name, arm in arms.items()}


def _variety(log: pl.DataFrame, environment: Environment) -> dict[str, float]:
    slates = Slates(log, environment.catalogue)
    available = environment.dataset.slates["candidates"].explode().n_unique()
    return variety(slates.groups, slates.articles, environment.catalogue.vectors, available)


def _sharing(arms: Mapping[str, Arm]) -> list[str]:
    return [
        f"{name} shares its features with the agent (they explain {arm.overlap:.0%} of its ordering), so it may do "
        "better here than with real readers."
        for name, arm in arms.items()
        if arm.overlap >= SHARED
    ]

"""Puts the summary of a simulated A/B test together."""

from collections.abc import Collection, Mapping
from copy import replace
from dataclasses import dataclass
from functools import reduce

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.errors import InputError, RankerError
from llmevalrec_core.evaluation.ab_test import Experiment
from llmevalrec_core.evaluation.arm_rates import ArmRates
from llmevalrec_core.evaluation.breakdown import variety
from llmevalrec_core.evaluation.estimates import MIN_REAL_USERS
from llmevalrec_core.evaluation.evidence import Outcomes, measure_real
from llmevalrec_core.evaluation.intervals import Resampler
from llmevalrec_core.evaluation.metrics import Ranking
from llmevalrec_core.evaluation.position import slots_of
from llmevalrec_core.evaluation.results import (
    ABTestSummary,
    ArmComparison,
    Counts,
    Failure,
    RealAUC,
    Run,
    TrustCheck,
    Variety,
)
from llmevalrec_core.evaluation.screening import LEAK, Lead, credible
from llmevalrec_core.evaluation.summary import unseen_only
from llmevalrec_core.evaluation.trust import ONE_SIDED, check_trust
from llmevalrec_core.rankers.builtin import BUILT_IN
from llmevalrec_core.settings.simulate import ABTestSettings, PageSettings
from llmevalrec_core.simulation.environment import Environment

SHARED = 0.4
"""An arm shares its features with the agent if they explain this much of its ordering."""


@dataclass(frozen=True)
class ArmLog:
    log: pl.DataFrame
    """What an arm showed, day after day."""
    overlap: float
    """With the agent's features, on its last day."""
    real_scores: Floats
    """For the candidates of the real log; NaN where it has none."""


@dataclass(frozen=True)
class AUCGap:
    """A challenger's AUC on the real log, less the baseline's.

    Both rankers order the real log's slates: the agent expects some gap there, and the clicks show one.
    """

    expected: float
    observed: float
    observed_error: float
    gap_error: float
    leaked: Collection[str] = ()
    """Those of the two whose lead looks like the result of training on the real log."""

    def discredits(self, lift: float) -> bool:
        """Whether the agent clearly overrates the winner, and the real clicks do not bear the win out."""
        side = np.sign(lift)
        is_overrated = side * (self.expected - self.observed) > ONE_SIDED * self.gap_error
        return bool(is_overrated and side * self.observed < ONE_SIDED * self.observed_error)


def summarize_arms(
    arms: Mapping[str, ArmLog | RankerError],
    environment: Environment,
    real: pl.DataFrame,
    run: Run,
    page: PageSettings,
    settings: ABTestSettings,
) -> ABTestSummary:
    """`real` has the agent's held-out probabilities."""
    finished = {name: arm for name, arm in arms.items() if isinstance(arm, ArmLog)}
    logs, outcomes, baseline = _same_visits(finished), Outcomes(real), next(iter(arms))
    trust = check_trust(outcomes, pl.DataFrame(), settings.seed)
    challengers = [name for name in finished if name != baseline and baseline in finished]
    unseen = {
        name: unseen_only(arm.real_scores, real, settings.trained_until.get(name)) for name, arm in finished.items()
    }
    gaps = _auc_gaps(outcomes, unseen, baseline, settings.seed)
    experiment = Experiment(logs, page, settings.seed, _arm_rates(logs, Slates(real, environment.catalogue), unseen))
    may_leak = {spec.name for spec in settings.rankers if spec.source not in BUILT_IN} - {*settings.trained_until}
    scored = max((log.height for log in logs.values()), default=0)
    days = [day.isoformat() for day in experiment.days.unique().sort()] if logs else []
    return ABTestSummary(
        **replace(run, protocol="closed loop", days=days, notes=[*run.notes, *_sharing(finished)]).model_dump(),
        metric="ctr",
        rankers={
            name: experiment.arm(name, _variety(logs[name], environment), arm.overlap)
            if isinstance(arm, ArmLog)
            else Failure(error=str(arm))
            for name, arm in arms.items()
        },
        comparisons=[
            _checked(experiment.compare(name, baseline), trust, gaps.get(name), may_leak) for name in challengers
        ],
        impressions=Counts.of(scored, {"not made in every arm": environment.dataset.slates.height - scored}),
        page=experiment.page,
        trust=TrustCheck(passed=trust.passed, impressions=trust.impressions, click_auc=trust.click_auc),
    )


def all_clicks(arms: Mapping[str, ArmLog | RankerError]) -> pl.DataFrame:
    """A row for each article that each arm showed."""
    lists = {"article_id": "candidates", "position": "positions", "probability": "probability", "clicked": "clicked"}
    tables = [
        arm.log.select("impression_id", "user_id", **lists, time="time", ranker=pl.lit(name)).explode(*lists)
        for name, arm in arms.items()
        if isinstance(arm, ArmLog)
    ]
    return pl.concat(tables) if tables else pl.DataFrame()


def _arm_rates(logs: Mapping[str, pl.DataFrame], real: Slates, scores: Mapping[str, Floats]) -> dict[str, ArmRates]:
    if not (logs and real.log["clicked"].list.any().any()):
        return {}
    rankings = {name: Ranking(real.groups, scores[name]) for name in logs}
    production = next(iter(rankings.values()))
    slots = slots_of(real.log, production)
    slots = real.positions if slots is None else slots
    return {
        name: ArmRates.of(
            log, real, scores[name], slots, credible(real.log, production) & credible(real.log, rankings[name])
        )
        for name, log in logs.items()
    }


def _auc_gaps(real: Outcomes, scores: Mapping[str, Floats], baseline: str, seed: int) -> dict[str, AUCGap]:
    """For the rankers that can be compared with the baseline on enough of the real log."""
    if baseline not in scores or real.log.is_empty():
        return {}
    measured, users, found = measure_real(real, scores, None)[0], Resampler(real.log["user_id"], seed), {}
    for name, own in measured.items():
        difference = own - measured[baseline]
        expected, observed = difference.expected[:, 0], difference.clicked[:, 0]
        mean = users.mean(np.column_stack([expected, observed, expected - observed]))
        if mean.users >= MIN_REAL_USERS:
            first, second = own.clicked[:, 0], measured[baseline].clicked[:, 0]
            leads = {name: Lead(first, second, users), baseline: Lead(second, first, users)}
            leaked = {one for one, lead in leads.items() if lead.is_incredible() or lead.fades()}
            found[name] = AUCGap(mean.value[0], mean.value[1], mean.error[1], mean.error[2], leaked)
    return found


def _checked(row: ArmComparison, trust: TrustCheck, gap: AUCGap | None, may_leak: Collection[str]) -> ArmComparison:
    real_auc = RealAUC(expected=gap.expected, observed=gap.observed) if gap else None
    row, lift = replace(row, real_auc=real_auc), row.value or 0
    if trust.passed is False:
        return replace(row, verdict="withheld", reason="the agent predicts real clicks no better than chance")
    if not gap or row.verdict == "undecided":
        return row
    winner = row.ranker if lift > 0 else row.baseline
    if winner in gap.leaked and winner in may_leak:
        return replace(row, verdict="withheld", reason=LEAK.format(winner))
    if gap.discredits(lift):
        return replace(row, verdict="withheld", reason=f"real clicks show that the agent overrates {winner}")
    return row


def _same_visits(arms: Mapping[str, ArmLog]) -> dict[str, pl.DataFrame]:
    """A visit that the model failed on in one arm is left out of all."""
    if not arms:
        return {}
    visits = (arm.log.select("impression_id") for arm in arms.values())
    common = reduce(lambda kept, own: kept.join(own, on="impression_id"), visits)
    if common.is_empty():
        raise InputError("No reader was shown anything: they have read every candidate. Give --news more articles.")
    return {name: arm.log.join(common, on="impression_id", maintain_order="left") for name, arm in arms.items()}


def _variety(log: pl.DataFrame, environment: Environment) -> Variety:
    slates = Slates(log, environment.catalogue)
    available = environment.dataset.slates["candidates"].explode().n_unique()
    return variety(slates.groups, slates.articles, environment.catalogue.vectors, available)


def _sharing(arms: Mapping[str, ArmLog]) -> list[str]:
    return [
        f"{name} shares its features with the agent (they explain {arm.overlap:.0%} of its ordering), so it may do "
        "better here than with real readers."
        for name, arm in arms.items()
        if arm.overlap >= SHARED
    ]

"""A challenger beside the baseline, on the real impressions that may judge both. No third ranker has a say in it."""

from copy import replace
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from llmevalrec_core.arrays import Flags, Floats
from llmevalrec_core.evaluation.estimates import Estimate, Estimator
from llmevalrec_core.evaluation.evidence import Evidence, Measured, Outcomes, without_position
from llmevalrec_core.evaluation.metrics import Ranking
from llmevalrec_core.evaluation.results import Comparison, Verdict
from llmevalrec_core.evaluation.screening import LEAK, SELECTIVE, Lead, credible, is_scattered, is_selective, is_unseen


@dataclass(frozen=True, eq=False)
class ScoredRanker:
    """One ranker on both logs."""

    name: str
    simulated: Measured
    scores: Floats
    """For the candidates of the real log; NaN where the ranker has none, or was trained on them."""
    outcomes: Outcomes
    is_own: bool
    """Whether it is the user's, and so may have chosen the log's order."""
    may_leak: bool
    """Whether nobody has said what it was trained on."""

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.outcomes.slates, self.scores)

    @cached_property
    def real(self) -> Measured:
        return self.outcomes.measure_ranking(self.ranking)

    @cached_property
    def credible(self) -> Flags:
        return credible(self.outcomes.log, self.ranking)


@dataclass(frozen=True, eq=False)
class Pairing:
    """Of the baseline alone, or of the baseline and then one challenger."""

    estimator: Estimator
    rankers: list[ScoredRanker]
    rows: Flags
    """The real impressions that count: scored by both, and not a bot's."""
    evidence: list[Evidence]
    power: float | None
    """By which attention falls with position."""

    @classmethod
    def of(cls, estimator: Estimator, rankers: list[ScoredRanker], position_bias: float | None) -> Self:
        rows = np.all([own.credible & ~own.ranking.unscored for own in rankers], axis=0)
        production = rankers[0].ranking if rankers[0].is_own else None
        displayed, scores = [own.real.only(rows) for own in rankers], [own.scores for own in rankers]
        real, power = without_position(estimator.real, rows, displayed, scores, production, position_bias)
        evidence = [Evidence(own.simulated, even) for own, even in zip(rankers, real, strict=True)]
        return cls(estimator, rankers, rows, evidence, power)

    @cached_property
    def estimate(self) -> Estimate:
        """Of the last ranker."""
        return self.estimator.estimate(self.evidence[-1])

    @cached_property
    def gain(self) -> Evidence:
        return self.evidence[1] - self.evidence[0]

    @cached_property
    def difference(self) -> Estimate:
        return self.estimator.difference(self.evidence[1], self.evidence[0])

    @property
    def is_same(self) -> bool:
        """Whether the two order every slate alike."""
        real = self.gain.real.standing[self.estimator.real.slates.spread(self.rows)]
        return bool(self.estimator.weights.any() and not (real.any() or self.gain.simulated.standing.any()))

    @property
    def credible(self) -> Flags:
        """The real impressions that are not a bot's."""
        return self.rankers[0].credible & self.rankers[-1].credible

    def screened(self, row: Comparison) -> Comparison:
        """Withheld, if the real log cannot be trusted to give its verdict."""
        reason = self.objections.get(row.verdict)
        return replace(row, verdict="withheld", reason=reason) if reason else row

    @cached_property
    def objections(self) -> dict[Verdict, str]:
        """The verdicts that the real log cannot be trusted to give, each with the reason."""
        if self.difference.basis != "corrected":
            return {}
        for own, rival in (self.rankers, self.rankers[::-1]):
            outcomes = np.column_stack([rival.real.clicked[:, 0], self.estimator.real.agent_metrics[:, 0]])
            if is_selective(~own.ranking.unscored, outcomes, self.estimator.real_users):
                return dict.fromkeys(["better", "worse", "undecided"], SELECTIVE.format(own.name))
        reasons: dict[Verdict, str | None] = {"better": self._suspicion(1), "worse": self._suspicion(0)}
        return {verdict: reason for verdict, reason in reasons.items() if reason}

    def _suspicion(self, side: int) -> str | None:
        """Why a lead of this ranker might come from having seen the clicks, or from the choice of impressions."""
        estimator, winner = self.estimator, self.rankers[side]
        patchy = [own.name for own in self.rankers if is_scattered(~own.ranking.unscored)]
        if not (winner.may_leak or patchy):
            return None
        own, rival = self.evidence[side], self.evidence[1 - side]
        lead = Lead(own.real.clicked[:, 0], rival.real.clicked[:, 0], estimator.real_users)
        later = estimator.simulated_users.mean((own - rival).simulated.expected, estimator.weights)
        # Production's scores are most often those that it served with, so its lead needs no such witness.
        centre, least = self.difference.centre[0], self.difference.ends()[0, 0]
        lacks_witness = side == 1 and estimator.trusted and is_unseen(centre, least, later)
        if not (lacks_witness or lead.is_incredible() or lead.fades()):
            return None
        return SELECTIVE.format(patchy[0]) if patchy else LEAK.format(winner.name)

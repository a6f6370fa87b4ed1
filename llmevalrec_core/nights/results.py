"""The summaries of a night and of a backfill."""

from llmevalrec_core.evaluation import wording
from llmevalrec_core.evaluation.results import Comparison, Figure, Section, SimulationSummary, Verdict, deciding


class Outcome(Figure):
    verdict: Verdict
    reason: str | None = None


class Cumulative(Outcome):
    """The verdict over all nights so far."""

    nights: int
    real_days: int
    real_impressions: int


class TrendPoint(Section):
    date: str
    night: Outcome
    cumulative: Outcome


class Standing(Cumulative, Comparison):
    """One version of a challenger against one version of the baseline, over all the nights on which they met."""

    version: str
    baseline_version: str
    first: str
    last: str
    current: bool
    """Whether they met on the last night."""
    trend: list[TrendPoint]


class NightSummary(SimulationSummary):
    date: str
    series: str
    cumulative: list[Standing]

    @property
    def standings(self) -> list[Standing]:
        """The cumulative verdicts on the versions that ran that night."""
        return deciding(row for row in self.cumulative if row.current)

    @property
    def answer_alone(self) -> str:
        return super().answer

    @property
    def answer(self) -> str:
        if not self.standings:
            return self.answer_alone
        sentence, nights = wording.answer(self, self.standings), max(row.nights for row in self.standings)
        return f"After {nights} night{'s' * (nights > 1)}: {sentence[0].lower()}{sentence[1:]}"

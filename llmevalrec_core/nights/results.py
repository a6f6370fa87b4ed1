"""The summaries of a night and of a backfill."""

import datetime
from collections.abc import Mapping
from typing import Self

from llmevalrec_core.evaluation import wording
from llmevalrec_core.evaluation.results import Comparison, Figure, Section, SimulationSummary, Verdict, deciding
from llmevalrec_core.llm.usage import Usage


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
        nights = wording.counted(max(row.nights for row in self.standings), "night")
        return wording.answer(self.standings, self.errors, f"after {nights}, ")


class BackfillSummary(NightSummary):
    """The last night's summary, with what all the nights cost."""

    days: dict[str, NightSummary]  # type: ignore[assignment]
    """Each night's own."""

    @classmethod
    def of(cls, nights: Mapping[datetime.date, NightSummary]) -> Self:
        days = {str(day): nights[day] for day in sorted(nights)}
        llm = sum((own.llm for own in nights.values()), Usage())
        return cls.model_validate(nights[max(nights)].model_dump() | {"days": days, "llm": llm})

    @property
    def errors(self) -> dict[str, str]:
        return {name: f"On {day}: {error}" for day, own in self.days.items() for name, error in own.errors.items()}


class SkippedNight(Section):
    date: str
    answer: str

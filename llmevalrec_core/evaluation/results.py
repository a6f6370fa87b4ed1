"""What a comparison of rankers finds. `summary.json`, the report, the terminal and the API's frames are views of it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, SerializerFunctionWrapHandler, model_serializer

from llmevalrec_core.evaluation import wording
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.settings.simulate import PageSettings

Verdict = Literal["better", "worse", "undecided", "withheld"]
Basis = Literal["corrected", "simulated", "observed"]
"""Simulated clicks corrected by real ones, simulated clicks alone, or real clicks alone."""


class Section(BaseModel):
    """A part of a summary. A field that is not given is left out of the JSON. `copy.replace` makes a changed one."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_serializer(mode="wrap")
    def _serialize(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        given = {name: value for name, value in dump(self).items() if name in self.model_fields_set}
        return {"answer": self.answer, **given} if isinstance(self, Summary) else given


class CostPlan(Section):
    """The summary of a dry run."""

    llm: Usage


class Summary(Section):
    notes: list[str] = []
    llm: Usage

    @property
    def answer(self) -> str:
        """The outcome in a sentence."""
        raise NotImplementedError

    @property
    def errors(self) -> dict[str, str]:
        """Why each ranker or system that has no figures failed."""
        return {}


class Failure(Section):
    error: str


class Counts(Section):
    scored: int
    skipped: dict[str, int]
    """By reason."""

    @classmethod
    def of(cls, scored: int, *skipped: Mapping[str, int]) -> Self:
        return cls(scored=scored, skipped=sum(map(Counter, skipped), Counter[str]()))


class Figure(Section):
    """The best estimate of a figure on real users, with its 95% interval. None where nothing was measured."""

    value: float | None
    low: float | None
    high: float | None
    simulated: float | None = None
    observed: float | None = None
    """On the real log alone."""
    actual: float | None = None
    """On the labels that `validate` hid."""
    basis: Basis | None = None


class Pair(Section):
    ranker: str
    baseline: str
    metric: str


class ABTestSize(Section):
    """A real A/B test that would confirm a lift."""

    impressions: int
    days: int | None


class Exploration(Section):
    """Random slates in this share of so many impressions would settle a lift that lacks overlap."""

    share: float
    impressions: int


class Comparison(Figure, Pair):
    """A challenger less the baseline. For the metric `ctr` it is the relative lift: 0.05 is 5% more clicks."""

    verdict: Verdict
    reason: str | None = None
    """Why the verdict is withheld."""
    more_impressions: int | None = None
    """Real impressions that would settle an undecided comparison."""
    unshown_share: float | None = None
    """The share of the challenger's slots that hold an article which the baseline did not show."""
    ab_test: ABTestSize | None = None
    exploration: Exploration | None = None
    max_loss: float | None = None
    within_max_loss: bool | None = None
    """Whether it loses at most `max_loss` of the clicks. None if the interval leaves that open."""


def deciding[C: Comparison](comparisons: Iterable[C]) -> list[C]:
    """One for each challenger: its lift in clicks where there is one."""
    chosen: dict[str, C] = {}
    for row in comparisons:
        if row.metric == "ctr" or row.ranker not in chosen:
            chosen[row.ranker] = row
    return list(chosen.values())


def errors_of(results: Mapping[str, object]) -> dict[str, str]:
    return {name: own.error for name, own in results.items() if isinstance(own, Failure)}


class RankerSummary[R, C: Comparison](Summary):
    metric: str
    rankers: dict[str, R | Failure]
    """The baseline comes first."""
    comparisons: list[C]
    impressions: Counts

    @property
    def measured(self) -> dict[str, R]:
        return {name: own for name, own in self.rankers.items() if not isinstance(own, Failure)}

    @property
    def errors(self) -> dict[str, str]:
        return errors_of(self.rankers)

    @property
    def verdicts(self) -> list[C]:
        return deciding(self.comparisons)


class ScoreSummary(RankerSummary[dict[str, Figure], Comparison]):
    """Each ranker has a figure for each metric."""

    @property
    def answer(self) -> str:
        if self.comparisons or self.errors:
            return wording.answer(self.verdicts, self.errors)
        ((name, auc),) = ((name, figures["auc"]) for name, figures in self.measured.items())
        whose = " for simulated readers only" if auc.basis == "simulated" else ""
        return f"With nothing to compare it to, {name} has an AUC of {wording.three_places(auc.value)}{whose}."


class Graded(Section):
    graded: int
    of: int


class Grading(Section):
    """How many impressions of each log Claude graded, and whether that was worth it."""

    real: Graded
    simulated: Graded
    share: float
    """Of Claude's difference from the embedded agent, the part that was applied."""
    rest_usd: float
    """What grading the rest would cost, without a batch."""
    narrowing: float
    """The share by which grading the rest would narrow an interval."""
    gain: Figure
    """Claude's click AUC less the embedded agent's, on real clicks of users that neither was fitted on."""


class Run(Section):
    """What was simulated, by which agent, and at what cost."""

    protocol: str
    days: list[str]
    users: int
    notes: list[str] = []
    agent: str
    prompt: str | None = None
    grading: Grading | None = None
    llm: Usage


class TrustCheck(Section):
    """How well the agent predicts the real clicks of users that it was not fitted on."""

    passed: bool | None
    """None where there are too few real clicks to tell."""
    impressions: int
    click_auc: Figure


class ClickRates(Section):
    agent: float
    real: float
    candidates: int | None = None


class Trust(TrustCheck):
    click_rate: ClickRates | None
    calibration: list[ClickRates]
    """In bins of rising probability."""
    position_bias: float
    """How many grades more the first candidate of a prompt gets than the last."""
    display_bias: float | None = None
    """The power by which real readers' attention falls with display position."""


class Segment(Section):
    impressions: int
    rankers: dict[str, float]
    definition: str = ""
    differences: dict[str, Figure] = {}
    """Each challenger less the baseline. A day has none."""


class Breakdown(Section):
    by_day: dict[str, Segment]
    by_segment: dict[str, Segment]


class Variety(Section):
    coverage: float
    """The share of the available articles that anyone is shown."""
    diversity: float
    """One less the mean cosine within a slate."""


class SimulationSummary(ScoreSummary, Run):
    trust: Trust
    breakdown: Breakdown
    variety: dict[str, Variety]


class Arm(Variety):
    ctr: Figure
    clicks: int
    no_click: float
    daily_ctr: list[float]
    daily_skill: list[float]
    """0 is a random slate, and 1 the slate that the agent likes best."""
    overlap: float
    """How much of the arm's ordering the agent's own features explain."""


class LiftAtBias(Figure):
    position_bias: float


class RealAUC(Section):
    """A challenger's AUC on the real log less the baseline's: as the agent expects it, and as the clicks show it."""

    expected: float
    observed: float


class ArmComparison(Comparison):
    difference: float
    daily_lift: list[float]
    by_position_bias: list[LiftAtBias]
    real_auc: RealAUC | None = None


class ABTestSummary(RankerSummary[Arm, ArmComparison], Run):
    page: PageSettings
    trust: TrustCheck

    @property
    def answer(self) -> str:
        if self.comparisons or self.errors:
            return wording.answer(self.verdicts, self.errors)
        ((name, arm),) = self.measured.items()
        gain = wording.lift((arm.ctr.value or 0) / self.page.base_ctr - 1)
        return f"For simulated readers only, the CTR of {name} differs by {gain} from that of random slates."

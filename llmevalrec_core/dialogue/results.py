"""The summaries of `judge` and `converse`."""

from llmevalrec_core.evaluation.results import Counts, Failure, Figure, Section, Summary, Verdict, errors_of
from llmevalrec_core.evaluation.wording import MISSING, failures, named

OUTCOMES = {
    "better": ("beats", "beat"),
    "worse": ("is worse than", "are worse than"),
    "undecided": ("cannot yet be told from",) * 2,
}
LABELS = {
    "one_call": "Judge, before the debate",
    "calibrated": "Judge, calibrated and held out",
    "hci_expert": "HCI expert",
}


class MeanScore(Figure):
    dialogues: int
    """Those to which the measure applies."""


class SystemComparison(Figure):
    system: str
    baseline: str
    metric: str
    verdict: Verdict


class DialogueSummary(Summary):
    metric: str
    systems: dict[str, dict[str, MeanScore] | Failure]
    comparisons: list[SystemComparison]
    dialogues: Counts

    @property
    def ranked(self) -> dict[str, dict[str, MeanScore]]:
        """The systems that have figures, best first."""
        measured = ((name, own) for name, own in self.systems.items() if not isinstance(own, Failure))
        return dict(sorted(measured, key=lambda entry: -(entry[1][self.metric].value or 0)))

    @property
    def errors(self) -> dict[str, str]:
        return errors_of(self.systems)

    @property
    def answer(self) -> str:
        parts = [
            f"{named(names)} {verb[len(names) > 1]} {self.comparisons[0].baseline}"
            for verdict, verb in OUTCOMES.items()
            if (names := [row.system for row in self.comparisons if row.verdict == verdict])
        ] or [f"{name} has {self.number(own[self.metric].value)}" for name, own in self.ranked.items()]
        is_judged = self.metric == "overall"
        measure = "the judge's overall score" if is_judged else f"{label(self.metric)}, for a simulated seeker"
        return f"By {measure}, {'; '.join([*parts, *failures(self.errors, 'system')])}."

    def number(self, value: float | None, sign: str = "") -> str:
        """A value of the metric."""
        return MISSING if value is None else f"{value:{sign}z.{1 if self.metric == 'overall' else 3}f}"


class Openings(Section):
    used: int
    skipped: dict[str, int]


class ConverseSummary(DialogueSummary):
    openings: Openings


class Correlations(Section):
    n: int
    pearson: float | None
    spearman: float | None
    kendall: float | None
    pearson_low: float | None = None
    pearson_high: float | None = None


class RatingAgreement(Section):
    """Of a measure with people's ratings: over all dialogues, within each system, and between the systems' means."""

    all: Correlations
    within: dict[str, Correlations]
    between: Correlations


class RatingFit(Section):
    """A line from the overall score to people's rating. Its errors are on held-out users."""

    ratings: int
    users: int
    intercept: float
    slope: float
    error: float
    error_without_judge: float
    systems: dict[str, float]


class Debates(Section):
    mean_calls: float
    most_calls: int
    agreed: float


class JudgeSummary(DialogueSummary):
    debate: Debates | None
    agreement: dict[str, dict[str, RatingAgreement]]
    """By the score that people rated, and then by measure."""
    calibration: RatingFit | None


def label(name: str) -> str:
    return LABELS.get(name) or name.replace("_", " ").capitalize()

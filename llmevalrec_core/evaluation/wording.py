"""Figures and verdicts in words, the same in the summary, on the terminal, in the report and in the Prefect UI."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from llmevalrec_core.evaluation.results import ABTestSummary, Comparison, ScoreSummary

METRIC_NAMES = {
    "auc": "AUC",
    "mrr": "MRR",
    "ndcg@5": "nDCG@5",
    "ndcg@10": "nDCG@10",
    "first_hit_mrr": "First-hit MRR",
}
MISSING = "\u2013"


def three_places(value: float | None) -> str:
    return MISSING if value is None else f"{value:.3f}"


def signed(value: float | None) -> str:
    return MISSING if value is None else f"{value:+z.3f}"


def percent(value: float | None) -> str:
    return MISSING if value is None else f"{value:.1%}"


def answer(summary: ScoreSummary, comparisons: Sequence[Comparison]) -> str:
    """The outcome in one sentence, which says first of all if it holds for simulated readers only."""
    if not comparisons:
        return _without_comparisons(summary)
    baseline, metric = comparisons[0].baseline, comparisons[0].metric
    parts = []
    for verdict, (one, several) in {
        "better": (f"beats {baseline}", f"beat {baseline}"),
        "worse": (f"is worse than {baseline}", f"are worse than {baseline}"),
        "undecided": (f"cannot yet be told from {baseline}",) * 2,
        "withheld": (
            "gets no verdict, as the agent failed its trust check",
            "get no verdict, as the agent failed its trust check",
        ),
    }.items():
        if names := [row.ranker for row in comparisons if row.verdict == verdict]:
            parts.append(f"{_listed(names)} {one if len(names) == 1 else several}")
    uncorrected = [row.ranker for row in comparisons if row.basis == "simulated"]
    if len(uncorrected) == len(comparisons):
        opening = "For simulated readers only, with no correction by real clicks, and by"
    elif uncorrected:
        opening = f"With {_listed(uncorrected)} judged on simulated readers only, and by"
    else:
        opening = "By"
    return f"{opening} {METRIC_NAMES.get(metric, metric.upper())}, {'; '.join(parts)}."


def lift_answer(summary: ABTestSummary) -> str:
    if summary.comparisons:
        return f"For simulated readers only, {'; '.join(map(_clause, summary.comparisons))}."
    if summary.errors:
        return f"There is no verdict, because {', '.join(summary.errors)} failed."
    ((name, arm),) = summary.measured.items()
    gain = (arm.ctr.value or 0) / summary.page.base_ctr - 1
    return f"For simulated readers only, the CTR of {name} differs by {gain:+z.1%} from that of random slates."


def _clause(row: Comparison) -> str:
    name, baseline, size = row.ranker, row.baseline, f"{abs(row.value or 0):.1%}"
    return {
        "better": f"{name} gets {size} more clicks than {baseline}",
        "worse": f"{name} gets {size} fewer clicks than {baseline}",
        "undecided": f"{name} cannot be told from {baseline}",
        "withheld": f"{name} gets no verdict, as {row.reason}",
    }[row.verdict]


def _without_comparisons(summary: ScoreSummary) -> str:
    if summary.errors:
        return f"There is no verdict, because {_listed([*summary.errors])} failed."
    name, figures = next(iter(summary.measured.items()))
    whose = " for simulated readers only" if figures["auc"].basis == "simulated" else ""
    return f"With nothing to compare it to, {name} has an AUC of {three_places(figures['auc'].value)}{whose}."


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"

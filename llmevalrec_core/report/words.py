"""Figures and verdicts in words, the same on the terminal, in the report and in the Prefect UI."""

import re
from typing import Any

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


def answer(summary: dict[str, Any]) -> str:
    """The outcome in one sentence, which says first of all if it holds for simulated readers only."""
    comparisons = summary["comparisons"]
    if not comparisons:
        return _without_comparisons(summary["rankers"])
    baseline, metric = comparisons[0]["baseline"], comparisons[0]["metric"]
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
        if names := [row["ranker"] for row in comparisons if row["verdict"] == verdict]:
            parts.append(f"{_listed(names)} {one if len(names) == 1 else several}")
    uncorrected = [row["ranker"] for row in comparisons if row["basis"] == "simulated"]
    if len(uncorrected) == len(comparisons):
        opening = "For simulated readers only, with no correction by real clicks, and by"
    elif uncorrected:
        opening = f"With {_listed(uncorrected)} judged on simulated readers only, and by"
    else:
        opening = "By"
    return f"{opening} {METRIC_NAMES.get(metric, metric.upper())}, {'; '.join(parts)}."


def remark(comparison: dict[str, Any]) -> str:
    """What goes with a verdict: why it is withheld, or what would settle it."""
    if more := comparison.get("more_impressions"):
        return f"about {more:,} more real impressions would settle it"
    return str(comparison.get("reason", ""))


def introduced(figures: dict[str, Any], dataset: dict[str, Any], metric: str, note: str | None) -> dict[str, Any]:
    """A simulation's summary: the answer, what was simulated, and then the figures."""
    return {
        "answer": answer(figures),
        "metric": metric,
        **{name: dataset[name] for name in ("protocol", "days", "users")},
        "notes": [*filter(None, [note]), *dataset["notes"], *_trust_notes(figures["trust"])],
        **figures,
    }


def _trust_notes(trust: dict[str, Any]) -> list[str]:
    if trust["passed"] is None and trust["impressions"]:
        return ["Too few users of the real log have a click to check the agent or correct its figures."]
    if trust["passed"] is False:
        return [f"The agent failed its trust check, at a click AUC of {three_places(trust['click_auc']['value'])}."]
    return []


def as_markdown_text(text: str) -> str:
    """Keeps users' text from being read as Markdown or HTML."""
    return re.sub(r"[\\`*_\[\]<>|#&!~:@]", lambda mark: f"&#{ord(mark[0])};", " ".join(text.split()))


def _without_comparisons(rankers: dict[str, Any]) -> str:
    if failed := [name for name, figures in rankers.items() if "error" in figures]:
        return f"There is no verdict, because {_listed(failed)} failed."
    name, figures = next(iter(rankers.items()))
    whose = " for simulated readers only" if figures["auc"].get("basis") == "simulated" else ""
    return f"With nothing to compare it to, {name} has an AUC of {three_places(figures['auc']['value'])}{whose}."


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"

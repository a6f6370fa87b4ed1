"""Figures and verdicts in words, the same in the summary, on the terminal, in the report and in the Prefect UI."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from llmevalrec_core.evaluation.results import Comparison, Grading

METRIC_NAMES = {
    "auc": "AUC",
    "mrr": "MRR",
    "ndcg@5": "nDCG@5",
    "ndcg@10": "nDCG@10",
    "first_hit_mrr": "First-hit MRR",
}
MISSING = "\u2013"
NAMED_LENGTH = 40
"""Rankers whose names are longer than this together are counted, not named."""


def three_places(value: float | None) -> str:
    return MISSING if value is None else f"{value:.3f}"


def signed(value: float | None) -> str:
    return MISSING if value is None else f"{value:+z.3f}"


def percent(value: float | None, places: int = 1) -> str:
    return MISSING if value is None else f"{value:.{places}%}"


def lift(value: float | None) -> str:
    return MISSING if value is None else f"{value:+z.1%}"


def gain(row: Comparison) -> str:
    return f"{lift(row.value)} clicks" if row.metric == "ctr" else f"{signed(row.value)} {METRIC_NAMES[row.metric]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def named(names: Collection[str], noun: str = "challenger") -> str:
    listed = " and ".join(names)
    return listed if len(names) == 1 or (len(names) == 2 and len(listed) <= NAMED_LENGTH) else counted(len(names), noun)


def failures(names: Collection[str], noun: str = "ranker") -> list[str]:
    return [f"{named(names, noun)} failed"] if names else []


def answer(comparisons: Sequence[Comparison], failed: Collection[str], opening: str = "") -> str:
    """The verdicts in one sentence, which says first of all if they hold for simulated readers only."""
    if not comparisons:
        return f"There is no verdict, because {named(failed, 'ranker')} failed."
    groups = [
        rows
        for verdict in ("better", "undecided", "worse", "withheld")
        for is_lift in (True, False)
        if (rows := [row for row in comparisons if (row.verdict, row.metric == "ctr") == (verdict, is_lift)])
    ]
    clauses = [_in_full(groups[0]), *map(_in_short, groups[1:]), *failures(failed)]
    uncorrected = [row.ranker for row in comparisons if row.basis == "simulated"]
    if len(uncorrected) == len(comparisons):
        opening += "for simulated readers only, "
    elif uncorrected:
        opening += f"with {named(uncorrected)} judged on simulated readers only, "
    return f"{opening[:1].upper()}{opening[1:]}{'; '.join(clauses)}."


def _in_full(rows: Sequence[Comparison]) -> str:
    """Of challengers with the same verdict on the same metric."""
    best, names = max(rows, key=lambda row: row.value or 0), [row.ranker for row in rows]
    who, baseline, s = named(names), best.baseline, "s" * (len(rows) == 1)
    leader = f", led by {best.ranker}" if best.verdict == "better" and len(rows) > 1 else ""
    size = f"{abs(best.value or 0):.1%} " if s else ""
    match best.verdict, best.metric:
        case "better" | "worse", "ctr":
            return (
                f"{who} get{s} {size}{'more' if best.verdict == 'better' else 'fewer'} clicks than {baseline}{leader}"
            )
        case "better", _:
            return f"{who} beat{s} {baseline} at putting clicked articles first{leader}"
        case "worse", _:
            return f"{who} {'is' if s else 'are'} worse than {baseline} at putting clicked articles first"
        case "undecided", _:
            return f"{who} cannot yet be told from {baseline}"
    return _in_short(rows)


def _in_short(rows: Sequence[Comparison]) -> str:
    who, verdict, is_one = named([row.ranker for row in rows]), rows[0].verdict, len(rows) == 1
    return (
        f"{who} get{'s' * is_one} no verdict"
        if verdict == "withheld"
        else f"{who} {'is' if is_one else 'are'} {verdict}"
    )


def grading_notes(grading: Grading) -> list[str]:
    real, simulated, gain = grading.real, grading.simulated, grading.gain
    notes = [
        f"Claude graded {simulated.graded:,} of {simulated.of:,} simulated impressions and {real.graded:,} of "
        f"{real.of:,} real ones."
    ]
    if grading.rest_usd:
        notes[0] += (
            f" The embedded agent read the rest. Grading them too would cost about ${grading.rest_usd:,.2f}, and "
            f"narrow the intervals by about {grading.narrowing:.0%}."
        )
    if gain.value is not None and gain.low is not None and gain.high is not None:
        how = (
            "better than" if gain.low > 0 else "worse than" if gain.high < 0 else "no better, as far as they show, than"
        )
        notes.append(
            f"Claude predicts the real clicks {how} the free embedded agent: {gain.value:+.3f} in AUC "
            f"({gain.low:+.3f} to {gain.high:+.3f})."
        )
    return notes

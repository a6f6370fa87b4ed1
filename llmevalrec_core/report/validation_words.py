"""What `validate` found, in words: the same on the terminal and in the report."""

from statistics import fmean
from typing import Any

from llmevalrec_core.report.words import METRIC_NAMES, MISSING, percent, three_places

PAPER_METRICS = {metric: METRIC_NAMES[metric] for metric in ("auc", "mrr", "ndcg@5", "ndcg@10")}


def validation_record(summary: dict[str, Any]) -> str:
    intervals, verdicts = summary["validation"]["intervals"][summary["metric"]], summary["validation"]["verdicts"]
    sentences = [
        f"The 95% intervals of {METRIC_NAMES[summary['metric']]} cover {percent(intervals['coverage'])} of the real "
        f"figures, at a mean width of {three_places(intervals['width'])}.",
        f"The hidden clicks are a sample too: their own intervals are {three_places(intervals['actual_width'])} wide.",
        "Verdicts with the wrong sign: {wrong_sign} of {decided}."
        if verdicts["decided"]
        else "No verdict was decided.",
    ]
    if verdicts["clear_gaps"]:
        sentences.append("Real gaps of 0.08 or more that got a verdict: {clear_gaps_decided} of {clear_gaps}.")
    return " ".join(sentences).format(**verdicts)


def mean_spearman(by_metric: dict[str, Any]) -> float | None:
    """The paper's measure of a simulator."""
    correlations = [by_metric[metric]["spearman"] for metric in PAPER_METRICS]
    return None if None in correlations else fmean(correlations)


def pairs_right(agreement: dict[str, Any]) -> str:
    pairs = agreement["separated_pairs"]
    return f"{round(agreement['pairs_right'] * pairs)} of {pairs}" if pairs else MISSING

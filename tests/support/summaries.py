"""Typed summaries of every kind, made from the golden files, with as many rankers as a test wants."""

import json
from copy import replace
from pathlib import Path

from llmevalrec_core.dialogue.judge import DIMENSIONS
from llmevalrec_core.dialogue.results import ConverseSummary, JudgeSummary
from llmevalrec_core.evaluation.results import ABTestSize, ABTestSummary, ScoreSummary, SimulationSummary
from llmevalrec_core.evaluation.validation import ValidationSummary
from llmevalrec_core.gues.results import SearchSummary
from llmevalrec_core.nights.results import BackfillSummary, NightSummary
from llmevalrec_core.report.render import page

KINDS = {
    "score": ScoreSummary,
    "simulate": SimulationSummary,
    "validate": ValidationSummary,
    "abtest": ABTestSummary,
    "nightly": NightSummary,
    "backfill": BackfillSummary,
    "optimize": SearchSummary,
    "converse": ConverseSummary,
    "judge": JudgeSummary,
}
LONG = "two_tower_with_freshness_and_popularity_2024_03_version_{}"


def summary_of(kind, more=0):
    """`more` copies of the last challenger, with long names that differ only at the end."""
    data = json.loads((Path(__file__).parents[1] / "golden/summaries" / f"{kind}.json").read_text())
    if more and kind != "optimize":
        *_, last = data.get("rankers") or data["systems"]
        data = _with_copies(data, last, [LONG.format(number) for number in range(more)])
    return KINDS[kind].model_validate(data)


def page_of(summary):
    return page(
        summary, examples={}, worst={name: [] for name in getattr(summary, "systems", [])}, dimensions=DIMENSIONS
    )


def with_lift(summary, value, low, high, verdict):
    """The first challenger gets this lift in clicks."""
    others = [row for row in summary.comparisons if row.metric != "ctr"]
    lift = replace(others[0], metric="ctr", value=value, low=low, high=high, verdict=verdict, more_impressions=None)
    lift = replace(lift, unshown_share=0.4, ab_test=ABTestSize(impressions=120_000, days=9))
    rankers = {name: summary.rankers[name] for name in (lift.baseline, lift.ranker)}
    return replace(summary, rankers=rankers, comparisons=[others[0], lift])


def _with_copies(data, name, copies):
    if isinstance(data, dict):
        data = {key: _with_copies(value, name, copies) for key, value in data.items()}
        return data | (dict.fromkeys(copies, data[name]) if name in data else {})
    if not isinstance(data, list):
        return data
    rows = [row for row in data if isinstance(row, dict)]
    return data + [
        row | {key: copy} for copy in copies for row in rows for key in ("ranker", "system") if row.get(key) == name
    ]

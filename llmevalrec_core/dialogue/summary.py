"""The summaries of `judge` and `converse`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import polars as pl

from llmevalrec_core.dialogue.agreement import agreement
from llmevalrec_core.dialogue.calibration import FEWEST_USERS, calibrate
from llmevalrec_core.dialogue.comparison import compare_systems, system_figures
from llmevalrec_core.dialogue.dialogues import Dialogue
from llmevalrec_core.dialogue.factors import SCORES
from llmevalrec_core.dialogue.judge import ROLES, Judgement
from llmevalrec_core.dialogue.scores import BASELINES, CUTOFFS, baseline_table, score_table

type Judged = Sequence[tuple[Dialogue, Judgement]]
RECALL = f"recall@{CUTOFFS[-1]}"


def judge_summary(judged: Judged, baseline: str, seed: int) -> tuple[dict[str, Any], pl.DataFrame]:
    """The summary's figures, and the scores that they come from."""
    debated = [judgement for _, judgement in judged if judgement.debate]
    scores, calibration = calibrate(score_table(judged) if debated else score_table(judged).drop("one_call"))
    agreed = agreement(scores, seed)
    notes = [] if baseline in scores["system"] else [f"There is no verdict: no dialogue of {baseline} was judged."]
    if "overall" not in agreed:
        notes.append("The scores are a model's. Give --ratings to check them against people's.")
    elif not calibration:
        notes.append(f"The overall score is not calibrated: that takes ratings from {FEWEST_USERS} users.")
    figures = {
        "metric": "overall",
        "systems": system_figures(scores, [*SCORES, *(name for name in BASELINES if scores[name].count())], seed),
        "comparisons": compare_systems(scores, baseline, "overall", seed),
        "debate": _debates(debated) if debated else None,
        "agreement": agreed,
        "calibration": calibration,
        "notes": notes,
    }
    return figures, scores


def converse_summary(dialogues: Sequence[Dialogue], baseline: str, seed: int) -> dict[str, Any]:
    scores = baseline_table(dialogues)
    return {
        "metric": RECALL,
        "systems": system_figures(scores, BASELINES, seed),
        "comparisons": compare_systems(scores, baseline, RECALL, seed),
        "notes": ["The seeker is simulated. `llmevalrec judge` scores the dialogues in dialogues.jsonl."],
    }


def counts(scored: int, *skipped: Mapping[str, int]) -> dict[str, Any]:
    return {"scored": scored, "skipped": dict(sum(map(Counter, skipped), Counter[str]()))}


def _debates(judgements: Sequence[Judgement]) -> dict[str, float]:
    calls = [1 + len(ROLES) * len(judgement.debate) for judgement in judgements]
    return {"mean_calls": fmean(calls), "most_calls": max(calls), "agreed": fmean(own.agreed for own in judgements)}

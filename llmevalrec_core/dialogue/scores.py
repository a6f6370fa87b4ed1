"""The table of scores, a row per dialogue: the judge's, the baselines' and people's."""

from collections.abc import Sequence
from statistics import fmean

import polars as pl

from llmevalrec_core.dialogue.dialogues import Dialogue
from llmevalrec_core.dialogue.judge import SCORES, TOP_FACTOR, TOP_OVERALL, Judgement
from llmevalrec_core.dialogue.titles import same_item

CUTOFFS = (1, 5, 10)
BASELINES = {**{f"recall@{k}": 1 for k in CUTOFFS}, "persuasiveness": 2}
"""The older measures of a system, each with the top of its scale."""
TOPS = dict.fromkeys(SCORES, TOP_FACTOR) | {"overall": TOP_OVERALL} | BASELINES


def baseline_table(dialogues: Sequence[Dialogue]) -> pl.DataFrame:
    # A system that never shows a list has no recall. One that shows none in this dialogue has missed.
    listing = {own.system for own in dialogues if any(turn.recommendations is not None for turn in own.replies)}
    rows = [
        (
            *(own.id, own.system, own.user),
            fmean(len(turn.content.split()) for turn in own.replies),
            *(recall(own, k) if own.targets and own.system in listing else None for k in CUTOFFS),
            own.persuasiveness,
        )
        for own in dialogues
    ]
    schema = dict.fromkeys(["id", "system", "user"], pl.String), dict.fromkeys(["reply_length", *BASELINES], pl.Float64)
    return pl.DataFrame(rows, {**schema[0], **schema[1]}, orient="row")


def score_table(judged: Sequence[tuple[Dialogue, Judgement]]) -> pl.DataFrame:
    """A factor that is not applicable, and a rating that nobody gave, are null."""
    rows = [
        {
            "overall": judgement.overall,
            "one_call": judgement.first.score,
            **{name: factor.score for name, factor in judgement.factors.items()},
            **{f"rated_{name}": rating for name, rating in dialogue.ratings.items()},
        }
        for dialogue, judgement in judged
    ]
    rated = [f"rated_{name}" for name in SCORES if any(name in dialogue.ratings for dialogue, _ in judged)]
    scores = pl.DataFrame(rows, dict.fromkeys([*SCORES, "one_call", *rated], pl.Float64))
    return baseline_table([dialogue for dialogue, _ in judged]).hstack(scores)


def recall(dialogue: Dialogue, k: int) -> float:
    """The share of the targets that were among the first `k` items of any reply's list."""
    offered = {item for turn in dialogue.replies for item in (turn.recommendations or [])[:k]}
    return fmean(any(same_item(target, item) for item in offered) for target in dialogue.targets)

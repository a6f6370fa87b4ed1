"""A check of the lift on a team's own log: pretend that fewer slots were shown, and compare with the others' clicks."""

from collections.abc import Mapping
from copy import replace

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats
from llmevalrec_core.data.tables import NO_POOL, only_shown
from llmevalrec_core.evaluation.counterfactual import measure_lift
from llmevalrec_core.evaluation.pools import Pools
from llmevalrec_core.evaluation.results import Comparison, Section


class LiftCheck(Section):
    slots: int
    comparisons: list[Comparison]
    """Each lift from those slots alone. Its `actual` is from all slots."""
    error: float
    coverage: float
    wrong_sign: int


def check_lifts(
    whole: Pools, scores: Mapping[str, Floats], slots: int | None, position_bias: float | None
) -> LiftCheck | None:
    """Each labelled slate is taken for a pool, of which the first ranker showed its best. Scores are of candidates."""
    log, (baseline, *challengers) = whole.log.with_columns(*NO_POOL).with_columns(pool="candidates"), scores
    whole, slots = replace(whole, log=log), slots or max(int(np.median(whole.logged.groups.sizes)) // 2, 1)
    few = replace(whole, log=only_shown(log, whole.ranks(scores[baseline], whole.column("positions", 0)) <= slots))
    if log.select((pl.col("shuffled") & pl.col("positions").is_null()).all()).item():
        position_bias = 0
    rows = []
    for name in challengers:
        ours, actual = (
            measure_lift(own, scores[baseline], scores[name], slate_size=slots, position_bias=position_bias)
            for own in (few, whole)
        )
        if ours and actual:
            rows.append(replace(ours.comparison(name, baseline), actual=float(np.expm1(actual.estimate))))
    if not rows:
        return None
    value, low, high, truth = np.array([[row.value, row.low, row.high, row.actual] for row in rows]).T
    return LiftCheck(
        slots=slots,
        comparisons=rows,
        error=abs(value - truth).mean(),
        coverage=((low <= truth) & (truth <= high)).mean(),
        wrong_sign=(((low > 0) & (truth < 0)) | ((high < 0) & (truth > 0))).sum(),
    )

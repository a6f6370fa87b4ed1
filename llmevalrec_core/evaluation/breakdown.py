"""The simulated figures by day and by kind of reader, and what each ranker puts on top."""

import math
from collections.abc import Mapping, Sequence
from copy import replace

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats, Groups, Ints
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import DAY
from llmevalrec_core.evaluation.intervals import Resampler, interval
from llmevalrec_core.evaluation.results import Breakdown, Comparison, Figure, Segment, Variety
from llmevalrec_core.users.profiles import ACTIVE_FROM, NEUTRAL_FROM

TOP = 5
SHORT_HISTORY = 5
SEGMENTS = {
    "active": (pl.col("engagement") == "active", f"{ACTIVE_FROM} or more earlier clicks"),
    "neutral": (pl.col("engagement") == "neutral", f"{NEUTRAL_FROM} to {ACTIVE_FROM - 1} earlier clicks"),
    "inactive": (pl.col("engagement") == "inactive", f"under {NEUTRAL_FROM} earlier clicks"),
    "short history": (pl.col("history_length") < SHORT_HISTORY, f"under {SHORT_HISTORY} earlier clicks"),
}


def by_day_and_segment(
    log: pl.DataFrame, values: Mapping[str, Floats], weights: Floats, comparisons: Sequence[Comparison], seed: int
) -> Breakdown:
    """Weighted means of one metric, which `values` holds per ranker and impression, and `comparisons` are about."""
    users = Resampler(log["user_id"], seed)

    def difference(row: Comparison, within: Floats) -> Figure:
        """As unsure as the whole, and more so for its fewer readers and for departing from it on the agent's word."""
        gap = users.mean((values[row.ranker] - values[row.baseline])[:, None], within)
        value, low, high = np.array([row.value, row.low, row.high], float)
        margin = math.hypot((high - low) / 2, gap.margin(len(comparisons))[0], gap.value[0] - value)
        return interval(gap.value[0], margin, lowest=-1, centre=gap.value[0] + (low + high) / 2 - value)

    def segment(wanted: pl.Expr, definition: str = "") -> Segment | None:
        if not (rows := log.select(wanted).to_series().to_numpy() & (weights > 0)).any():
            return None
        rankers = {name: float(np.average(own[rows], weights=weights[rows]).clip(0, 1)) for name, own in values.items()}
        means = Segment(impressions=int(rows.sum()), rankers=rankers)
        if not definition:
            return means
        differences = {row.ranker: difference(row, weights * rows) for row in comparisons}
        return replace(means, definition=definition, differences=differences)

    days = log.select(DAY).to_series().unique().sort()
    return Breakdown(
        by_day={day.isoformat(): found for day in days if (found := segment(DAY.eq(day)))},
        by_segment={name: found for name, own in SEGMENTS.items() if (found := segment(*own))},
    )


def top_variety(slates: Slates, scores: Floats) -> Variety:
    """The variety of a ranker's first five. Ties are broken at random."""
    groups = slates.groups
    top = slates.articles[slates.in_order_of(scores, 0)[groups.place < TOP]]
    return variety(Groups(groups.sizes.clip(max=TOP)), top, slates.catalogue.vectors, len(np.unique(slates.articles)))


def variety(lists: Groups, articles: Ints, vectors: Floats, available: int) -> Variety:
    distances = []
    for items in lists.by_size():
        if (size := items.shape[1]) > 1:
            for block in np.array_split(items, 1 + len(items) // 2000):
                shown = vectors[articles[block]]
                cosines = (shown.sum(axis=1) ** 2).sum(axis=1) - (shown**2).sum(axis=(1, 2))
                distances.append(1 - cosines / (size * (size - 1)))
    diversity = float(np.concatenate(distances).mean()) if distances else 0.0
    return Variety(coverage=len(np.unique(articles)) / available, diversity=diversity)

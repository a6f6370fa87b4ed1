"""The simulated figures by day and by kind of reader, and what each ranker puts on top."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Flags, Floats, Groups, Ints
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import DAY
from llmevalrec_core.evaluation.results import Breakdown, Segment, Variety

TOP = 5
SHORT_HISTORY = 5
SEGMENTS = {
    "active": pl.col("engagement") == "active",
    "neutral": pl.col("engagement") == "neutral",
    "inactive": pl.col("engagement") == "inactive",
    "short history": pl.col("history_length") < SHORT_HISTORY,
}


def by_day_and_segment(log: pl.DataFrame, values: Mapping[str, Floats], weights: Floats) -> Breakdown:
    """Weighted means of one metric, which `values` holds per ranker and impression."""

    def segment(rows: Flags) -> Segment:
        rankers = {name: float(np.average(own[rows], weights=weights[rows])) for name, own in values.items()}
        return Segment(impressions=int(rows.sum()), rankers=rankers)

    def segments(parts: Mapping[str, pl.Expr]) -> dict[str, Segment]:
        rows = {part.name: part.to_numpy() & (weights > 0) for part in log.select(**parts)}
        return {label: segment(own) for label, own in rows.items() if own.any()}

    days = {day.isoformat(): DAY.eq(day) for day in log.select(DAY).to_series().unique().sort()}
    return Breakdown(by_day=segments(days), by_segment=segments(SEGMENTS))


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

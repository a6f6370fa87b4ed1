"""The simulated figures by day and by kind of reader, and what each ranker puts on top."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats, Groups, Ints
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import DAY

TOP = 5
SHORT_HISTORY = 5
SEGMENTS = {
    "active": pl.col("engagement") == "active",
    "neutral": pl.col("engagement") == "neutral",
    "inactive": pl.col("engagement") == "inactive",
    "short history": pl.col("history_length") < SHORT_HISTORY,
}


def by_day_and_segment(log: pl.DataFrame, values: Mapping[str, Floats], weights: Floats) -> dict[str, Any]:
    """Weighted means of one metric, which `values` holds per ranker and impression."""

    def means(wanted: pl.Expr) -> dict[str, Any] | None:
        rows = log.select(wanted).to_series().to_numpy() & (weights > 0)
        if not rows.any():
            return None
        rankers = {name: float(np.average(own[rows], weights=weights[rows])) for name, own in values.items()}
        return {"impressions": int(rows.sum()), "rankers": rankers}

    days = {day.isoformat(): DAY.eq(day) for day in log.select(DAY).to_series().unique().sort()}
    return {
        name: {label: found for label, wanted in parts.items() if (found := means(wanted))}
        for name, parts in {"by_day": days, "by_segment": SEGMENTS}.items()
    }


def top_variety(slates: Slates, scores: Floats) -> dict[str, float]:
    """The variety of a ranker's first five. Ties are broken at random."""
    groups = slates.groups
    top = slates.articles[slates.in_order_of(scores, 0)[groups.place < TOP]]
    return variety(Groups(groups.sizes.clip(max=TOP)), top, slates.catalogue.vectors, len(np.unique(slates.articles)))


def variety(lists: Groups, articles: Ints, vectors: Floats, available: int) -> dict[str, float]:
    """`coverage`: the share of available articles that are shown. `diversity`: 1 - the mean cosine within a list."""
    distances = []
    for items in lists.by_size():
        if (size := items.shape[1]) > 1:
            for block in np.array_split(items, 1 + len(items) // 2000):
                shown = vectors[articles[block]]
                cosines = (shown.sum(axis=1) ** 2).sum(axis=1) - (shown**2).sum(axis=(1, 2))
                distances.append(1 - cosines / (size * (size - 1)))
    diversity = float(np.concatenate(distances).mean()) if distances else 0.0
    return {"coverage": len(np.unique(articles)) / available, "diversity": diversity}

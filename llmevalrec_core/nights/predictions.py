"""A ranker whose scores come as a file a day. Impression ids may restart, so each file serves its own day alone."""

from datetime import date

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats, Groups, flat
from llmevalrec_core.data.predictions import read_predictions
from llmevalrec_core.data.tables import DAY, IMPRESSION, as_pools, has_reused_id
from llmevalrec_core.nights.dataset import NightInputs
from llmevalrec_core.nights.dumps import Dump, Dumps
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.simulation.dataset import Dataset
from llmevalrec_core.store.results import Ref, stored


def daily_scores(inputs: NightInputs, pattern: str, dataset: Dataset) -> list[Ref[pl.DataFrame]]:
    """Of the night's slates, which must all have theirs, and of the real log as far as the files cover it."""
    store, layout, files = inputs.settings.store, Layout.within(inputs.settings), Dumps(pattern)
    logs = {day: _unambiguous(log, inputs, day) for (day,), log in dataset.real.group_by(DAY, maintain_order=True)}
    found = []
    for day, log in {**logs, inputs.day: dataset.slates}.items():
        if dump := files.on(day):
            log = log.select(*IMPRESSION, "candidates", "pool")
            found.append(stored(store, day_scores, dump, layout, log, whole=day == inputs.day))
    return found


def day_scores(dump: Dump, layout: Layout, log: pl.DataFrame, *, whole: bool) -> pl.DataFrame:
    scores = read_predictions(dump.path, layout).of_pools(log, whole=whole)
    return log.select(IMPRESSION).with_columns(score=Groups.of(as_pools(log)["candidates"]).nest(scores))


def aligned(log: pl.DataFrame, scores: pl.DataFrame) -> Floats:
    """A score for each article of the pools of `log`; NaN in the impressions that `scores` lacks."""
    found = log.select(IMPRESSION).join(scores, on=IMPRESSION, how="left", maintain_order="left")["score"]
    slates = Groups.of(as_pools(log)["candidates"])
    values = np.full(slates.sizes.sum(), np.nan)
    values[slates.spread(found.is_not_null().to_numpy())] = flat(found).to_numpy()
    return values


def _unambiguous(real: pl.DataFrame, inputs: NightInputs, day: date) -> pl.DataFrame:
    """Without the impressions whose id means another one in that day's dump."""
    if not (inputs.impressions and inputs.impressions.has(day)):
        return real
    return real.remove(has_reused_id(real, inputs.impressions.on(day, "ids")))

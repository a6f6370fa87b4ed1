"""What has happened to each article, counted as of any moment. Nothing at or after that moment counts."""

from typing import Self

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats, Groups, Ints, flat
from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.tables import clicks_of

HOUR = 3600
_SPAN = 2**36
"""More seconds than any time has, so that one sorted array holds article and time."""


def seconds(times: pl.Series) -> Ints:
    return times.dt.epoch("s").to_numpy()


class Timeline:
    def __init__(self, articles: Ints, times: Ints, weights: Floats | None = None) -> None:
        events = articles * _SPAN + times
        self._events = np.sort(np.append(events, np.iinfo(np.int64).max))
        self._totals = np.r_[0, [] if weights is None else np.cumsum(weights[np.argsort(events)])]

    @classmethod
    def of_showings(cls, log: pl.DataFrame, catalogue: Catalogue) -> Self:
        slates = log["candidates"]
        return cls(catalogue.rows(flat(slates)), Groups.of(slates).spread(seconds(log["time"])))

    @classmethod
    def of_clicks(cls, log: pl.DataFrame, catalogue: Catalogue) -> Self:
        clicks = clicks_of(log)
        return cls(catalogue.rows(clicks["article_id"]), seconds(clicks["time"]))

    def count(self, articles: Ints, before: Ints, hours: float | None = None, delay: int = 0) -> Ints:
        """Events in the `hours` before each time, or ever before it, but for the last `delay` seconds."""
        since = 0 if hours is None else before - int(hours * HOUR)
        return (self._find(articles, before - delay) - self._find(articles, since)).clip(0)

    def total(self, articles: Ints, before: Ints, hours: float, delay: int = 0) -> Floats:
        """Like `count`, but of the events' weights."""
        last, first = (self._totals[self._find(articles, before - wait)] for wait in (delay, int(hours * HOUR)))
        total: Floats = (last - first).clip(0)
        return total

    def first(self, articles: Ints, before: Ints) -> Floats:
        """The time of each article's first event; NaN if it has had none."""
        earliest = self._events[self._find(articles, 0)] - articles * _SPAN
        times: Floats = np.where(earliest < before, earliest, np.nan)
        return times

    def _find(self, articles: Ints, times: Ints | int) -> Ints:
        return np.searchsorted(self._events, articles * _SPAN + times)

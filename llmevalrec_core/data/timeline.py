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
    def __init__(self, articles: Ints, times: Ints) -> None:
        self._events = np.sort(np.append(articles * _SPAN + times, np.iinfo(np.int64).max))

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

    def first(self, articles: Ints, before: Ints) -> Floats:
        """The time of each article's first event; NaN if it has had none."""
        earliest = self._events[self._find(articles, 0)] - articles * _SPAN
        times: Floats = np.where(earliest < before, earliest, np.nan)
        return times

    def _find(self, articles: Ints, times: Ints | int) -> Ints:
        return np.searchsorted(self._events, articles * _SPAN + times)

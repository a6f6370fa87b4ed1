"""What a newsroom knows by the time of an impression: what it has shown, and what was clicked."""

from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Self

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Flags, Floats, Ints, flat
from llmevalrec_core.caching import locked_cached_property
from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import DAY
from llmevalrec_core.data.timeline import HOUR, Timeline, seconds
from llmevalrec_core.randomness import Keys, mix

USUAL_POSITION_BIAS = 0.5


@dataclass(frozen=True, eq=False)
class ClickCounts:
    log: pl.DataFrame
    catalogue: Catalogue
    delay: int = 0
    """Seconds until a click is known."""
    _firsts: dict[tuple[bool, str | None], tuple[Keys, Ints]] = field(default_factory=dict, init=False)
    _lock: Lock = field(default_factory=Lock, init=False)

    def clicks(self, slates: Slates, hours: float | None = None) -> Ints:
        """Clicks on each candidate in the `hours` before its impression, or ever before it."""
        return self._clicks.count(slates.articles, slates.times, hours, self.delay)

    def showings(self, slates: Slates, hours: float | None = None) -> Ints:
        return self._showings.count(slates.articles, slates.times, hours, self.delay)

    def click_ratio(self, slates: Slates, hours: float, imagined: float) -> Floats:
        """Its recent clicks over its fair share of its slates' clicks, with so many `imagined` ones added to both."""
        fair = self._fair_shares.total(slates.articles, slates.times, hours, self.delay)
        return (self.clicks(slates, hours) + imagined) / (fair + imagined)

    def met_today(self, slates: Slates, *, clicked: bool, label: str | None = None) -> Flags:
        """Whether the reader was shown the candidate earlier that day, or `clicked` it or one with its `label`."""
        (visits, times), asked = self._first_times(clicked, label), _visits(slates, label)
        found = np.searchsorted(visits, asked)
        earlier: Flags = (visits[found] == asked) & (times[found] < slates.times - self.delay)
        return earlier

    def as_stale_as_for(self, slates: pl.DataFrame) -> Self:
        """The record with the delay that it has, as a rule, by the time of `slates`.

        A ranker that counts clicks does better within the real log than days after its end. Scored with
        fresh clicks there, it would be credited with a skill that it lacks on the simulated slates.
        """
        known, asked = np.sort(seconds(self.log["time"])), seconds(slates["time"])
        latest = np.searchsorted(known, asked, side="right") - 1
        waits = asked[latest >= 0] - known[latest[latest >= 0]]
        return replace(self, delay=int(np.median(waits)) if 2 * len(waits) > len(asked) else 2**31)

    def _first_times(self, clicked: bool, label: str | None) -> tuple[Keys, Ints]:
        """The keys of `_visits`, sorted, and when each was first met."""
        with self._lock:
            if (clicked, label) not in self._firsts:
                met = flat(self._shown.log["clicked"]).to_numpy() | (not clicked)
                visits, first = np.unique(_visits(self._shown, label)[met], return_index=True)
                times = self._shown.times[met][first]
                self._firsts[clicked, label] = np.append(visits, ~np.uint64(0)), np.append(times, 0)
            return self._firsts[clicked, label]

    @locked_cached_property
    def _clicks(self) -> Timeline:
        return Timeline.of_clicks(self.log, self.catalogue)

    @locked_cached_property
    def _showings(self) -> Timeline:
        return Timeline.of_showings(self.log, self.catalogue)

    @locked_cached_property
    def _shown(self) -> Slates:
        return Slates(self.log.drop_nulls("clicked").sort("time"), self.catalogue)

    @locked_cached_property
    def _fair_shares(self) -> Timeline:
        """Each slate's clicks, shared out by the usual attention to each position."""
        shown, clicks = self._shown, self._shown.log["clicked"].list.sum().to_numpy()
        shares = shown.groups.softmax(-USUAL_POSITION_BIAS * np.log(shown.positions)) * shown.groups.spread(clicks)
        return Timeline(shown.articles, shown.times, shares)


def _visits(slates: Slates, label: str | None) -> Keys:
    """A key for each candidate's reader, day and article, or the article's label."""
    visits = mix(slates.users, slates.log.select(DAY.to_physical()).to_series().to_numpy())
    return mix(
        slates.groups.spread(visits), slates.catalogue.codes[label][slates.articles] if label else slates.articles
    )


@dataclass(frozen=True, eq=False)
class ArticleStats:
    """Every method looks only at what came strictly before each candidate's impression."""

    catalogue: Catalogue
    traffic: pl.DataFrame
    """Slates that were shown: `time` and `candidates`."""
    real: ClickCounts
    """The clicks that may be learnt from."""
    live: ClickCounts
    """The production click stream. Only rankers that follow recent clicks see it, never the agent."""

    def exposure(self, slates: Slates, hours: float) -> Floats:
        """The share of recent slates that held the article. Unlike a count, it is the same in any size of log."""
        now = seconds(slates.log["time"])
        since = now - int(hours * HOUR)
        shown = slates.groups.spread(np.searchsorted(self._times, now) - np.searchsorted(self._times, since))
        # Two imaginary slates keep a thin log's shares from jumping between 0 and 1.
        share: Floats = (self._traffic.count(slates.articles, slates.times, hours) + 0.1) / (shown + 2)
        return share

    def age(self, slates: Slates) -> Floats:
        """Hours since the article was published or, if that is earlier or all we know, first shown."""
        first_shown = self._traffic.first(slates.articles, slates.times)
        since = np.fmin(np.fmin(self.catalogue.published[slates.articles], first_shown), slates.times)
        hours: Floats = (slates.times - since) / HOUR
        return hours

    @locked_cached_property
    def _times(self) -> Ints:
        return np.sort(seconds(self.traffic["time"]))

    @locked_cached_property
    def _traffic(self) -> Timeline:
        return Timeline.of_showings(self.traffic, self.catalogue)

"""The files behind a path with `{date}` in it, and whether a day's have arrived whole."""

import math
import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from itertools import islice

from llmevalrec_core.data.files import beside, history_path
from llmevalrec_core.errors import InputError
from llmevalrec_core.settings.nights import DATE, NightSettings
from llmevalrec_core.store import Entry, open_store
from llmevalrec_core.store.results import digest

POLL = 5.0
SPARK_MARKER = "_SUCCESS"
GROWING = "is still being written"


def dated(path: str, day: date) -> str:
    return path.replace(DATE, day.isoformat())


def days_between(first: date, last: date) -> list[date]:
    return [first + timedelta(number) for number in range((last - first).days + 1)]


@dataclass(frozen=True)
class Dump:
    """A file, or a folder of parts. It changes when they do, and so can stand for them in a cache key."""

    path: str
    stamp: str


@dataclass(frozen=True, eq=False)
class Dumps:
    """A path without `{date}` is one dump that serves every day."""

    pattern: str

    @property
    def are_daily(self) -> bool:
        return DATE in self.pattern

    def files(self, day: date) -> list[Entry]:
        return self._files.get(day if self.are_daily else date.min, [])

    def on(self, day: date) -> Dump | None:
        if files := self.files(day):
            return Dump(dated(self.pattern, day), digest([(file.key, file.size, file.stamp) for file in files]))
        return None

    def until(self, last: date) -> dict[date, Dump]:
        """Newest first."""
        days = sorted((day for day in self._files if day <= last), reverse=True)
        return {day: dump for day in days if (dump := self.on(day))}

    def age(self, day: date) -> float:
        """Seconds since the day's dump last changed."""
        ages = [(datetime.now(UTC) - file.modified).total_seconds() for file in self.files(day)]
        return max(min(ages, default=math.inf), 0)

    def fault(self, day: date, marker: str | None) -> str | None:
        """How the day's dump shows that it is unfinished."""
        if any("/_temporary/" in file.key for file in self.files(day)):
            return GROWING
        name = marker or SPARK_MARKER
        if not self.are_daily or self._is_marked(day, name):
            return None
        return f"has no {name}" if marker or self._is_marked(day - timedelta(1), name) else None

    def _is_marked(self, day: date, marker: str) -> bool:
        if any(file.key.endswith(f"/{marker}") for file in self.files(day)):
            return True
        neighbour = Dumps(beside(self.pattern, marker))
        return neighbour.are_daily and bool(neighbour.files(day))

    @cached_property
    def _files(self) -> dict[date, list[Entry]]:
        folder, slash, _ = self.pattern.rstrip("/").partition(DATE)[0].rpartition("/")
        path = self.pattern.rstrip("/").removeprefix(folder + slash)
        found, start = defaultdict(list), path.find(DATE)
        for file in open_store(folder + slash).entries(path.replace(DATE, "????-??-??")):
            with suppress(ValueError):  # It only has the shape of a date.
                day = date.fromisoformat(file.key[start : start + 10]) if self.are_daily else date.min
                if re.match(f"{re.escape(dated(path, day))}(/|$)", file.key):
                    found[day].append(file)
        return found


@dataclass(frozen=True, eq=False)
class Arrivals:
    """One look at a run's inputs."""

    settings: NightSettings
    changing: Collection[str] = ()
    """The paths of dumps that were seen to grow."""

    def missing(self, day: date) -> list[str]:
        """What is wrong with each of the day's own dumps that is absent or plainly unfinished."""
        return [f"{dated(dumps.pattern, day)} {fault}" for dumps in self._own if (fault := self._fault(dumps, day))]

    def unsettled(self, day: date) -> float:
        """Seconds until the day's dumps have lain unchanged for long enough."""
        return max(self.settings.settle - own.age(day) for own in self._own)

    def daily_stamps(self, day: date) -> dict[str, str]:
        """By path, of the day's own dumps and of the real clicks before it. A correction changes one."""
        own = [dumps.on(day) for dumps in [*self._own, *self._histories] if dumps.are_daily]
        clicks = [dumps.until(day - timedelta(1)).values() for dumps in self._clicks if dumps.are_daily]
        window = [dump for dumps in clicks for dump in islice(dumps, self.settings.window)]
        return {dump.path: dump.stamp for dump in [*own, *window] if dump}

    def own_dumps(self, *days: date) -> set[Dump]:
        return {dump for dumps in self._own for day in days if (dump := dumps.on(day))}

    def stamp(self, day: date) -> str:
        """Changes when anything that the night may read does."""
        dumps: list[Dump] = [dump for own in self._own + self._histories for dump in own.until(day).values()]
        return digest(dumps, [list(own.until(day - timedelta(1)).values()) for own in self._clicks])

    def blames(self, error: InputError, day: date) -> bool:
        """Whether a later upload could mend it."""
        paths = [dated(own.pattern, day) for own in self._own]
        paths += [dated(own.pattern, day - timedelta(1)) for own in self._clicks if own.are_daily]
        return any(path in str(error) for path in paths)

    def _fault(self, dumps: Dumps, day: date) -> str | None:
        if not dumps.files(day):
            return "is missing"
        return GROWING if dated(dumps.pattern, day) in self.changing else dumps.fault(day, self.settings.marker)

    @cached_property
    def _own(self) -> list[Dumps]:
        return [*map(Dumps, self.settings.awaited)]

    @cached_property
    def _histories(self) -> list[Dumps]:
        return [Dumps(history_path(self.settings.impressions))] if self.settings.impressions else []

    @cached_property
    def _clicks(self) -> list[Dumps]:
        return [Dumps(path) for log in filter(None, [self.settings.clicks]) for path in (log, history_path(log))]


def once_whole[T](
    settings: NightSettings, day: date, minutes: float, read: Callable[[], T], say: Callable[[str], object]
) -> T:
    """Calls `read` when the day's dumps are there and at rest, and again whenever one that it failed on changes."""
    deadline, tried, cause, said = time.monotonic() + 60 * minutes, "", "", ""
    while True:
        arrivals = settled(settings, day)
        if missing := arrivals.missing(day):
            cause = f"{'; '.join(missing)}."
        elif arrivals.stamp(day) != tried:
            tried = arrivals.stamp(day)
            try:
                return read()
            except InputError as error:
                if not arrivals.blames(error, day):
                    raise
                cause = str(error)
        if (left := deadline - time.monotonic()) <= 0:
            raise InputError(f"{cause} Waited {minutes:g} minutes for it." if minutes else cause)
        if cause != said:
            say(f"Waiting up to {left / 60:.0f} minutes: {(said := cause)}")
        time.sleep(min(POLL, left))


def settled(settings: NightSettings, *days: date) -> Arrivals:
    """A look at the inputs, after a pause if any of these days' dumps is so new that it may still be growing."""
    first = Arrivals(settings)
    if (seconds := max(map(first.unsettled, days))) <= 0:
        return first
    time.sleep(seconds)
    # Clocks may differ, so a pause with no change counts as well as an old time does.
    changed = Arrivals(settings).own_dumps(*days) - first.own_dumps(*days)
    return Arrivals(settings, {dump.path for dump in changed})

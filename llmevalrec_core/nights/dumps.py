"""The files behind a path with `{date}` in it, as far as a listing tells."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

from llmevalrec_core.settings.nights import DATE
from llmevalrec_core.store import open_store
from llmevalrec_core.store.entries import Entry
from llmevalrec_core.store.results import digest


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

"""News and logs day by day. Each dump is parsed once, however many nights use it."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property

import polars as pl

from llmevalrec_core.data.articles import read_articles
from llmevalrec_core.data.files import history_path
from llmevalrec_core.data.logs import read_log
from llmevalrec_core.data.tables import DAY, IMPRESSION, empty_log
from llmevalrec_core.errors import InputError
from llmevalrec_core.nights.dumps import Dump, Dumps, dated
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.simulation.dataset import traffic_of
from llmevalrec_core.store import open_store
from llmevalrec_core.store.results import FORMAT, Ref, digest, parquet, stored


@dataclass(frozen=True)
class Archive:
    """The store keeps each dump that has been read, so the publisher need not."""

    store: str
    news: Dumps
    layout: Layout
    day: date
    notes: list[str] = field(default_factory=list)

    def articles(self, ids: pl.Series | None = None) -> pl.DataFrame:
        """The latest version of each. Dumps are opened newest first, until none of `ids` is lacking."""
        found: list[pl.DataFrame] = []
        for key, dump in self._dumps().items():
            try:
                rows = self._rows(key, dump)
            except InputError as error:
                if not found:
                    raise
                self.notes.append(f"An earlier news dump is left out. {error}")
                continue
            found.append((rows if ids is None else rows.filter(pl.col("article_id").is_in(ids.implode()))).collect())
            if ids is not None and (ids := ids.filter(~ids.is_in(found[-1]["article_id"].implode()))).is_empty():
                break
        if not found:
            raise InputError(f"{self.news.pattern}: no dump of {self.day} or earlier.")
        return pl.concat(found).unique("article_id", keep="first").sort("article_id")

    def newest(self) -> pl.DataFrame:
        """The latest dump's articles."""
        return self._rows(*next(iter(self._dumps().items()))).collect()

    def _dumps(self) -> dict[str, Dump | None]:
        """By key in the store, newest first. One that is gone from its source is None."""
        folder = f"catalogue/v{FORMAT}/{digest(self.news.pattern, self.layout)}"
        kept = sorted(open_store(self.store).entries(folder), key=lambda entry: entry.modified)
        by_day: dict[str, tuple[str, Dump | None]] = {entry.key.split("/")[-2]: (entry.key, None) for entry in kept}
        for day, dump in self.news.until(self.day).items():
            by_day[day.isoformat()] = (f"{folder}/{day}/{dump.stamp}.parquet", dump)
        return dict(by_day[day] for day in sorted(by_day, reverse=True) if day <= self.day.isoformat())

    def _rows(self, key: str, dump: Dump | None) -> pl.LazyFrame:
        store = open_store(self.store)
        with suppress(pl.exceptions.PolarsError):
            (rows := pl.scan_parquet(store.get(key) or b"")).collect_schema()
            return rows
        if dump is None:
            raise InputError(f"{self.store}/{key} is damaged, and the dump that it kept is gone.")
        store.put(key, data := parquet(read_articles(dump.path, self.layout)))
        for replaced in set(store.listing(key.rpartition("/")[0])) - {key}:
            store.delete(replaced)
        return pl.scan_parquet(data)


@dataclass(frozen=True)
class DailyLog:
    store: str
    dumps: Dumps
    layout: Layout
    labelled: bool
    notes: list[str] = field(default_factory=list)

    def on(self, day: date, table: str = "log") -> pl.DataFrame:
        """The day's rows of the `log`, of its `traffic` or of its `ids`."""
        path, parsed = dated(self.dumps.pattern, day), self._parsed(day)
        days = parsed.part("days")
        if str(day) not in days:
            raise InputError(
                f"{path}: no impression falls on {day} in {self.layout.timezone}; they run from {min(days)} to "
                f"{max(days)}. Is it another day's dump, or is --timezone wrong?"
            )
        if self.dumps.are_daily and table == "log" and (strays := sum(days.values()) - days[str(day)]):
            self.notes.append(f"{strays:,} impressions of {path} fall on other days, and are left out.")
        rows: pl.DataFrame = parsed.part(table)
        return rows.filter(DAY.eq(day))

    def has(self, day: date) -> bool:
        try:
            return bool(self.dumps.files(day)) and str(day) in self._parsed(day).part("days")
        except InputError as error:
            self.notes.append(f"An earlier dump is left out. {error}")
            return False

    def window(self, day: date, size: int, skipped: Collection[date] = ()) -> pl.DataFrame:
        """The last `size` days that have rows, strictly before `day`."""
        yesterday = day - timedelta(1)
        held = self.dumps.until(yesterday) if self.dumps.are_daily else self._parsed(day).part("days")
        earlier = sorted(own for own in map(date.fromisoformat, map(str, held)) if own < day and own not in skipped)
        if not earlier:
            self.notes.append(f"{self.dumps.pattern} has no real clicks before {day}.")
        elif earlier[-1] < yesterday:
            self.notes.append(f"The latest real clicks are from {earlier[-1]}.")
        return pl.concat([self.on(own) for own in earlier[-size:]] or [empty_log(self.layout.timezone)])

    def _parsed(self, day: date) -> Ref[ParsedLog]:
        if (dump := self.dumps.on(day)) is None:
            raise InputError(f"{dated(self.dumps.pattern, day)} is missing.")
        return stored(self.store, parse_log, dump, self._histories.on(day), self.layout, self.labelled)

    @cached_property
    def _histories(self) -> Dumps:
        return Dumps(history_path(self.dumps.pattern))


@dataclass(frozen=True)
class ParsedLog:
    log: pl.DataFrame
    traffic: pl.DataFrame
    ids: pl.DataFrame
    days: dict[str, int]
    """The impressions of each."""


def parse_log(dump: Dump, histories: Dump | None, layout: Layout, labelled: bool) -> ParsedLog:
    """`histories` is EB-NeRD's file, which is read along with the dump."""
    log = read_log(dump.path, layout, labelled=labelled)
    days = {str(day): count for day, count in log.group_by(DAY).len().sort("day").iter_rows()}
    return ParsedLog(log, traffic_of(log), log.select(IMPRESSION), days)

"""The articles as of a date, from dumps that may hold only a day's new and edited ones."""

from dataclasses import dataclass, field
from datetime import date

import polars as pl

from llmevalrec_core.data.articles import read_articles
from llmevalrec_core.errors import InputError, StoreError
from llmevalrec_core.nights.dumps import Dump, Dumps
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.store import open_store
from llmevalrec_core.store.results import FORMAT, digest, parquet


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
        if (data := store.get(key)) is None:
            if dump is None:
                raise StoreError(f"{self.store}/{key} was deleted while it was in use. Run again.")
            store.put(key, data := parquet(read_articles(dump.path, self.layout)))
            for replaced in set(store.listing(key.rpartition("/")[0])) - {key}:
                store.delete(replaced)
        return pl.scan_parquet(data)

"""A cache of many small rows, written in segments because an object per row would be the bottleneck."""

import uuid
from dataclasses import dataclass

import polars as pl

from llmevalrec_core.store import Store
from llmevalrec_core.store.results import FORMAT, parquet


@dataclass(frozen=True)
class Segments:
    """Rows found by their `key` column. Segments never change, so writers need no lock."""

    store: Store
    folder: str

    def add(self, rows: pl.DataFrame) -> None:
        name = f"{uuid.uuid4().hex}.parquet"
        self.store.put(self._path("rows", name), parquet(rows))
        self.store.put(self._path("keys", name), parquet(rows.select("key")))

    def find(self, keys: pl.Series) -> list[pl.DataFrame]:
        """The stored rows among `keys`, segment by segment, each key once."""
        found = []
        for index in self.store.listing(self._path("keys")):
            if keys.is_empty():
                break
            wanted = pl.col("key").is_in(keys.implode())
            if any(table.height for table in self._read(index, wanted)):
                for rows in self._read(self._path("rows", index.rpartition("/")[2]), wanted):
                    found.append(rows)
                    keys = keys.filter(~keys.is_in(rows["key"].implode()))
        return found

    def _read(self, key: str, wanted: pl.Expr) -> list[pl.DataFrame]:
        data = self.store.get(key)  # Another process may have pruned it since the listing.
        return [pl.scan_parquet(data).filter(wanted).collect()] if data else []

    def _path(self, *parts: str) -> str:
        return "/".join([self.folder, f"v{FORMAT}", *parts])

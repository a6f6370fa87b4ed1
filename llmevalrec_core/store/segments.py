"""A cache of many small rows, written in segments because an object per row would be the bottleneck."""

import threading
import uuid
from bisect import bisect
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from llmevalrec_core.randomness import Keys
from llmevalrec_core.store import Store
from llmevalrec_core.store.results import FORMAT, digest, parquet

TIERS = (2**14, 2**17, 2**20)
"""Sizes in bytes that part the tiers. A segment above the last is never merged again."""
MERGED = 8
"""So many segments of a tier become one. A row is thus rewritten a few times, however old the cache grows."""

_merging = threading.Lock()
_indexes: dict[str, dict[str, Keys]] = {}
"""The sorted keys of each folder's segments. A segment never changes, so a process reads them once."""


@dataclass(frozen=True)
class Segments:
    """Rows found by their 64-bit `key` column. Writers need no lock: at worst, a row is stored twice.

    The rows of a segment that is cut short count as absent, and so are computed or asked for again.
    """

    store: Store
    folder: str

    def add(self, rows: pl.DataFrame) -> None:
        self._write(rows, uuid.uuid4().hex)
        with _merging:
            names = self._names()
            for tier in range(len(TIERS)):
                if len(alike := [name for name in names if name.startswith(f"{tier}-")]) >= MERGED:
                    self._merge(alike[:MERGED])

    def find(self, keys: pl.Series) -> list[pl.DataFrame]:
        """The stored rows among `keys`, each key once."""
        found = list(self.find_all(keys))
        return [pl.concat(found).unique("key")] if found else []

    def find_all(self, keys: pl.Series) -> Iterator[pl.DataFrame]:
        """Every stored row among `keys`, segment by segment. A row may come twice."""
        wanted, tried = np.sort(keys.to_numpy()), set[str]()
        # A segment that is gone was merged since the listing, so its rows are in one that the next listing has.
        while names := [name for name in self._names() if name not in tried]:
            tried.update(names)
            parts = [self._rows_among(name, wanted) for name in names]
            yield from (rows for rows in parts if rows is not None and rows.height)
            if all(rows is not None for rows in parts):
                return

    def _rows_among(self, name: str, wanted: Keys) -> pl.DataFrame | None:
        known = _indexes.setdefault(self.folder, {})
        if (index := known.get(name)) is None:
            if (keys := self._read("keys", name)) is None and (keys := self._read("rows", name)) is None:
                return None
            index = known[name] = np.sort(keys["key"].to_numpy())
        hits = wanted[index.take(np.searchsorted(index, wanted), mode="clip") == wanted]
        if not len(hits):
            return pl.DataFrame()
        return self._read("rows", name, pl.col("key").is_in(pl.Series(hits).implode()))

    def _read(self, part: str, name: str, wanted: pl.Expr | bool = True) -> pl.DataFrame | None:
        with suppress(pl.exceptions.PolarsError):
            if data := self.store.get(self._path(part, name)):
                return pl.scan_parquet(data).filter(wanted).collect()
        return None

    def _merge(self, names: list[str]) -> None:
        parts = {name: rows for name in names if (rows := self._read("rows", name)) is not None}
        if parts:
            # Named after its parts, so that two processes that merge the same ones write one segment.
            self._write(pl.concat(parts.values()).unique(maintain_order=True), digest([*parts]))
        for name in names:
            self.store.delete(self._path("keys", name))
            self.store.delete(self._path("rows", name))
            _indexes.get(self.folder, {}).pop(name, None)

    def _write(self, rows: pl.DataFrame, identity: str) -> None:
        data = parquet(rows)
        name = f"{bisect(TIERS, len(data))}-{identity}.parquet"
        self.store.put(self._path("rows", name), data)
        self.store.put(self._path("keys", name), parquet(rows.select("key")))

    def _names(self) -> list[str]:
        return [key.rpartition("/")[2] for key in self.store.listing(self._path("keys"))]

    def _path(self, *parts: str) -> str:
        return "/".join([self.folder, f"v{FORMAT}", *parts])

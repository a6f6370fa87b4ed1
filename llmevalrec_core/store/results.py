"""Results of steps, kept under keys made from everything that decides them."""

import hashlib
import io
import json
from collections.abc import Callable
from dataclasses import dataclass, field, is_dataclass
from datetime import UTC, datetime
from functools import cache, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

import polars as pl
from pydantic import BaseModel

from llmevalrec_core.errors import StoreError
from llmevalrec_core.store import open_store

FORMAT = 1
MANIFEST = "manifest.json"

P = ParamSpec("P")


@dataclass(frozen=True)
class Result:
    """What a step made: tables, and a few facts that fit in JSON."""

    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Ref:
    """Where a result is kept. Tasks pass these, never the tables."""

    store: str
    key: str
    facts: dict[str, Any] = field(compare=False)
    fresh: bool = field(compare=False)
    """Whether it was computed just now."""

    def table(self, name: str) -> pl.DataFrame:
        data = open_store(self.store).get(f"{self.key}/{name}.parquet")
        if data is None:
            raise StoreError(f"{self.store}/{self.key} has lost its table {name!r}. Delete it and run again.")
        return pl.read_parquet(data)


def stored(step: Callable[Concatenate[str, P], Result]) -> Callable[Concatenate[str, P], Ref]:
    """Makes `step(store, ...)` run once, and answer from the store after that.

    Positional arguments say what to compute, and make the key. Keyword arguments say how (a share of the
    budget, a name for the run), and stay out of it.
    """

    @wraps(step)
    def lookup(address: str, /, *args: P.args, **kwargs: P.kwargs) -> Ref:
        store = open_store(address)
        key = f"results/{step.__name__}/{digest(_logic(step.__code__.co_filename), args)}"
        if manifest := store.get(f"{key}/{MANIFEST}"):
            return Ref(address, key, json.loads(manifest)["facts"], fresh=False)
        result = step(address, *args, **kwargs)
        for name, table in result.tables.items():
            store.put(f"{key}/{name}.parquet", parquet(table))
        made = {"format": FORMAT, "created": datetime.now(UTC).isoformat(), "facts": result.facts}
        # Written last, so that half a result is never read.
        store.put(f"{key}/{MANIFEST}", json.dumps(made).encode())
        return Ref(address, key, result.facts, fresh=True)

    return lookup


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_identity).encode()).hexdigest()[:32]


def parquet(table: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    table.write_parquet(buffer)
    return buffer.getvalue()


def _identity(part: object) -> object:
    match part:
        case Ref():
            return part.key
        case BaseModel():
            return part.model_dump(mode="json")
        case _ if is_dataclass(part):
            return vars(part)
        case _:
            return repr(part)


@cache
def _logic(step_file: str) -> str:
    """The version of the logic is the code itself, so that nobody has to remember to raise a number."""
    files = [*Path(__file__).parents[1].rglob("*.py"), *Path(step_file).parent.glob("*.py")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()

"""Results of steps, kept under keys made from everything that decides them."""

import hashlib
import inspect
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
    keep: bool = True
    """False for one that serves this run alone, such as a report of a fault that may pass."""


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


def stored[**P](step: Callable[Concatenate[str, P], Result]) -> Callable[Concatenate[str, P], Ref]:
    """Makes `step(store, ...)` run once, and answer from the store after that.

    Positional arguments say what to compute, and make the key. Keyword arguments say how (a share of the
    budget, a name for the run), and stay out of it.
    """

    @wraps(step)
    def lookup(address: str, /, *args: P.args, **kwargs: P.kwargs) -> Ref:
        if found := recall(step, address, *args):
            return found
        result, llm = step(address, *args, **kwargs), kwargs.get("llm")
        # No look-up uses a key with this ending, so nothing made from a dry run's examples is served again.
        ending = "-once" if getattr(llm, "dry_run", False) or not result.keep else ""
        return _keep(address, _key(step, args) + ending, result, may_vary=bool(llm or ending))

    return lookup


def recall(step: Callable[..., object], address: str, *args: object) -> Ref | None:
    """The result of a stored step, if it has one already."""
    key = _key(inspect.unwrap(step), args)
    if not (data := open_store(address).get(f"{key}/{MANIFEST}")):
        return None
    manifest = json.loads(data)
    return Ref(address, key + manifest["edition"], manifest["facts"], fresh=False)


def forget(ref: Ref) -> None:
    """Has the step that made this result run again next time."""
    open_store(ref.store).delete("/".join([*ref.key.split("/")[:3], MANIFEST]))


def _key(step: Callable[..., object], args: tuple[object, ...]) -> str:
    return f"results/{step.__name__}/{digest(_logic(step.__code__.co_filename), args)}"


def _keep(address: str, key: str, result: Result, may_vary: bool) -> Ref:
    """A model may answer the same step otherwise next time. Each outcome then gets an edition of its own, so that
    nothing derived from one is taken for the other's, and two runs at once do not mix their tables."""
    store, files = open_store(address), {name: parquet(table) for name, table in result.tables.items()}
    edition = ""
    if may_vary:
        edition = "/" + digest([hashlib.sha256(data).hexdigest() for data in files.values()], result.facts | {"llm": 0})
    for name, data in files.items():
        store.put(f"{key}{edition}/{name}.parquet", data)
    made = {"format": FORMAT, "created": datetime.now(UTC).isoformat(), "edition": edition, "facts": result.facts}
    # Written last, so that half a result is never read.
    store.put(f"{key}/{MANIFEST}", json.dumps(made).encode())
    return Ref(address, key + edition, result.facts, fresh=True)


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

"""Results of steps, kept under keys made from everything that decides them.

A result is a table, an array, anything that pydantic can write as JSON, or a dataclass of these. It lies in a folder
that is named after its content. So whatever is made from it stays valid for as long as it comes out the same, and
nothing that was made from one of the model's answers is taken for another's.
"""

import hashlib
import io
import json
import re
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields, is_dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, cast, get_type_hints

import numpy as np
import polars as pl
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from llmevalrec_core.errors import StoreError
from llmevalrec_core.store import open_store

FORMAT = 1
MANIFEST = "manifest.json"
CORE = Path(__file__).parents[1]

_loading = threading.RLock()


@dataclass(frozen=True)
class Ref[T]:
    """Where a result is kept. Tasks pass these, never the tables."""

    store: str
    folder: str
    kind: type[T]

    @property
    def cache_key(self) -> str:
        return self.folder.rpartition("/")[2]

    @property
    def value(self) -> T:
        """For a result that many tasks read: a process loads it once."""
        return cast(T, shared(Ref.load, self))

    def load(self) -> T:
        if is_dataclass(self.kind):
            return cast(T, self.kind(**{name: self.part(name) for name in _parts(self.kind)}))
        return cast(T, self.part("value"))

    def part(self, name: str) -> Any:
        """One field of the result, without reading the others."""
        kind = _parts(self.kind)[name]
        path = f"{self.folder}/{_file(name, kind)}"
        try:
            return _decoded(open_store(self.store).get(path) or b"", kind)
        except (ValueError, pl.exceptions.PolarsError) as error:
            raise StoreError(f"{self.store}/{path} is missing or damaged. Delete it, and run again.") from error

    def sizes(self) -> dict[str, int]:
        """The bytes in each of its files."""
        return {entry.key.rpartition("/")[2]: entry.size for entry in open_store(self.store).entries(self.folder)}

    def is_whole(self) -> bool:
        return len(self.sizes()) == len(_parts(self.kind))


def shared[T](load: Callable[..., T], *arguments: Hashable) -> T:
    """Loads once however many threads ask, and keeps the last few."""
    with _loading:
        return cast(T, _recent(load, *arguments))


@lru_cache(maxsize=12)
def _recent(load: Callable[..., object], *arguments: Hashable) -> object:
    return load(*arguments)


def keep[T](store: str, parent: str, value: T, kind: type[T]) -> Ref[T]:
    """Writes a result to a folder in `parent`."""
    files = {
        _file(name, part): _encoded(getattr(value, name) if is_dataclass(kind) else value, part)
        for name, part in _parts(kind).items()
    }
    folder = f"{parent}/{digest({name: hashlib.sha256(data).hexdigest() for name, data in files.items()})}"
    for name, data in files.items():
        open_store(store).put(f"{folder}/{name}", data)
    return Ref(store, folder, kind)


class Manifest(BaseModel):
    format: int = FORMAT
    folder: str
    sizes: dict[str, int]
    counts: dict[str, Any]
    """Of the questions that the step asked."""


@dataclass(frozen=True)
class CacheEntry[T]:
    """The place of what a function returns for certain arguments."""

    store: str
    key: str
    kind: type[T]

    @staticmethod
    def of[R](store: str, function: Callable[..., R], *arguments: object) -> CacheEntry[R]:
        key = f"results/{function.__name__}/{digest(code_version(function.__code__.co_filename), arguments)}"
        return CacheEntry(store, key, get_type_hints(function)["return"])

    def find(self) -> tuple[Ref[T], Manifest] | None:
        """A result that is cut short counts as absent, and so is computed again."""
        try:
            manifest = Manifest.model_validate_json(open_store(self.store).get(f"{self.key}/{MANIFEST}") or b"")
        except ValidationError:
            return None
        ref = Ref(self.store, manifest.folder, self.kind)
        return (ref, manifest) if ref.sizes() == manifest.sizes else None

    def keep(self, value: T, counts: dict[str, Any] | None = None, *, lasting: bool = True) -> Ref[T]:
        """A result that is not `lasting` serves this run alone, unless it is committed later."""
        ref = keep(self.store, self.key, value, self.kind)
        if lasting:
            self.commit(ref, counts or {})
        return ref

    def commit(self, ref: Ref[T], counts: dict[str, Any]) -> None:
        """The manifest goes last, so that half a result is never read."""
        manifest = Manifest(folder=ref.folder, sizes=ref.sizes(), counts=counts)
        open_store(self.store).put(f"{self.key}/{MANIFEST}", manifest.model_dump_json().encode())

    def forget(self) -> None:
        open_store(self.store).delete(f"{self.key}/{MANIFEST}")


def stored[**P, T](store: str, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Ref[T]:
    """Calls the function, unless the store has its result for these arguments."""
    entry = CacheEntry.of(store, function, args, kwargs)
    return found[0] if (found := entry.find()) else entry.keep(function(*args, **kwargs))


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_identity).encode()).hexdigest()[:32]


def parquet(table: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    table.write_parquet(buffer)
    return buffer.getvalue()


@cache
def code_version(file: str) -> str:
    """The hash of a module and of all in the core that it imports, so that nobody has to raise a number."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(code_used_by(file)))).hexdigest()


def code_used_by(file: str) -> set[Path]:
    found, unread = {Path(file)}, [Path(file)]
    while unread:
        imported = _imported_by(unread.pop()) - found
        found |= imported
        unread += imported
    return found


@cache
def _imported_by(file: Path) -> set[Path]:
    return set().union(*map(_files_of, re.findall(rf"from {CORE.name}\.([\w.]+) import", file.read_text())))


@cache
def _files_of(module: str) -> set[Path]:
    """A package stands for all its files, prompts included."""
    path = CORE.joinpath(*module.split("."))
    return {*path.rglob("*.py"), *path.rglob("*.txt")} if path.is_dir() else {path.with_suffix(".py")}


def _identity(part: Any) -> object:
    match part:
        case object(cache_key=key):
            return key
        case pl.DataFrame():
            return hashlib.sha256(parquet(part)).hexdigest()
        case BaseModel():
            return part.model_dump(mode="json")
        case _:
            return vars(part) if is_dataclass(part) else repr(part)


def _parts(kind: Any) -> dict[str, Any]:
    if not is_dataclass(kind):
        return {"value": kind}
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind)}


def _is_array(kind: Any) -> bool:
    return "ndarray" in repr(getattr(kind, "__value__", kind)).lower()


def _file(name: str, kind: Any) -> str:
    return f"{name}.parquet" if kind is pl.DataFrame or _is_array(kind) else f"{name}.json"


def _encoded(value: Any, kind: Any) -> bytes:
    if kind is pl.DataFrame or _is_array(kind):
        return parquet(pl.Series(value).to_frame() if isinstance(value, np.ndarray) else value)
    # Unlike pydantic's own JSON, this keeps NaN and infinity.
    return json.dumps(TypeAdapter(kind).dump_python(value), default=to_jsonable_python).encode()


def _decoded(data: bytes, kind: Any) -> Any:
    if _is_array(kind):
        return pl.read_parquet(data).to_series().to_numpy()
    return pl.read_parquet(data) if kind is pl.DataFrame else TypeAdapter(kind).validate_python(json.loads(data))

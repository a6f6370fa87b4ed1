"""From a function's arguments to settings."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
from pydantic import ValidationError

from llmevalrec_core.arrays import one_blas_thread
from llmevalrec_core.errors import InputError
from llmevalrec_core.rankers.scoring import GIVEN_OBJECT
from llmevalrec_core.settings.simulate import ABTestSettings, SimulateSettings

type Rankers = Sequence[str] | Mapping[str, Any]

COMMAND_LINE_ONLY = {"dry_run", "dask", "tasks_at_once", "shard_size"}
SHARD_SIZE = 2500
"""Small shards save work when a run is resumed, and the API resumes none."""


@contextmanager
def settings_from[S: (SimulateSettings, ABTestSettings)](
    model: type[S], ranker: Rankers, options: Mapping[str, Any]
) -> Iterator[tuple[S, dict[str, Any]]]:
    """The settings, and the rankers that are objects. Frames go through files, and so through the same checks."""
    if unusable := sorted(COMMAND_LINE_ONLY.intersection(options)):
        raise InputError(f"`{unusable[0]}` is an option of the command line only.")
    with TemporaryDirectory() as folder, one_blas_thread():
        values = {name: _as_path(name, value, folder) for name, value in options.items()}
        objects = {}
        if isinstance(ranker, Mapping):
            given = {_as_name(name): _as_path("predictions", own, folder) for name, own in ranker.items()}
            objects = {name: own for name, own in given.items() if not isinstance(own, str)}
            ranker = [f"{name}={GIVEN_OBJECT if name in objects else own}" for name, own in given.items()]
        try:
            settings = model.model_validate(values | {"ranker": ranker, "shard_size": SHARD_SIZE})
        except ValidationError as error:
            raise InputError(_first_problem(error)) from None
        yield settings, objects


def _as_name(key: object) -> str:
    if "=" in (name := str(key)):
        raise InputError(f"A ranker's name cannot hold `=`, as {name!r} does.")
    return name


def _as_path(name: str, value: Any, folder: str) -> Any:
    if isinstance(value, pl.DataFrame):
        value.write_parquet(path := f"{folder}/{name}-{uuid.uuid4().hex[:6]}.parquet")
        return path
    return str(value) if isinstance(value, Path) else value


def _first_problem(error: ValidationError) -> str:
    """Pydantic's own message quotes the values, which may hold a secret."""
    problem = error.errors()[0]
    return ": ".join([*map(str, problem["loc"][:1]), problem["msg"]])

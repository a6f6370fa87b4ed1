"""JSON files whose entries nest too deeply for a table, read so that a complaint can point at one."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from llmevalrec_core.data.files import File, read_files
from llmevalrec_core.errors import InputError


def read_entries(path: str) -> Iterator[tuple[str, Any]]:
    """Each line of JSON Lines, or each entry of a JSON array, after where it stands."""
    for file in read_files(path):
        text = file.utf8
        if text.lstrip().startswith(b"["):
            yield from ((f"{file.name}, entry {n}", entry) for n, entry in enumerate(decoded(file), 1))
        else:
            for row, line in enumerate(text.splitlines(), 1):
                if line.strip():
                    yield f"{file.name}, row {row}", decoded(File(file.name, line), row)


def decoded(file: File, first_row: int = 1) -> Any:
    try:
        return json.loads(file.utf8.decode())
    except json.JSONDecodeError as error:
        row = first_row + error.lineno - 1
        raise InputError(f"{file.name}, row {row}: not JSON ({error.msg}, column {error.colno}).") from error


@contextmanager
def checking(where: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise InputError(f"{where}: {first_problem(error)}.") from error


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    cause = "should be a JSON object" if problem["type"] == "model_type" else problem["msg"]
    return ": ".join(filter(None, [".".join(map(str, problem["loc"])), cause.removeprefix("Value error, ")]))

"""A user's own system: a Python object, or an HTTP endpoint."""

import threading
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import polars as pl
from pydantic import ValidationError

from llmevalrec_core.adapters.endpoints import Endpoint
from llmevalrec_core.adapters.objects import find_object, their_imports
from llmevalrec_core.dialogue.dialogues import Turn
from llmevalrec_core.dialogue.formats import first_problem
from llmevalrec_core.dialogue.systems import as_reply
from llmevalrec_core.errors import InputError, RankerError
from llmevalrec_core.randomness import keys
from llmevalrec_core.rankers import version_declared_by
from llmevalrec_core.rankers.guard import blamed
from llmevalrec_core.settings.rankers import RankerSpec
from llmevalrec_core.store import open_store
from llmevalrec_core.store.results import digest
from llmevalrec_core.store.segments import Segments

AT_ONCE = 4
"""Requests that one task has open at an endpoint."""

_one_at_a_time = threading.Lock()  # A user's object need not be thread-safe.

type Call = Callable[[list[dict[str, Any]]], Any]


@dataclass(frozen=True)
class OwnSystem:
    """Its turns are kept in the store. A task that is run again would otherwise be told something else, and pay
    the seeker anew; with --batch it would never end."""

    call: Call
    turns: Segments

    @classmethod
    def of(cls, spec: RankerSpec, timeout: float, version: str, store: str) -> OwnSystem:
        return cls(connect(spec, timeout), Segments(open_store(store), f"turns/{version}"))

    def reply(self, conversations: Sequence[Sequence[Turn]]) -> Sequence[Turn]:
        requests = [[turn.model_dump(exclude_none=True) for turn in turns] for turns in conversations]
        wanted = pl.Series("key", keys(pl.Series([digest(request) for request in requests])))
        known = {key: turn for rows in self.turns.find(wanted) for key, turn in rows.iter_rows()}
        if missing := {key: request for key, request in zip(wanted, requests, strict=True) if key not in known}:
            with ThreadPoolExecutor(AT_ONCE) as pool:
                fresh = list(pool.map(self._ask, missing.values()))
            self.turns.add(pl.DataFrame({"key": pl.Series([*missing], dtype=wanted.dtype), "turn": fresh}))
            known |= zip(missing, fresh, strict=True)
        return [Turn.model_validate_json(known[key]) for key in wanted]

    def _ask(self, messages: list[dict[str, Any]]) -> str:
        try:
            return as_reply(self.call(messages)).model_dump_json()
        except ValidationError as error:
            raise RankerError(
                f"Its reply is neither text nor an object with content ({first_problem(error)})."
            ) from None


def connect(spec: RankerSpec, timeout: float) -> Call:
    """Raises InputError if there is no such system, and RankerError if it is there and fails."""
    if spec.kind == "endpoint":
        endpoint = Endpoint(spec.name, spec.source, timeout)
        return lambda messages: endpoint.post({"messages": messages})
    with _one_at_a_time:
        reply, _ = _loaded(spec.source)

    def call(messages: list[dict[str, Any]]) -> Any:
        with _one_at_a_time, blamed("Replying"):
            return reply(messages)

    return call


def version_of(spec: RankerSpec, timeout: float) -> str:
    """New on every call for a system that declares none, since nothing else tells that it is still the same."""
    declared = None
    with suppress(RankerError):  # One that fails is named when it is asked to reply.
        if spec.kind == "python":
            with _one_at_a_time:
                _, declared = _loaded(spec.source)
        elif isinstance(reply := Endpoint(spec.name, spec.source, timeout).post({"messages": []}, attempts=1), dict):
            declared = reply.get("version")
    return digest(spec.source, declared or uuid.uuid4().hex)


@cache
def _loaded(source: str) -> tuple[Call, str | None]:
    with their_imports(), blamed("Loading it"):
        own = find_object(source)
        own = own() if isinstance(own, type) else own
    if not callable(reply := getattr(own, "reply", own)):
        raise InputError(f"{source} is no function and has no `reply` method.")
    return reply, version_declared_by(own)

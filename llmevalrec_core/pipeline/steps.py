"""A step is a function whose result is kept in the store. Calling it only describes the work, for a `Runner` to map."""

import inspect
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from functools import update_wrapper
from threading import Event
from typing import Any, Concatenate, Self

import polars as pl

from llmevalrec_core.errors import RankerError
from llmevalrec_core.llm.model import CachedModel, NotCached
from llmevalrec_core.llm.queries import Query
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.store.results import CacheEntry, Ref


@dataclass(frozen=True)
class Context:
    """A step's first argument: what it works with. All its other arguments make the key of its result."""

    store: str
    model: CachedModel
    stopped: Event | None
    """Set when the run ends early, for a step that computes for minutes."""


class Step[**P, T]:
    def __init__(self, function: Callable[Concatenate[Context, P], T], title: str) -> None:
        self.function, self.title = function, title
        update_wrapper(self, function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Call[T]:
        _, *arguments = inspect.signature(self.function).bind(None, *args, **kwargs).arguments.items()
        return Call(self, dict(arguments))

    def __reduce__(self) -> str:
        """Dask's workers import it by name."""
        return self.function.__qualname__


def step[**P, T](title: str) -> Callable[[Callable[Concatenate[Context, P], T]], Step[P, T]]:
    """`title` names its tasks in Prefect's UI, and may quote its arguments: "Score with {ranker.name}"."""
    return lambda function: Step(function, title)


@dataclass(frozen=True)
class Call[T]:
    step: Step[..., T]
    arguments: dict[str, Any]
    is_local: bool = False

    def locally(self) -> Self:
        """On the run's own thread, for a step that needs something of this process."""
        return replace(self, is_local=True)

    def entry(self, results: str) -> CacheEntry[T]:
        return CacheEntry.of(results, self.step.function, self.arguments)


@dataclass(eq=False)
class Outcome:
    """With no result, a job either waits for the replies to `wanted`, or was cancelled."""

    number: int
    note: str
    """What it read and made, for the log."""
    result: Ref[Any] | RankerError | None = None
    asked: Usage = field(default_factory=Usage)
    planned: dict[str, Usage] = field(default_factory=dict)
    wanted: list[Query[Any]] = field(default_factory=list)
    is_uncommitted: bool = False
    """A question failed, so the result is to last only if the run does not end for its failures."""


class Job:
    """A call with all that it needs to run, here or on another machine. Prefect would walk through a dataclass."""

    def __init__(self, number: int, call: Call[Any], results: str, context: Context, prefix: str) -> None:
        self.number, self.call, self._results, self._context = number, call, results, context
        self.title = prefix + call.step.title.format(**call.arguments)

    def run(self) -> Outcome:
        entry, stopped = self.call.entry(self._results), self._context.stopped
        if stopped and stopped.is_set():
            return Outcome(self.number, "The run has ended.")
        if found := entry.find():
            ref, manifest = found
            return Outcome(self.number, f"Found {ref.folder} in the store.", ref, Usage(**manifest.counts).replayed())
        model = replace(self._context.model)  # A job that is run again counts its questions anew.
        try:
            value = self.call.step.function(replace(self._context, model=model), **self.call.arguments)
        except NotCached as lack:
            return Outcome(
                self.number, f"Waits for the replies to {len(lack.queries):,} questions.", wanted=lack.queries
            )
        except CancelledError:
            return Outcome(self.number, "The run has ended.")
        except RankerError as error:
            return Outcome(self.number, f"Failed: {error}", error, model.asked, model.planned)
        asked, is_whole = model.asked, not (model.planned or model.unasked)
        is_uncommitted = is_whole and asked.failed > asked.excused
        ref = entry.keep(value, asdict(asked), lasting=is_whole and not is_uncommitted)
        note = self._note(value, ref, asked)
        return Outcome(self.number, note, ref, asked, model.planned, is_uncommitted=is_uncommitted)

    def _note(self, value: object, ref: Ref[Any], asked: Usage) -> str:
        read = ", ".join(dict.fromkeys(own.folder.split("/")[1] for own in _refs(list(self.call.arguments.values()))))
        parts = vars(value) if is_dataclass(value) else {"the table": value}
        rows = [f"{own.height:,} rows in {name}" for name, own in parts.items() if isinstance(own, pl.DataFrame)]
        return " ".join(
            [
                f"Read the results of {read}." if read else "Read its inputs.",
                *([f"Asked {asked.questions:,} questions, of which {asked.failed:,} failed."] * bool(asked.questions)),
                f"Made {ref.folder}{': ' if rows else ''}{', '.join(rows)}.",
            ]
        )


def _refs(argument: object) -> Iterator[Ref[Any]]:
    if isinstance(argument, Ref):
        yield argument
    elif isinstance(argument, list | tuple) or is_dataclass(argument):
        for inner in argument if isinstance(argument, list | tuple) else vars(argument).values():
            yield from _refs(inner)

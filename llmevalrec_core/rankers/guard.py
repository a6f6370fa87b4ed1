"""Makes whatever a user brings into a ranker that fails in one way only: with a RankerError that says why."""

import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from llmevalrec_core.arrays import Floats
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.errors import InputError, LLMEvalRecError, RankerError
from llmevalrec_core.rankers import Ranker, version_declared_by

METHODS = ("score", "fit", "learn")
MAX_MESSAGE = 300


def guarded(own: Any) -> Ranker:
    """`own` is an object with `score`, a class of such objects, or a function that scores."""
    with blamed("Creating it"):
        own = own() if isinstance(own, type) else own
        methods = {name: method for name in METHODS if callable(method := getattr(own, name, None))}
        version = version_declared_by(own)
    if not callable(methods.setdefault("score", own)):
        raise InputError(f"an object of type {type(own).__name__} is no function and has no `score` method.")
    return assembled({name: partial(_call, name, method) for name, method in methods.items()}, version)


def assembled(methods: Mapping[str, Callable[[Slates], Any]], version: str | None) -> Ranker:
    """A ranker with just these parts of the protocol."""
    return cast(Ranker, SimpleNamespace(**methods, version=version))


@contextmanager
def blamed(doing: str) -> Iterator[None]:
    try:
        yield
    except LLMEvalRecError:
        raise
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__}: {str(error).strip()}".splitlines()[0][:MAX_MESSAGE].rstrip(": ")
        raise RankerError(f"{doing} raised {cause} ({Path(frame.filename).name}, line {frame.lineno}).") from error


def checked(answer: Any, slates: Slates) -> Floats:
    """A finite score per candidate, from one flat sequence or from a sequence for each slate."""
    sizes = slates.groups.sizes
    try:
        if len(answer) == len(slates) and np.ndim(next(iter(answer), 0)):
            answer = _joined([np.asarray(own, dtype=np.float64) for own in answer], slates)
        scores = np.asarray(answer, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise RankerError(f"It returned a {type(answer).__name__} that is not a sequence of numbers.") from error
    if scores.shape not in ((sizes.sum(),), (sizes.sum(), 1)):
        raise RankerError(f"It returned {' x '.join(map(str, scores.shape))} scores for {sizes.sum()} candidates.")
    if (wrong := np.flatnonzero(~np.isfinite(scores))).size:
        impression = slates.log["impression_id"][int(slates.groups.owner[wrong[0]])]
        raise RankerError(
            f"It returned NaN or infinity for {wrong.size:,} candidates, first in impression {impression}."
        )
    return scores.ravel()


def _joined(lists: list[Floats], slates: Slates) -> Floats:
    for scores, size, impression in zip(lists, slates.groups.sizes, slates.log["impression_id"], strict=True):
        if scores.shape != (size,):
            raise RankerError(f"It returned {scores.size} scores for the {size} candidates of impression {impression}.")
    return np.concatenate(lists)


def _call(name: str, method: Callable[[Slates], Any], slates: Slates) -> Floats | None:
    with blamed(f"`{name}`"):
        answer = method(slates)
        return checked(answer, slates) if name == "score" else None

"""Finds a ranker by its source, checks it, and gets its scores."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from llmevalrec_core.adapters.endpoints import Endpoint
from llmevalrec_core.arrays import Groups
from llmevalrec_core.data.files import find_files, fingerprint
from llmevalrec_core.data.predictions import read_predictions
from llmevalrec_core.data.tables import POOL, among, has_pools, has_reused_id
from llmevalrec_core.errors import InputError, RankerError
from llmevalrec_core.rankers import Fittable, Learner, neural, version_declared_by
from llmevalrec_core.rankers.builtin import BUILT_IN, RankerFactory, built_in, ignoring_stats
from llmevalrec_core.rankers.guard import blamed, guarded
from llmevalrec_core.rankers.hosted import hosted
from llmevalrec_core.rankers.neural.vocabulary import read_word_vectors
from llmevalrec_core.rankers.training import Scores
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.settings.rankers import RankerSpec, without_secrets
from llmevalrec_core.store.results import digest

GIVEN_OBJECT = "(an object)"
"""The source of a ranker that the Python API was handed."""


def is_file(spec: RankerSpec) -> bool:
    return spec.kind == "plain" and spec.source not in (*BUILT_IN, GIVEN_OBJECT)


def declared_version(spec: RankerSpec) -> str | None:
    """What a Python object or an endpoint calls its version."""
    if spec.kind != "plain":
        # A ranker that cannot be loaded is named when it is asked to score.
        with suppress(RankerError, InputError), hosted(spec) as ranker:
            return version_declared_by(ranker)
    return None


def version_of(spec: RankerSpec) -> str:
    """Changes whenever the ranker's scores may: on every call, if it declares no version."""
    if spec.kind == "plain":
        return fingerprint(spec.source) if is_file(spec) else f"built in {fingerprint(*_word_vectors(spec))}"
    # A cache key holds the source without its query, which may choose the model.
    return digest(spec.source, declared_version(spec) or uuid.uuid4().hex)


def check_source(spec: RankerSpec) -> None:
    """Raises InputError if there is no such ranker. One that is there and fails does not stop the others."""
    try:
        if spec.kind == "endpoint":
            Endpoint(spec.name, spec.source, spec.ranker_timeout)
        elif spec.kind == "python":
            _find(spec, Path.cwd())
        elif spec.source in neural.NAMES:
            neural.check_installed(spec.source)
            for path in _word_vectors(spec):
                read_word_vectors(path)
        elif is_file(spec) and not any(find_files(spec.source)):
            source = without_secrets(spec.source)
            raise InputError(f"{source!r} is no file, module:object or URL, nor one of {', '.join(BUILT_IN)}.")
    except InputError as error:
        raise InputError(f"Ranker {spec.name}: {error}") from error


def check_server(spec: RankerSpec) -> None:
    """Like `check_source`, for a ranker that is to serve slates or to score served ones."""
    check_source(spec)
    if is_file(spec):
        raise InputError(
            f"Ranker {spec.name}: a file cannot hold scores for slates that are made during the run. "
            "For the lift in clicks from prediction files, run `simulate --clicks LOG --ranker NAME=FILE...`, without "
            "--served-by. To serve slates, use NAME=module:object or NAME=https://..."
        )


def check_ranker(spec: RankerSpec, layout: Layout, slates: pl.DataFrame, real: pl.DataFrame) -> None:
    """Raises InputError for what is plainly wrong with a ranker, before anything is spent."""
    check_source(spec)
    if is_file(spec):
        scores_from_file(spec.source, layout, slates, real)


@contextmanager
def open_ranker(spec: RankerSpec, store: str, seed: int) -> Iterator[RankerFactory]:
    """An untrained ranker, of any kind but a file."""
    if spec.kind == "plain":
        yield built_in(spec, store, seed)
    else:
        with hosted(spec) as ranker:
            yield ignoring_stats(ranker)


@contextmanager
def open_object(own: Any) -> Iterator[RankerFactory]:
    """A user's object, in this process. A copy is trained, so that no run finds what another has taught it."""
    ranker = guarded(own)
    if isinstance(ranker, Fittable | Learner):
        with blamed("Copying it"):
            ranker = guarded(deepcopy(own))
    yield ignoring_stats(ranker)


@cache
def _find(spec: RankerSpec, working_directory: Path) -> None:
    """A run checks its rankers more than once, and a large model is slow to load."""
    with suppress(RankerError), hosted(spec):
        pass


def _word_vectors(spec: RankerSpec) -> list[str]:
    return [spec.word_vectors] if spec.word_vectors and spec.source in neural.ON_WORDS else []


def scores_from_file(path: str, layout: Layout, slates: pl.DataFrame, real: pl.DataFrame) -> Scores:
    predictions = read_predictions(path, layout)
    own = ~has_reused_id(real, slates)  # A shared id means the simulated impression.
    covered = Groups.of(real.select(POOL).to_series()).spread(own.to_numpy())
    scores = np.full(len(covered), np.nan)
    scores[covered] = predictions.of_pools(real.filter(own), whole=False)
    # A real log with pools may be its own traffic, and a ranker that was trained on its start need not score that.
    may_lack = has_pools(real) and among(slates, real).all() and not np.isnan(scores).all()
    return Scores(predictions.of_pools(slates, whole=not may_lack), scores)

"""Large results that many tasks of a process share."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import lru_cache, wraps
from typing import TypeVar, cast

import polars as pl

from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.evaluation.evidence import Outcomes
from llmevalrec_core.simulation.dataset import Dataset
from llmevalrec_core.simulation.environment import Environment
from llmevalrec_core.store.results import Ref

Loader = TypeVar("Loader", bound=Callable[..., object])


@dataclass(frozen=True)
class Scene:
    """The references from which a `World` is made."""

    dataset: Ref
    articles: Ref


def shared[Loader: Callable[..., object]](load: Loader) -> Loader:
    """Loads once however many threads ask, and keeps the last few."""
    cached, lock = lru_cache(maxsize=3)(load), threading.Lock()

    @wraps(load)
    def locked(*args: object) -> object:
        with lock:
            return cached(*args)

    return cast(Loader, locked)


@shared
def load_table(ref: Ref, name: str) -> pl.DataFrame:
    return ref.table(name)


@shared
def load_dataset(ref: Ref) -> Dataset:
    tables = {field.name: ref.table(field.name) for field in fields(Dataset) if field.type is pl.DataFrame}
    return Dataset(**tables, notes=ref.facts["notes"])


@shared
def load_catalogue(ref: Ref) -> Catalogue:
    return Catalogue(ref.table("articles"))


@shared
def load_environment(scene: Scene) -> Environment:
    return Environment(load_dataset(scene.dataset), load_catalogue(scene.articles))


@shared
def load_scored(simulated: Ref) -> Outcomes:
    return Outcomes(simulated.table("log").filter("scored"))

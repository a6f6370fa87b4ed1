"""The two kinds of task that we have."""

from collections.abc import Callable
from typing import Concatenate, TypeVar

from prefect import Task, task
from prefect.cache_policies import NO_CACHE

from llmevalrec_core.store.results import P, Ref, Result, stored

R = TypeVar("R")


def action(run_name: str) -> Callable[[Callable[P, R]], Task[P, R]]:
    """Makes a task that runs every time."""
    return task(task_run_name=run_name, cache_policy=NO_CACHE, persist_result=False)


def step(run_name: str) -> Callable[[Callable[Concatenate[str, P], Result]], Task[Concatenate[str, P], Ref]]:
    """Makes a task whose result is cached in our store. Prefect's own cache would pickle it, under a key that
    misses changes to files, prompts and the core."""
    return lambda function: action(run_name)(stored(function))

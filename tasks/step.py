"""The two kinds of task that we have."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, TypeVar

from prefect import Task, task
from prefect.cache_policies import NO_CACHE

from llmevalrec_core.llm.account import Account, Paused, Share, account_of
from llmevalrec_core.store.results import P, Ref, Result, stored

R = TypeVar("R")


class Turn:
    """What one run of a task hands its stage. It is no dataclass, because Prefect would walk all that it holds."""

    def __init__(self, result: Ref | None, account: Account) -> None:
        self.result, self.account = result, account


def action(run_name: str) -> Callable[[Callable[P, R]], Task[P, R]]:
    """Makes a task that runs every time."""
    return task(task_run_name=run_name, cache_policy=NO_CACHE, persist_result=False)


def step(run_name: str) -> Callable[[Callable[Concatenate[str, P], Result]], Task[Concatenate[str, P], Ref]]:
    """Makes a task whose result is cached in our store. Prefect's own cache would pickle it, under a key that
    misses changes to files, prompts and the core."""
    return lambda function: action(run_name)(_taking_turns(stored(function)))


def _taking_turns(function: Callable[P, Ref]) -> Callable[P, Any]:
    """A task that a stage has dealt a share gives it a `Turn`, so that a pause is not shown as a failure."""

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> Ref | Turn:
        if not isinstance(share := kwargs.get("llm"), Share):
            return function(*args, **kwargs)
        kwargs["llm"] = share = share.opened()
        try:
            return Turn(function(*args, **kwargs), account_of(share))
        except Paused:
            return Turn(None, account_of(share))

    return run

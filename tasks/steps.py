"""The core's steps as Prefect tasks: one task for each step, mapped over its jobs."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import Any

from prefect import Task, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas import State
from prefect.futures import as_completed

from llmevalrec_core.errors import StoreOutage
from llmevalrec_core.pipeline.steps import Job, Outcome, Step

RETRY_DELAY = 5
"""Seconds."""


def map_tasks(jobs: Sequence[Job]) -> Iterator[Outcome]:
    """The pipeline's `map` in a flow."""
    remote = groupby((job for job in jobs if not job.call.is_local), lambda job: job.call.step)
    futures = [future for step, own in remote for future in task_of(step).map(list(own))]
    yield from (task_of(job.call.step)(job) for job in jobs if job.call.is_local)
    yield from (future.result() for future in as_completed(futures))


def as_task[**P, R](function: Callable[P, R], name: str, run_name: str) -> Task[P, R]:
    """Our store caches results. Prefect's cache would pickle them, under keys that miss changes to files."""
    return task(
        name=name,
        task_run_name=run_name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=1,
        retry_delay_seconds=RETRY_DELAY,
        retry_condition_fn=is_transient,
    )(function)


@cache
def task_of(step: Step[..., Any]) -> Task[[Job], Outcome]:
    return as_task(run_job, step.function.__name__, "{job.title}")


def run_job(job: Job) -> Outcome:
    outcome = job.run()
    get_run_logger().info(outcome.note)
    return outcome


def is_transient(task: object, task_run: object, state: State[Any]) -> bool:
    """A retry helps with a bucket that was out of reach. Calls to Claude and to rankers have their own."""
    return isinstance(state.data, StoreOutage)

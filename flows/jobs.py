"""Steps that have yet to run, and the order in which they can."""

import inspect
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from graphlib import TopologicalSorter
from statistics import median_high
from typing import Any

from prefect import Task


class Job:
    """Stands for `step(store, *args)`. An argument may be another job or a list of jobs, in place of their results.

    `after` names jobs that may ask Claude the same things. Waiting for their replies saves paying twice.
    """

    result: Any = None

    def __init__(self, step: Task[..., Any], *args: object, after: Sequence[Job] = ()) -> None:
        self.step, self.after, self._args = step, after, args
        self.inputs = [own for arg in args for own in (arg if isinstance(arg, list) else [arg]) if isinstance(own, Job)]
        parameters = inspect.signature(step.fn).parameters
        self.asks = "llm" in parameters
        """Such a step takes its share of the run's money as `llm`, and its facts give its usage under that name."""
        self.is_long = "stop" in parameters
        """Such a step computes for minutes. It takes an event as `stop`, which is set if its stage ends early."""

    @property
    def args(self) -> list[Any]:
        return [_resolved(arg) for arg in self._args]


def prerequisites(jobs: Iterable[Job], is_batch: bool) -> dict[Job, list[Job]]:
    """What each job still waits for, and each of those. A batch asks nothing twice, so it needs no `after`."""
    graph: dict[Job, list[Job]] = {}
    unseen = deque(jobs)
    while unseen:
        if (job := unseen.popleft()) not in graph:
            graph[job] = [own for own in (job.inputs if is_batch else [*job.inputs, *job.after]) if not own.result]
            unseen += graph[job]
    return graph


def usual_width(graph: dict[Job, list[Job]]) -> int:
    """How many jobs that ask can run side by side, most of the time."""
    depths: dict[Job, int] = {}
    for job in TopologicalSorter(graph).static_order():
        depths[job] = max((depths[earlier] + 1 for earlier in graph[job]), default=0)
    return median_high(Counter(depth for job, depth in depths.items() if job.asks).values() or [1])


def _resolved(arg: object) -> object:
    if isinstance(arg, list):
        return [_resolved(own) for own in arg]
    return arg.result if isinstance(arg, Job) else arg

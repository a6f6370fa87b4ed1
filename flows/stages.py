"""Runs a stage's tasks side by side, within the run's money, calls in flight and share of failures."""

import uuid
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from math import ceil
from queue import SimpleQueue
from typing import Any

from prefect import Task
from prefect.futures import PrefectFuture
from rich.progress import Progress, track

from flows.runner import tasks_at_once
from flows.terminal import stderr
from llmevalrec_core.llm.account import Share, halted, out_of_money, too_many_failures
from llmevalrec_core.llm.prices import check_price
from llmevalrec_core.llm.requests import Request
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.settings.llm import LLMSettings, Models
from llmevalrec_core.store.results import Ref, forget
from tasks.step import Turn

FEWEST_JUDGED = 100
"""The share of failures is taken of at least so many questions, lest one refusal early on end a long run."""


def gather(title: str, futures: Sequence[PrefectFuture[Ref]]) -> list[Ref]:
    shown = track(futures, title, console=stderr, transient=True, disable=not stderr.is_terminal)
    return [future.result() for future in shown]


@dataclass
class Stages:
    """Keeps a run's account from stage to stage."""

    store: str
    settings: LLMSettings
    usage: Usage = field(default_factory=Usage)
    name: str = field(default_factory=lambda: uuid.uuid4().hex[:16])
    proven: set[str] = field(default_factory=set)
    """The steps that have passed their trial calls."""
    planned: set[str] = field(default_factory=set)
    """The requests that a dry run has counted."""

    def __post_init__(self) -> None:
        # The price list is slow to load, and has the default models.
        for model in set(dict(self.settings.models).values()) - set(dict(Models()).values()):
            check_price(self.settings, model)

    def map(self, title: str, step: Task[..., Ref], items: Sequence[object], *shared: object) -> list[Ref]:
        """Calls `step(store, item, *shared, llm=share)` for each item. Its facts give its usage, as `llm`.

        A task that runs out of its share, or needs a batch, is run again from the top once it can go on.
        """
        jobs = [_Job(item, f"{self.name}/{uuid.uuid4().hex[:8]}") for item in items]
        _Stage(self, step.name, jobs, lambda item, llm: step.submit(self.store, item, *shared, llm=llm)).run(title)
        return [job.result for job in jobs if job.result]


@dataclass(eq=False)
class _Job:
    item: object
    name: str
    needs: float = 0.0
    wanted: list[Request] = field(default_factory=list)
    result: Ref | None = None


class _Stage:
    """Tasks never talk to each other. Each is dealt money as it starts, and what it leaves goes to the next."""

    def __init__(
        self, run: Stages, name: str, jobs: list[_Job], submit: Callable[[object, Share], PrefectFuture[Any]]
    ) -> None:
        self._run, self._name, self._jobs, self._submit, self._settings = run, name, jobs, submit, run.settings
        self._waiting = deque(jobs)
        self._running: dict[PrefectFuture[Turn], tuple[_Job, float]] = {}
        self._ended: SimpleQueue[PrefectFuture[Turn]] = SimpleQueue()
        # Nine tasks run as five and four, not as eight and then one with an eighth of the calls in flight.
        waves = ceil(len(jobs) / min(tasks_at_once(), run.settings.in_flight))
        self._lanes = ceil(len(jobs) / max(waves, 1))
        self._unfinished, self._most_questions = len(jobs), 0

    def run(self, title: str) -> None:
        with Progress(console=stderr, transient=True, disable=not stderr.is_terminal) as progress:
            bar = progress.add_task(title, total=len(self._jobs))
            try:
                while self._unfinished:
                    self._deal()
                    if self._running:
                        self._take(self._ended.get())
                        self._check_failures()
                    elif self._waiting or not self._batch(title):
                        raise out_of_money(self._settings.max_cost, self._run.usage.cost_usd)
                    progress.update(bar, completed=len(self._jobs) - self._unfinished)
            except BaseException:
                self._wind_up()
                raise

    @property
    def _money(self) -> float:
        """What is neither spent nor dealt."""
        dealt = sum(grant for _, grant in self._running.values())
        return max(self._settings.max_cost - self._run.usage.cost_usd - dealt, 0)

    def _deal(self) -> None:
        while self._waiting and (free := self._lanes - len(self._running)) and self._waiting[0].needs <= self._money:
            grant = max(self._money / min(free, len(self._waiting)), self._waiting[0].needs)
            job = self._waiting.popleft()
            future = self._submit(job.item, self._share(job, grant))
            self._running[future] = job, grant
            future.add_done_callback(partial(self._note_end, future))

    def _share(self, job: _Job, grant: float) -> Share:
        own = {
            "max_cost": grant,
            "in_flight": self._settings.in_flight // self._lanes,
            "payer": f"{job.name}/{uuid.uuid4().hex[:8]}",
            "on_trial": self._name not in self._run.proven and (job is self._jobs[0] or not self._settings.batch),
        }
        return Share.model_validate(dict(LLMSettings.within(self._settings)) | own)

    def _note_end(self, future: PrefectFuture[Turn], _: object) -> None:
        self._ended.put(future)

    def _take(self, future: PrefectFuture[Turn]) -> None:
        job, _ = self._running.pop(future)
        turn, run = future.result(), self._run
        job.needs, job.wanted, job.result = turn.account.needs, turn.account.wanted, turn.result
        run.usage += turn.account.spent
        if turn.account.paid and not turn.account.on_trial:
            run.proven.add(self._name)
        if turn.result:
            self._unfinished -= 1
            usage = self._outcome(turn.result, turn.account.planned)
            self._most_questions = max(self._most_questions, usage.questions)
            run.usage += usage
        elif not job.wanted:
            self._waiting.appendleft(job)

    def _outcome(self, result: Ref, planned: dict[str, Usage]) -> Usage:
        """What a finished task adds to the account, besides what its turns have spent."""
        usage = Usage(**result.facts["llm"])
        if not result.fresh:
            return usage.replayed()
        # What an earlier task of a dry run would have asked, this one would find in the cache.
        new = [plan for key, plan in planned.items() if key not in self._run.planned]
        self._run.planned.update(planned)
        return sum(new, replace(usage.replayed(), cached=usage.cached + len(planned) - len(new)))

    def _batch(self, title: str) -> bool:
        """Asks all that the tasks handed back. False if the money covers none of it."""
        from llmevalrec_core.llm.batches import Batches

        jobs = [job for job in self._jobs if not job.result]
        payers = {request.key: job.name for job in jobs for request in job.wanted}
        requests = [request for job in jobs for request in job.wanted]
        stderr.print(f"{title}: waiting for batches, with {len(payers):,} requests to go.", style="dim")
        replies = Batches(self._run.store, self._settings).answer(payers, requests, self._money)
        self._run.usage = sum((reply.usage for reply in replies or []), self._run.usage)
        self._waiting.extend(jobs)
        return replies is not None

    def _check_failures(self) -> None:
        """Fails the run once it is over the share even if the stage's other tasks, of like size, all do well."""
        usage, share = self._run.usage, self._settings.max_failures
        failed, expected = usage.failed - usage.excused, usage.questions + self._unfinished * self._most_questions
        if failed > share * max(expected, FEWEST_JUDGED) or (share < 1 and failed == expected > 0):
            raise too_many_failures(failed, usage.questions, share, "")

    def _wind_up(self) -> None:
        """Has the running tasks save their replies and stop, and a rerun ask this stage's failed questions again."""
        halted.update(job.name for job, _ in self._running.values())
        for future in list(self._running):
            with suppress(Exception):
                self._take(future)
        for job in self._jobs:
            if job.result and job.result.facts["llm"]["failed"]:
                forget(job.result)

"""Runs a stage's tasks side by side, within the run's money, calls in flight and share of failures."""

import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from graphlib import TopologicalSorter
from math import ceil
from queue import SimpleQueue
from threading import Event
from typing import Any

from prefect import Task
from prefect.futures import PrefectFuture
from rich.progress import Progress, track

from flows.jobs import Job, prerequisites, usual_width
from flows.runner import run_settings
from flows.terminal import stderr
from llmevalrec_core.llm.account import Share, halted, out_of_money
from llmevalrec_core.llm.failures import TooManyFailures, check_so_far, check_whole_run
from llmevalrec_core.llm.line import line_named
from llmevalrec_core.llm.prices import check_price
from llmevalrec_core.llm.requests import Request
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.settings.llm import LLMSettings, Models
from llmevalrec_core.store.results import Ref, forget
from tasks.step import Turn


def gather(title: str, futures: Sequence[PrefectFuture[Ref]]) -> list[Ref]:
    shown = track(futures, title, console=stderr, transient=True, disable=not stderr.is_terminal)
    return [future.result() for future in shown]


@dataclass
class Stages:
    """Keeps a run's account from stage to stage."""

    store: str
    settings: LLMSettings
    spent_before: float = 0.0
    """Dollars of `max_cost` that the run's earlier nights took."""
    usage: Usage = field(default_factory=Usage)
    name: str = field(default_factory=lambda: uuid.uuid4().hex[:16])
    proven: set[str] = field(default_factory=set)
    """The steps that have passed their trial calls."""
    planned: set[str] = field(default_factory=set)
    """The requests that a dry run has counted."""
    expected: int = 0
    """About how many questions the whole run has, if that is known."""
    flawed: list[Ref] = field(default_factory=list)
    """The results in which a question failed."""

    def __post_init__(self) -> None:
        models = set(dict(self.settings.models).values())
        for model in sorted(self.settings.prices.keys() - models):
            stderr.print(f"--prices names {model}, which is none of this run's models: {', '.join(sorted(models))}.")
        # The price list is slow to load, and has the default models.
        for model in models - set(dict(Models()).values()):
            check_price(self.settings, model)

    @property
    def spent(self) -> float:
        return self.spent_before + self.usage.cost_usd

    def map(self, title: str, step: Task[..., Ref], items: Sequence[object], *shared: object) -> list[Ref]:
        return self.run(title, [Job(step, item, *shared) for item in items])

    def run(self, title: str, jobs: Sequence[Job]) -> list[Ref]:
        """Runs these jobs and all that they wait for, each as soon as it can.

        A task that runs out of its share, or needs a batch, is run again from the top once it can go on.
        """
        with self._asking_again(), line_named(self.name, self.settings.provider, self.settings.in_flight):
            _Stage(self, prerequisites(jobs, self.settings.batch)).run(title)
        return [job.result for job in jobs]

    def settle(self) -> Usage:
        """The account of the stages so far. Raises if too many questions failed for there to be a verdict."""
        with self._asking_again():
            check_whole_run(self.usage, self.settings.max_failures)
        return self.usage

    def book(self, step: str, turn: Turn) -> None:
        account, outcome = turn.account, self._outcome(turn.result, turn.account.planned) if turn.result else Usage()
        self.usage += account.spent + outcome
        if turn.result and outcome.failed:
            self.flawed.append(turn.result)
        # A cached answer shows that the prompt works. It does not show that the key does, but a batch soon would.
        is_answered = account.has_answer or outcome.cached
        if (account.paid and not account.on_trial) or (self.settings.batch and is_answered):
            self.proven.add(step)

    @contextmanager
    def _asking_again(self) -> Iterator[None]:
        """If failures end the run, a rerun is to ask those questions again."""
        try:
            yield
        except TooManyFailures:
            for result in self.flawed:
                forget(result)
            raise

    def _outcome(self, result: Ref, planned: dict[str, Usage]) -> Usage:
        """What a finished task adds to the account, besides what its turns have spent."""
        usage = Usage(**result.facts["llm"])
        if not result.fresh:
            return usage.replayed()
        # What an earlier task of a dry run would have asked, this one would find in the cache.
        new = [plan for key, plan in planned.items() if key not in self.planned]
        self.planned.update(planned)
        return sum(new, replace(usage.replayed(), cached=usage.cached + len(planned) - len(new)))


@dataclass(eq=False)
class _Claim:
    """What an unfinished job that waits for no other has been dealt, and what it lacks."""

    job: Job
    name: str
    grant: float = 0.0
    needs: float = 0.0
    wanted: list[Request] = field(default_factory=list)
    goes_ahead: bool = False
    """Whether it makes its step's trial calls, ahead of a batch."""

    @property
    def step(self) -> str:
        return self.job.step.name


class _Stage:
    """Each task is dealt money as it starts, and what it leaves goes to the next."""

    def __init__(self, run: Stages, graph: dict[Job, list[Job]]) -> None:
        self._run, self._settings, self._size, self._order = run, run.settings, len(graph), TopologicalSorter(graph)
        self._waiting, self._batched, self._finished = deque[_Claim](), list[_Claim](), 0
        self._running: dict[PrefectFuture[Any], _Claim] = {}
        self._ended: SimpleQueue[PrefectFuture[Any]] = SimpleQueue()
        self._lanes, self._stop = _lanes(graph, run.settings.in_flight), Event()

    def run(self, title: str) -> None:
        self._order.prepare()
        with Progress(console=stderr, transient=True, disable=not stderr.is_terminal) as progress:
            bar = progress.add_task(title, total=self._size)
            try:
                self._admit()
                while self._order.is_active():
                    self._deal()
                    if self._hold_up and self._send_ahead():
                        continue
                    if self._running:
                        self._take(self._ended.get())
                        self._admit()
                        self._check_failures()
                    elif self._waiting or not (self._send_ahead() or self._batch(title)):
                        raise out_of_money(self._settings.max_cost, self._run.spent)
                    progress.update(bar, description=self._hold_up or title, completed=self._finished)
            except BaseException:
                self._wind_up()
                raise

    @property
    def _money(self) -> float:
        """What is neither spent nor dealt."""
        dealt = sum(claim.grant for claim in self._running.values())
        return max(self._settings.max_cost - self._run.spent - dealt, 0)

    @property
    def _hold_up(self) -> str | None:
        """The title of a long job, if nothing else can run before it ends."""
        jobs = [] if self._waiting else [claim.job for claim in self._running.values()]
        return str(jobs[0].step.task_run_name) if len(jobs) == 1 and jobs[0].is_long else None

    def _admit(self) -> None:
        self._waiting += [_Claim(job, f"{self._run.name}/{uuid.uuid4().hex[:8]}") for job in self._order.get_ready()]

    def _deal(self) -> None:
        while self._waiting and (free := self._lanes - len(self._running)) and self._waiting[0].needs <= self._money:
            claim = self._waiting.popleft()
            # Money is kept for jobs that are not ready yet, unless this one has already run short.
            unstarted = self._size - self._finished - len(self._running)
            parts = min(free, len(self._waiting) + 1 if claim.needs else unstarted)
            claim.grant, job = max(self._money / parts, claim.needs), claim.job
            means = {"llm": self._share(claim)} if job.asks else {"stop": self._stop} if job.is_long else {}
            future = job.step.submit(self._run.store, *job.args, **means)
            self._running[future] = claim
            future.add_done_callback(partial(self._note_end, future))

    def _share(self, claim: _Claim) -> Share:
        settings = self._settings
        own = {
            "max_cost": claim.grant,
            "payer": f"{claim.name}/{uuid.uuid4().hex[:8]}",
            "line": self._run.name,
            "expected": self._run.expected,
            "on_trial": claim.step not in self._run.proven and (claim.goes_ahead or not settings.batch),
        }
        if run_settings().dask:  # Workers cannot share a line.
            own |= {"line": claim.name, "in_flight": settings.in_flight // self._lanes}
        return Share.model_validate(dict(LLMSettings.within(settings)) | own)

    def _note_end(self, future: PrefectFuture[Any], _: object) -> None:
        self._ended.put(future)

    def _take(self, future: PrefectFuture[Any]) -> None:
        claim, result = self._running.pop(future), future.result()
        if isinstance(turn := result, Turn):
            self._run.book(claim.step, turn)
            claim.needs, claim.wanted, result = turn.account.needs, turn.account.wanted, turn.result
        if result:
            claim.job.result = result
            self._finished += 1
            self._order.done(claim.job)
        elif claim.wanted:
            self._batched.append(claim)
        else:
            self._waiting.appendleft(claim)

    def _send_ahead(self) -> bool:
        """A batch can take a day to show that a prompt does not work, so a step's largest task first tries it live."""
        tried = self._run.proven | {claim.step for claim in self._batched if claim.goes_ahead}
        if not (untried := [claim for claim in self._batched if claim.step not in tried]):
            return False
        claim = max(untried, key=lambda own: len(own.wanted))
        claim.goes_ahead = True
        self._batched.remove(claim)
        self._waiting.append(claim)
        return True

    def _batch(self, title: str) -> bool:
        """Asks all that the tasks handed back. False if the money covers none of it."""
        from llmevalrec_core.llm.batches import Batches

        payers = {request.key: claim.name for claim in self._batched for request in claim.wanted}
        requests = [request for claim in self._batched for request in claim.wanted]
        stderr.print(f"{title}: waiting for batches, with {len(payers):,} requests to go.", style="dim")
        replies = Batches(self._run.store, self._settings).answer(payers, requests, self._money)
        self._run.usage = sum((reply.usage for reply in replies or []), self._run.usage)
        self._waiting += self._batched
        self._batched.clear()
        return replies is not None

    def _check_failures(self) -> None:
        usage = self._run.usage
        check_so_far(usage.failed - usage.excused, usage.questions, self._run.expected, self._settings.max_failures)

    def _wind_up(self) -> None:
        """Has the running tasks save their replies and stop."""
        self._stop.set()
        halted.update(claim.name for claim in self._running.values())
        for future in list(self._running):
            with suppress(Exception):
                self._take(future)


def _lanes(graph: dict[Job, list[Job]], in_flight: int) -> int:
    """How many tasks run at once. On Dask each has a fixed part of the calls in flight, so no lane may stand empty."""
    settings = run_settings()
    if not settings.dask:
        return settings.tasks_at_once
    # Nine tasks run as five and four, not as eight and then one.
    width = usual_width(graph)
    waves = ceil(width / min(settings.tasks_at_once, in_flight))
    return ceil(width / waves)

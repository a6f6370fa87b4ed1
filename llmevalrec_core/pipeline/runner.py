"""Runs a job's steps through a `map` function, and keeps the run's account."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

from llmevalrec_core.errors import RankerError
from llmevalrec_core.llm.budget import OutOfMoney
from llmevalrec_core.llm.failures import TooManyFailures
from llmevalrec_core.llm.model import Claude
from llmevalrec_core.llm.prices import check_price
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.pipeline.steps import Call, Context, Job, Outcome
from llmevalrec_core.settings.base import RunSettings
from llmevalrec_core.settings.llm import LLMSettings, Models
from llmevalrec_core.store.results import CacheEntry, Ref

type Map = Callable[[Sequence[Job]], Iterable[Outcome]]
"""Runs jobs side by side, the local ones on the calling thread, and gives their outcomes as they come."""


def thread_map(jobs: Sequence[Job], pool: ThreadPoolExecutor | None = None) -> Iterator[Outcome]:
    """Without a pool, one job runs after another."""
    futures = [pool.submit(job.run) for job in jobs if not job.call.is_local] if pool else []
    yield from (job.run() for job in jobs if job.call.is_local or not pool)
    yield from (future.result() for future in as_completed(futures))


@dataclass(eq=False)
class Runner:
    settings: RunSettings
    map_jobs: Map = thread_map
    say: Callable[[str], object] = lambda line: None
    """Tells the user how the run is getting on."""
    results: str | None = None
    """Where the steps' results go, if not to the store."""
    prefix: str = ""
    """Of the tasks' names."""
    spent_before: float = 0.0
    nights_left: int = 1
    """That share what is left of the money, this one included."""
    is_out_of_money: bool = field(default=False, init=False)
    _asked: Usage = field(default_factory=Usage, init=False)
    _flawed: dict[CacheEntry[Any], Outcome] = field(default_factory=dict, init=False)
    """Of the calls in which a question failed."""

    def __enter__(self) -> Self:
        models = set(dict(self.llm.models).values())
        for model in sorted(self.llm.prices.keys() - models) if not self.prefix else []:
            self.say(f"--prices names {model}, which is none of this run's models: {', '.join(sorted(models))}.")
        for model in models - set(dict(Models()).values()):  # The price list is slow to load, and has the defaults.
            check_price(self.llm, model)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.claude.close()
        for entry, outcome in self._flawed.items():
            if isinstance(error, TooManyFailures):  # A rerun is to ask those questions again.
                entry.forget()
            elif outcome.is_uncommitted and isinstance(outcome.result, Ref):
                entry.commit(outcome.result, asdict(outcome.asked))

    def __call__[T](self, call: Call[T]) -> Ref[T]:
        return self.map([call.locally()])[0]

    def map[T](self, calls: Sequence[Call[T]]) -> list[Ref[T]]:
        results = self.try_map(calls)
        if errors := [own for own in results if isinstance(own, RankerError)]:
            raise errors[0]
        return [own for own in results if isinstance(own, Ref)]

    def map_within_budget[T](self, calls: Sequence[Call[T]]) -> list[Ref[T]]:
        """For steps that can do without some answers: if the money runs out, they go on with those that they have."""
        try:
            return self.map(calls)
        except OutOfMoney:
            self.is_out_of_money = True
            return self.map(calls)

    def try_map[T](self, calls: Sequence[Call[T]]) -> list[Ref[T] | RankerError]:
        """Each call's result, or why its ranker failed."""
        jobs = [Job(number, call, self.results_store, self._context, self.prefix) for number, call in enumerate(calls)]
        outcomes: dict[int, Outcome] = {}
        while jobs := [job for job in jobs if job.number not in outcomes or outcomes[job.number].wanted]:
            for outcome in self.map_jobs(jobs):
                outcomes[outcome.number] = outcome
                if outcome.asked.failed:
                    self._flawed[calls[outcome.number].entry(self.results_store)] = outcome
            if wanted := [query for outcome in outcomes.values() for query in outcome.wanted]:
                if self.llm.batch:
                    self.say(f"Waiting for batches, with {sum(query.is_open for query in wanted):,} requests to go.")
                self.claude.answer(wanted)
        return [self._book(outcomes[number]) for number in range(len(calls))]

    def find[T](self, call: Call[T]) -> Ref[T] | None:
        """Its result, if that is in the store already."""
        return found[0] if (found := call.entry(self.results_store).find()) else None

    def settle(self) -> Usage:
        """The account so far. Raises if too many questions failed for there to be a verdict."""
        self.claude.failures.check_whole_run(self._asked)
        return self._asked + self.claude.budget.paid

    @cached_property
    def llm(self) -> LLMSettings:
        return LLMSettings.within(self.settings)

    @cached_property
    def claude(self) -> Claude:
        return Claude(self.settings.store, self.llm, self.spent_before, self.say)

    @property
    def results_store(self) -> str:
        return self.results or self.settings.store

    @property
    def asks_between_maps(self) -> bool:
        """Whether tasks only read the reply cache. They hand back what it lacks, and are mapped again once it has it.

        So one batch serves them all, and Dask's workers need no part of the budget, nor a key.
        """
        return self.llm.batch or bool(self.settings.dask)

    @property
    def allowance(self) -> float:
        """The dollars to plan for."""
        return (self.llm.max_cost - self.spent_before) / self.nights_left

    @property
    def _context(self) -> Context:
        model = replace(self.claude.model(may_ask=not self.asks_between_maps), is_out_of_money=self.is_out_of_money)
        return Context(self.settings.store, model, None if self.settings.dask else self.claude.stopped)

    def _book(self, outcome: Outcome) -> Ref[Any] | RankerError:
        if outcome.result is None:
            raise CancelledError("The run has ended.")
        self._asked += outcome.asked
        self.claude.budget.plan(outcome.planned)
        return outcome.result


@contextmanager
def threaded_runner(settings: RunSettings, results: str | None = None) -> Iterator[Runner]:
    """For a run without Prefect."""
    with (
        ThreadPoolExecutor(settings.tasks_at_once) as pool,
        Runner(settings, partial(thread_map, pool=pool), results=results) as run,
    ):
        yield run

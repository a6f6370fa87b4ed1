"""The one way to Claude: the reply cache first, and then live calls, a batch, or a dry run's examples."""

import json
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from llmevalrec_core.llm.budget import Budget
from llmevalrec_core.llm.failures import TRIAL_QUESTIONS, FailureLimit
from llmevalrec_core.llm.prices import check_price
from llmevalrec_core.llm.queries import Query, look_up, still_open
from llmevalrec_core.llm.questions import Question
from llmevalrec_core.llm.replies import Reply, ReplyCache
from llmevalrec_core.llm.requests import Request
from llmevalrec_core.llm.usage import Usage
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.store import open_store
from llmevalrec_core.store.leases import lease
from llmevalrec_core.store.results import digest

if TYPE_CHECKING:  # They load the SDK, which is slow, so a run that pays for nothing never imports them.
    from llmevalrec_core.llm.batches import Batches
    from llmevalrec_core.llm.live import LiveCalls


class SharedLease:
    """One of the store's leases, held for as long as any thread of the run needs it."""

    def __init__(self) -> None:
        self._lock, self._holders, self._held = threading.Lock(), 0, ExitStack()

    @contextmanager
    def holding(self, take: Callable[[], AbstractContextManager[object]]) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._held.enter_context(take())
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._held.close()


class Claude:
    """Answers what the cache cannot, within a run's money, calls in flight and share of failures."""

    def __init__(
        self, store: str, settings: LLMSettings, spent_before: float = 0.0, say: Callable[[str], object] = print
    ) -> None:
        self.store, self.settings, self._say = store, settings, say
        self.budget, self.failures = Budget(settings.max_cost, spent_before), FailureLimit(settings.max_failures)
        self.stopped = threading.Event()
        self._cache, self._connecting = ReplyCache(store), threading.Lock()
        self._calls: LiveCalls | None = None
        self._leases = defaultdict[str, SharedLease](SharedLease)

    def model(self, *, may_ask: bool = True) -> CachedModel:
        return CachedModel(self.store, self.settings, self.budget.payer, self if may_ask else None)

    def answer(self, queries: Sequence[Query[Any]]) -> None:
        """Leaves none of them open."""
        self.failures.note_questions(queries)
        queries = list({query.request.key: query for query in queries}.values())
        models = sorted({query.request.model for query in queries})
        for model in models:
            check_price(self.settings, model)
        # Runs that share a store take turns to ask a model, so that the later one finds the replies.
        name = f"claude-{digest(models)[:8]}"
        with self._leases[name].holding(lambda: lease(self.store, name, self._announce_wait, self._pause)):
            if not self.settings.batch and self.settings.provider == "anthropic" and self._has_batches:
                self._batches().pick_up({query.request.key for query in queries}, self._say)
            look_up(still_open(queries), self._cache)
            (self._answer_in_batches if self.settings.batch else self._answer_live)(still_open(queries))

    def close(self) -> None:
        """Starts no more calls, and keeps the replies to those in flight."""
        with self._connecting:
            self.stopped.set()
        if self._calls:
            self._calls.close()

    def _answer_in_batches(self, queries: Sequence[Query[Any]]) -> None:
        # A batch can take a day to show that a prompt does not work.
        for system in {query.question.system for query in queries} - self.failures.known_to_work:
            if len(untried := still_open(q for q in queries if q.question.system == system)) > TRIAL_QUESTIONS:
                self._answer_live(untried[:TRIAL_QUESTIONS])
        while wanted := still_open(queries):
            self._batches().answer([query.request for query in wanted])
            look_up(wanted, self._cache)
            for query in sorted(wanted, key=lambda query: query.reply is None):
                self.failures.note_reply(query)

    def _answer_live(self, queries: Sequence[Query[Any]]) -> None:
        if not queries:
            return
        from llmevalrec_core.llm.live import LiveCalls

        with self._connecting:
            if self.stopped.is_set():
                raise CancelledError("The run has ended.")
            if self._calls is None:
                settings = self.settings.model_copy(update={"batch": False})
                self._calls = LiveCalls(settings, self.budget, self._cache, self.failures.note_reply)
        self._calls.ask(queries)

    def _batches(self) -> Batches:
        from llmevalrec_core.llm.batches import Batches

        return Batches(self.store, self.settings, self.budget, self.stopped)

    @property
    def _has_batches(self) -> bool:
        return bool(open_store(self.store).listing("batches"))

    def _announce_wait(self) -> None:
        self._say("Waiting for another run that is asking Claude, as it may have the same questions.")

    def _pause(self, seconds: float) -> None:
        if self.stopped.wait(seconds):
            raise CancelledError("The run has ended.")


class NotCached(Exception):
    """A task needs replies that it cannot get itself. Its run asks for them, and then starts it again."""

    def __init__(self, queries: list[Query[Any]]) -> None:
        self.queries = queries


@dataclass
class CachedModel:
    """The `Model` of one task. Without `claude`, it raises `NotCached` for what the cache lacks."""

    store: str
    settings: LLMSettings
    payer: str
    claude: Claude | None = None
    may_fail: bool = False
    """Whether failures are expected, as for a prompt that is being tried out."""
    is_out_of_money: bool = False
    """If so, what the cache lacks is answered with None, and counted as `unasked`."""
    unasked: int = field(default=0, init=False)
    asked: Usage = field(default_factory=Usage, init=False)
    """The count of its questions, of those that failed, and of those that an earlier run had paid for."""
    planned: dict[str, Usage] = field(default_factory=dict, init=False)
    """What a dry run would have asked, by request."""

    def ask[T](self, questions: Sequence[Question[T]]) -> list[T | None]:
        systems = Counter(question.system for question in questions)
        requests = [Request.of(question, systems[question.system] > 1) for question in questions]
        pairs = list(zip(questions, requests, strict=True))
        queries = {request.key: Query(question, request, self.payer, self.may_fail) for question, request in pairs}
        look_up(queries.values(), ReplyCache(self.store))
        if unanswered := still_open(queries.values()):
            if self.settings.dry_run:
                self._plan(unanswered)
            elif self.is_out_of_money:
                self.unasked += len(unanswered)
            elif self.claude:
                self.claude.answer(list(queries.values()))
            else:
                raise NotCached(list(queries.values()))
        each = [queries[request.key] for request in requests]
        failed = sum(query.has_failed for query in each)
        cached = sum(query.reply is not None and query.reply.payer != self.payer for query in each)
        self.asked += Usage(questions=len(each), cached=cached, failed=failed, excused=failed * self.may_fail)
        return [queries[request.key].answer_to(question) for question, request in pairs]

    def _plan(self, queries: Sequence[Query[Any]]) -> None:
        for query in queries:
            request, example = query.request, query.question.example
            query.receive(Reply(request.key, self.payer, "end_turn", json.dumps(example)))
            self.planned[request.key] = request.planned(self.settings, example)

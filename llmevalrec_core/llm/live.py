"""A run's live calls. Tasks wait on their own threads, and all calls go out on one event loop."""

import asyncio
import json
import math
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, wait
from contextlib import ExitStack, suppress
from typing import Any

from anyio import CapacityLimiter
from anyio.from_thread import start_blocking_portal

from llmevalrec_core.llm import client
from llmevalrec_core.llm.budget import Budget
from llmevalrec_core.llm.failures import TRIAL_QUESTIONS
from llmevalrec_core.llm.queries import Query
from llmevalrec_core.llm.replies import Reply, ReplyCache
from llmevalrec_core.llm.requests import Request
from llmevalrec_core.settings.llm import LLMSettings

SAVE_EVERY = 1.0
"""Seconds, and so about the most work that a killed run repeats."""
RECOVERY = 0.25


class RateLimiter:
    """The limit falls by one for a 429 and rises by `RECOVERY` for a reply. So stray 429s leave it be."""

    def __init__(self, most: int) -> None:
        self.slots, self.replies = CapacityLimiter(most), 0
        self._most, self._limit = most, float(most)

    def note_reply(self) -> None:
        self.replies += 1
        self._move(RECOVERY)

    def back_off(self) -> None:
        self._move(-1)

    def _move(self, change: float) -> None:
        self._limit = min(max(self._limit + change, 1), self._most)
        self.slots.total_tokens = int(self._limit)


class LiveCalls(ExitStack):
    """The first error ends them all. What is in flight then is paid for, so it is waited for and kept."""

    def __init__(
        self, settings: LLMSettings, budget: Budget, cache: ReplyCache, on_reply: Callable[[Query[Any]], None]
    ) -> None:
        super().__init__()
        self._settings, self._budget, self._cache, self._on_reply = settings, budget, cache, on_reply
        self._queue, self._limiter = CapacityLimiter(settings.in_flight), RateLimiter(settings.in_flight)
        self._trials = defaultdict[str, CapacityLimiter](lambda: CapacityLimiter(TRIAL_QUESTIONS))
        self._calls: dict[tuple[str, int], asyncio.Task[Reply]] = {}
        self._in_flight = 0
        self._unsaved: list[Reply] = []
        self._saving = threading.Lock()
        self._error: BaseException | None = None
        self._stopped, self._money_freed = asyncio.Event(), asyncio.Event()
        self._client = client.connect(settings.provider)
        self._portal = self.enter_context(start_blocking_portal())  # A notebook's own thread already has a loop.
        self.enter_context(self._portal.wrap_async_context_manager(self._client))
        self.callback(self._save)
        self.callback(self._portal.call, self._finish)

    def ask(self, queries: Sequence[Query[Any]]) -> None:
        """Returns when none is open, and their replies are in the cache."""
        answering = self._portal.start_task_soon(self._answer_all, queries)
        while wait([answering], SAVE_EVERY).not_done:
            self._save()
        self._save()
        if self._error:
            raise self._error

    def _save(self) -> None:
        with self._saving:
            replies = self._unsaved.copy()
            self._cache.add(replies)
            del self._unsaved[: len(replies)]

    def _stop(self, error: BaseException) -> None:
        self._error = self._error or error
        self._stopped.set()

    async def _finish(self) -> None:
        self._stop(CancelledError("The run has ended."))
        await asyncio.gather(*(call for call in self._calls.values() if not call.done()), return_exceptions=True)

    async def _answer_all(self, queries: Sequence[Query[Any]]) -> None:
        # All join the queue at once. So one task is soon done, and computes while the others' calls are out.
        await asyncio.gather(*map(self._answer, queries))

    async def _answer(self, query: Query[Any]) -> None:
        trial = self._trials[query.question.system]
        async with trial, self._queue:  # Held for both its chances, so that a prompt that fails shows early.
            try:
                while query.is_open and not self._error:
                    query.receive(await self._once(query.request))
                    self._on_reply(query)
            except Exception as error:
                self._stop(error)
        if query.reply:
            trial.total_tokens = math.inf

    def _once(self, request: Request) -> asyncio.Task[Reply]:
        """Tasks that run side by side may have the same question. It is paid for once."""
        if (name := (request.key, request.heard)) not in self._calls:
            self._calls[name] = asyncio.create_task(self._call_until_answered(request))
        return self._calls[name]

    async def _call_until_answered(self, request: Request) -> Reply:
        tries, most = 0, request.most(self._settings)
        while True:
            async with self._limiter.slots:
                await self._afford(most)
                try:
                    return await self._call(request, most)
                except Exception as error:
                    if client.may_be_billed(error):
                        self._budget.lose(most)
                    tries += await self._pause(error, tries + 1)

    async def _pause(self, error: Exception, tries: int) -> bool:
        """Returns whether the try counts. It does not if the API is up, and others were merely ahead."""
        pause, replies = client.pause_after(error, tries), self._limiter.replies
        if client.is_crowding(error):
            self._limiter.back_off()
        with suppress(TimeoutError):  # The call keeps its slot meanwhile, so that no other is sent in its stead.
            await asyncio.wait_for(self._stopped.wait(), pause)
        return not (client.is_crowding(error) and self._limiter.replies > replies)

    async def _afford(self, dollars: float) -> None:
        """Calls in flight mostly cost less than was held back for them, so it pays to wait for them."""
        while dollars > self._budget.left and self._in_flight:
            await self._money_freed.wait()
        if self._error or dollars > self._budget.left:
            raise self._error or self._budget.exhausted()

    async def _call(self, request: Request, most: float) -> Reply:
        self._in_flight += 1
        try:
            with self._budget.holding(most):
                reply = await self._reply_to(request)
        finally:
            self._in_flight -= 1
            self._money_freed.set()
            self._money_freed.clear()
        self._budget.pay([reply])
        self._unsaved.append(reply)
        self._limiter.note_reply()
        return reply

    async def _reply_to(self, request: Request) -> Reply:
        params, timeout = request.params(self._settings), client.timeout_for(request.max_tokens, self._settings.timeout)
        try:
            # Building the SDK's objects would take a sixth of a call's CPU.
            response = await self._client.messages.with_raw_response.create(**params, timeout=timeout)
        except Exception as error:
            if not client.is_about_one_request(str(error)):
                raise
            return Reply(request.key, self._budget.payer, "a rejected request")
        message = json.loads(await response.read())
        return Reply.of(message, request.key, request.model, self._budget.payer, self._settings)

"""Live calls, within a task's money and its limit on calls in flight."""

import asyncio
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from llmevalrec_core.llm import client
from llmevalrec_core.llm.account import Account
from llmevalrec_core.llm.cases import Case
from llmevalrec_core.llm.prices import check_price
from llmevalrec_core.llm.replies import Reply, ReplyCache
from llmevalrec_core.settings.llm import LLMSettings

TRIAL_CALLS = 4
SAVE_EVERY = 1.0
"""Seconds, and so about the most work that a killed run repeats."""
RECOVERY = 0.25
"""The limit falls by one for a 429 and rises by this for a reply. Stray 429s, up to one call in five, leave it be."""


class LiveCalls:
    def __init__(
        self, settings: LLMSettings, account: Account, cache: ReplyCache, settle: Callable[[Case[Any], Reply], None]
    ) -> None:
        self._settings, self._account, self._cache, self._settle = settings, account, cache, settle
        self._limit = float(settings.in_flight)
        self._waiting: deque[Case[Any]] = deque()
        self._running: dict[asyncio.Task[None], float] = {}
        self._held = 0.0
        self._tries: Counter[Case[Any]] = Counter()
        self._unsaved: list[Reply] = []
        self._error: BaseException | None = None
        self._stopping, self._done = asyncio.Event(), asyncio.Event()

    async def run(self, cases: Sequence[Case[Any]]) -> None:
        """Ends when no case is open or the money is out. After an error it waits for what is in flight, and paid."""
        self._waiting.extend(cases)
        for model in {case.request.model for case in cases}:
            check_price(self._settings, model)
        async with client.connect(self._settings.provider) as self._client:
            try:
                self._start_calls()
                await self._save_until_done()
            finally:
                self._waiting.clear()
                self._cache.add(self._unsaved)
        if self._error:
            raise self._error

    async def _save_until_done(self) -> None:
        while self._running:
            try:
                await asyncio.wait_for(self._done.wait(), SAVE_EVERY)
            except TimeoutError:
                replies = self._unsaved.copy()
                await asyncio.to_thread(self._cache.add, replies)
                del self._unsaved[: len(replies)]

    def _start_calls(self) -> None:
        """As many as the limit and the money allow."""
        limit = min(self._limit, TRIAL_CALLS) if self._account.on_trial else self._limit
        while self._waiting and len(self._running) < int(limit) and not (self._error or self._account.is_halted):
            most = self._waiting[0].request.most(self._settings)
            if self._account.spent.cost_usd + self._held + most > self._settings.max_cost + 1e-12:
                break
            call = asyncio.create_task(self._call(self._waiting.popleft()))
            call.add_done_callback(self._end_call)
            self._running[call] = most
            self._held += most
        if not self._running:
            self._done.set()

    def _end_call(self, call: asyncio.Task[None]) -> None:
        self._held -= self._running.pop(call)
        if error := (asyncio.CancelledError() if call.cancelled() else call.exception()):
            self._error = self._error or error
            self._stopping.set()
        self._start_calls()

    async def _call(self, case: Case[Any]) -> None:
        try:
            reply = await self._reply_to(case)
        except Exception as error:
            await self._back_off(case, error)
        else:
            self._limit = min(self._limit + RECOVERY, self._settings.in_flight)
            self._unsaved.append(reply)
            self._settle(case, reply)
        if case.is_open:
            self._waiting.appendleft(case)

    async def _reply_to(self, case: Case[Any]) -> Reply:
        request, payer = case.request, self._account.payer
        params, timeout = request.params(self._settings.provider), client.timeout_for(request.max_tokens)
        try:
            message = await self._client.messages.create(**params, timeout=timeout)
        except Exception as error:
            if not client.is_about_one_request(str(error)):
                raise
            return Reply(request.key, payer, "a rejected request")
        return Reply.of(message, request.key, request.model, payer, self._settings)

    async def _back_off(self, case: Case[Any], error: Exception) -> None:
        """The call keeps its place while it waits, so that no other is sent in its stead."""
        self._tries[case] += 1
        pause = client.pause_after(error, self._tries[case])
        if client.is_crowding(error):
            self._limit = max(self._limit - 1, 1)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), pause)

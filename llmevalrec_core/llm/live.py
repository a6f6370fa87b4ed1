"""One task's live calls, within its money."""

import asyncio
import json
import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from llmevalrec_core.llm import client
from llmevalrec_core.llm.account import Account
from llmevalrec_core.llm.cases import Case
from llmevalrec_core.llm.failures import TRIAL_QUESTIONS
from llmevalrec_core.llm.line import Line
from llmevalrec_core.llm.prices import check_price
from llmevalrec_core.llm.replies import Reply, ReplyCache
from llmevalrec_core.settings.llm import LLMSettings

SAVE_EVERY = 1.0
"""Seconds, and so about the most work that a killed run repeats."""


class LiveCalls:
    """`run` waits and saves replies on the task's own thread. All else happens on the line's loop."""

    def __init__(
        self, line: Line, settings: LLMSettings, account: Account, settle: Callable[[Case[Any], Reply], None]
    ) -> None:
        self._line, self._settings, self._account, self._settle = line, settings, account, settle
        self.waiting: deque[Case[Any]] = deque()
        self._running: dict[asyncio.Task[None], float] = {}
        self._held = 0.0
        self._tries: Counter[Case[Any]] = Counter()
        self._unsaved: list[Reply] = []
        self._error: BaseException | None = None
        self._stopping, self._done = asyncio.Event(), threading.Event()

    def run(self, cases: Sequence[Case[Any]], cache: ReplyCache) -> None:
        """Ends when no case is open or the money is out. After an error it waits for what is in flight, and paid."""
        self.waiting.extend(cases)
        for model in {case.request.model for case in cases}:
            check_price(self._settings, model)
        self._line.run(self._join)
        try:
            while not (self._done.wait(SAVE_EVERY) or self._account.is_halted):
                self._save(cache)
        finally:
            self._line.run(self._stop)
            self._done.wait()
            self._save(cache)
        if self._error:
            raise self._error

    def next_call(self) -> asyncio.Task[None] | None:
        if not self._may_call():
            return None
        case = self.waiting.popleft()
        call = asyncio.create_task(self._call(case))
        call.add_done_callback(self._end_call)  # Ahead of the line's, which asks for the next call.
        self._running[call] = case.request.most(self._settings)
        self._held += self._running[call]
        return call

    def _may_call(self) -> bool:
        account = self._account
        if not self.waiting or self._stopping.is_set() or account.is_halted:
            return False
        if account.on_trial and len(self._running) >= TRIAL_QUESTIONS:
            return False
        most = self.waiting[0].request.most(self._settings)
        return account.spent.cost_usd + self._held + most <= self._settings.max_cost + 1e-12

    def _join(self) -> None:
        self._line.callers.append(self)
        self._line.fill()
        self._leave_if_done()

    def _stop(self) -> None:
        self._stopping.set()
        self._leave_if_done()

    def _leave_if_done(self) -> None:
        if not (self._running or self._done.is_set() or self._may_call()):
            self._line.callers.remove(self)
            self._done.set()

    def _save(self, cache: ReplyCache) -> None:
        replies = self._unsaved.copy()
        cache.add(replies)
        del self._unsaved[: len(replies)]

    def _end_call(self, call: asyncio.Task[None]) -> None:
        self._held -= self._running.pop(call)
        if error := (asyncio.CancelledError() if call.cancelled() else call.exception()):
            self._error = self._error or error
            self._stopping.set()
        self._leave_if_done()

    async def _call(self, case: Case[Any]) -> None:
        try:
            reply = await self._line.once(f"{case.request.key}/{case.request.heard}", partial(self._reply_to, case))
        except Exception as error:
            await self._back_off(case, error)
        else:
            self._line.note_reply()
            self._unsaved.append(reply)
            self._settle(case, reply)
        if case.is_open:
            self.waiting.appendleft(case)

    async def _reply_to(self, case: Case[Any]) -> Reply:
        request, payer = case.request, self._account.payer
        params, timeout = request.params(self._settings.provider), client.timeout_for(request.max_tokens)
        try:
            # Building the SDK's objects would take a sixth of a call's CPU.
            response = await self._line.client.messages.with_raw_response.create(**params, timeout=timeout)
        except Exception as error:
            if not client.is_about_one_request(str(error)):
                raise
            return Reply(request.key, payer, "a rejected request")
        return Reply.of(json.loads(await response.read()), request.key, request.model, payer, self._settings)

    async def _back_off(self, case: Case[Any], error: Exception) -> None:
        """The call keeps its place while it waits, so that no other is sent in its stead."""
        self._tries[case] += 1
        pause, replies = client.pause_after(error, self._tries[case]), self._line.replies
        if client.is_crowding(error):
            self._line.narrow()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), pause)
        if client.is_crowding(error) and self._line.replies > replies:  # The API is up, and others were ahead.
            self._tries[case] -= 1

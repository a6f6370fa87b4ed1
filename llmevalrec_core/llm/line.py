"""What the tasks of one process share to reach the API: an event loop, connections and the limit on calls in flight."""

import asyncio
import threading
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable, Iterator, Sized
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Protocol

from llmevalrec_core.llm.replies import Reply

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal

    from llmevalrec_core.llm.client import Client

RECOVERY = 0.25
"""The limit falls by one for a 429 and rises by this for a reply. Stray 429s, up to one call in five, leave it be."""
REMEMBERED = 20_000
"""Replies. The cache had older ones by the time that the running tasks looked."""


class Caller(Protocol):
    @property
    def waiting(self) -> Sized:
        """What it has yet to ask."""

    def next_call(self) -> asyncio.Task[None] | None:
        """Starts a call, if there is one that it may make now."""


class Line:
    """The caller with least to ask goes first. So one is soon done, and computes while the others' calls are out."""

    client: Client

    def __init__(self, provider: str, in_flight: int) -> None:
        self.callers: list[Caller] = []
        self.replies = 0
        self._provider, self._most, self._limit, self._in_flight = provider, in_flight, float(in_flight), 0
        self._asked: OrderedDict[str, asyncio.Future[Reply]] = OrderedDict()
        self._portal: BlockingPortal | None = None
        self._connecting, self._connection = threading.Lock(), ExitStack()

    def run(self, function: Callable[[], None]) -> None:
        """Runs it on the line's loop, where the other methods belong. A notebook's own thread already has a loop."""
        with self._connecting:
            self._portal = self._portal or self._connect()
        self._portal.call(function)

    def fill(self) -> None:
        for caller in sorted(self.callers, key=lambda caller: len(caller.waiting)):
            while self._in_flight < int(self._limit) and (call := caller.next_call()):
                self._in_flight += 1
                call.add_done_callback(self._free)

    async def once(self, request: str, ask: Callable[[], Awaitable[Reply]]) -> Reply:
        """Tasks that run side by side may have the same question. One pays, and all get its reply."""
        if request not in self._asked:
            self._asked[request] = asyncio.ensure_future(ask())
            if len(self._asked) > REMEMBERED:
                self._asked.popitem(last=False)
        try:
            return await self._asked[request]
        except Exception:
            self._asked.pop(request, None)
            raise

    def narrow(self) -> None:
        self._limit = max(self._limit - 1, 1)

    def note_reply(self) -> None:
        self.replies += 1
        self._limit = min(self._limit + RECOVERY, self._most)

    def close(self) -> None:
        self._connection.close()

    def _free(self, _: object) -> None:
        self._in_flight -= 1
        self.fill()

    def _connect(self) -> BlockingPortal:
        from anyio.from_thread import start_blocking_portal

        from llmevalrec_core.llm.client import connect

        self.client = connect(self._provider)
        portal = self._connection.enter_context(start_blocking_portal())
        self._connection.enter_context(portal.wrap_async_context_manager(self.client))
        return portal


_lines: dict[str, Line] = {}
_holders: Counter[str] = Counter()
_holding = threading.Lock()


@contextmanager
def line_named(name: str, provider: str, in_flight: int) -> Iterator[Line]:
    """It stays open, and keeps what it has learnt of the limit, for as long as anyone holds it."""
    with _holding:
        line = _lines.setdefault(name, Line(provider, in_flight))
        _holders[name] += 1
    try:
        yield line
    finally:
        with _holding:
            _holders[name] -= 1
            if not _holders[name]:
                del _holders[name]
                _lines.pop(name).close()

"""Message Batches. Each has a record in the store from before it is submitted until its replies are in the cache."""

import asyncio
import json
import threading
import time
import uuid
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import count
from typing import Any

import anthropic
from anthropic.types.messages import MessageBatch, MessageBatchIndividualResponse
from anyio.from_thread import start_blocking_portal

from llmevalrec_core.errors import LLMEvalRecError, ModelError, StoreError
from llmevalrec_core.llm import client
from llmevalrec_core.llm.budget import Budget
from llmevalrec_core.llm.replies import Reply, ReplyCache
from llmevalrec_core.llm.requests import Request
from llmevalrec_core.settings.llm import LLMSettings
from llmevalrec_core.store import open_store
from llmevalrec_core.store.results import FORMAT

MAX_REQUESTS = 100_000
MAX_BYTES = 250_000_000
"""The API takes 256 MB."""
FRUITLESS_ROUNDS = 5
KEPT_SECONDS = 29 * 86_400
"""How long the API keeps a batch's results."""
TRANSIENT_ERRORS = ("api_error", "overloaded_error", "rate_limit_error", "timeout_error")


@dataclass
class Record:
    models: dict[str, str]
    """The model of each request, by its key."""
    follows: str | None
    """The newest batch that the API had before this one."""
    batch: str | None = None
    """Unknown until the API has answered. A run killed before that finds the batch by its place and size."""
    name: str = field(default_factory=lambda: f"batches/{uuid.uuid4().hex}.json")
    begun: float = field(default_factory=time.time)
    format: int = FORMAT


class Batches:
    def __init__(self, store: str, settings: LLMSettings, budget: Budget, stopped: threading.Event) -> None:
        self._stopped = stopped
        self._store, self._cache, self._budget = open_store(store), ReplyCache(store), budget
        self._settings = settings.model_copy(update={"batch": True})

    def answer(self, requests: Sequence[Request]) -> None:
        """Puts replies in the cache. Requests that errored, expired or were beyond the money are left unanswered."""
        self._connected(partial(self._answer, requests))

    def pick_up(self, keys: Collection[str], say: Callable[[str], object]) -> None:
        """For a live run: caches what an earlier run's batches hold of these requests, since they are billed."""
        if records := self._holding(keys):
            self._connected(partial(self._pick_up, records, say))

    def _connected[R](self, work: Callable[[], Awaitable[R]]) -> R:
        async def run() -> R:
            async with client.connect(self._settings.provider) as connected:
                self._api = connected.messages.batches
                return await work()

        with start_blocking_portal() as portal:
            return portal.call(run)

    async def _pick_up(self, records: Sequence[Record], say: Callable[[str], object]) -> None:
        for record in records:
            if await _retrying(partial(self._is_placed, record)):
                if not await self._has_ended(record):
                    say(f"Waiting for the batch {record.batch}. To go on sooner, cancel it in Claude's Console.")
                await self._wait_for(record)
                await self._keep(record, payer="")

    async def _answer(self, requests: Sequence[Request]) -> None:
        for _ in range(FRUITLESS_ROUNDS):
            if not (records := await self._place(requests)):
                raise self._budget.exhausted()
            if [reply for record in records for reply in await self._collect(record)]:
                return
        raise ModelError(f"{FRUITLESS_ROUNDS} batches in a row came back with every request errored or expired.")

    async def _place(self, requests: Sequence[Request]) -> list[Record]:
        """The batches that hold these requests: those submitted earlier, or else new ones."""
        wanted = {request.key: request for request in requests}
        records = self._holding(wanted)
        # What they cost is known only once they are in, so nothing more is submitted until then.
        if earlier := [record for record in records if await _retrying(partial(self._is_placed, record))]:
            return earlier
        return [await self._submit(part) for part in self._parts(list(wanted.values()), self._budget.left)]

    def _parts(self, requests: Sequence[Request], money: float) -> Iterator[list[Request]]:
        """As many of the requests as the money covers, cut to the API's limits."""
        part: list[Request] = []
        size = 0
        for request in requests:
            if (money := money - request.most(self._settings)) < 0:
                break
            length = len(json.dumps(self._entry(request))) + 1
            if part and (len(part) == MAX_REQUESTS or size + length > MAX_BYTES):
                yield part
                part, size = [], 0
            part.append(request)
            size += length
        if part:
            yield part

    async def _submit(self, requests: list[Request]) -> Record:
        newest = (await _retrying(lambda: self._api.list(limit=1))).data
        record = Record({request.key: request.model for request in requests}, newest[0].id if newest else None)
        tries = count()

        async def submit() -> None:
            # The API may have taken the batch although its answer was lost.
            if not (next(tries) and await self._is_placed(record)):
                self._save(record)
                record.batch = (await self._api.create(requests=list(map(self._entry, requests)))).id
                self._save(record)

        await _retrying(submit)
        return record

    async def _is_placed(self, record: Record) -> bool:
        """Whether the API has this batch. If not, the record goes."""
        if record.batch:
            try:
                return bool(await self._api.retrieve(record.batch))
            except anthropic.NotFoundError:
                pass
        elif found := await self._find(record):
            record.batch = found.id
            self._save(record)
            return True
        self._store.delete(record.name)
        return False

    async def _find(self, record: Record) -> MessageBatch | None:
        """Results carry their requests' keys, so a wrong match costs only time."""
        taken = {other.batch for other in self._records()}
        async for batch in self._api.list(limit=100):
            if batch.id == record.follows:
                break
            if batch.id not in taken and sum(batch.request_counts.model_dump().values()) == len(record.models):
                return batch
        return None

    async def _wait_for(self, record: Record) -> None:
        pause = 0.1
        while not await self._has_ended(record):
            until = time.monotonic() + (pause := min(pause * 1.5, 60))
            while time.monotonic() < until:  # In short naps, since the run may end meanwhile.
                if self._stopped.is_set():
                    raise CancelledError("The run has ended.")
                await asyncio.sleep(0.05)

    async def _collect(self, record: Record) -> list[Reply]:
        await self._wait_for(record)
        replies, problems = await self._keep(record, self._budget.payer)
        self._budget.pay(replies)
        if problems:
            cause = problems[0].rstrip(".")
            raise ModelError(f"Batch {record.batch} failed: {cause}. Its {len(replies):,} replies are kept.")
        return replies

    async def _has_ended(self, record: Record) -> bool:
        return (await _retrying(lambda: self._api.retrieve(str(record.batch)))).processing_status == "ended"

    async def _keep(self, record: Record, payer: str) -> tuple[list[Reply], list[str]]:
        """Caches an ended batch's replies. Returns them, and the errors that will not pass by themselves."""

        async def download() -> list[MessageBatchIndividualResponse]:
            results = await self._api.results(str(record.batch))
            return [entry async for entry in results if entry.custom_id in record.models]

        replies, problems = [], []
        for entry in await _retrying(download):
            key, result = entry.custom_id, entry.result
            if result.type == "succeeded":
                replies.append(Reply.of(result.message.to_dict(), key, record.models[key], payer, self._settings))
            elif result.type == "canceled":
                problems.append("it was canceled")
            elif result.type == "errored" and client.is_about_one_request(result.error.error.message):
                replies.append(Reply(key, payer, "a rejected request"))
            elif result.type == "errored" and result.error.error.type not in TRANSIENT_ERRORS:
                problems.append(" ".join(result.error.error.message.split()))
        self._cache.add(replies)
        self._store.delete(record.name)
        return replies, problems

    def _entry(self, request: Request) -> Any:
        return {"custom_id": request.key, "params": request.params(self._settings)}

    def _holding(self, keys: Collection[str]) -> list[Record]:
        return [record for record in self._records() if not record.models.keys().isdisjoint(keys)]

    def _records(self) -> Iterator[Record]:
        for key in self._store.listing("batches"):
            if (data := self._store.get(key)) is None:
                continue
            try:
                record = Record(**json.loads(data))
            except ValueError as error:
                raise StoreError(f"The store's {key} is damaged. Delete it, to pay for that batch again.") from error
            if time.time() - record.begun > KEPT_SECONDS:
                self._store.delete(record.name)
            else:
                yield record

    def _save(self, record: Record) -> None:
        self._store.put(record.name, json.dumps(asdict(record)).encode())


async def _retrying[R](attempt: Callable[[], Awaitable[R]]) -> R:
    tries = 0
    while True:
        try:
            return await attempt()
        except LLMEvalRecError:
            raise
        except Exception as error:
            await asyncio.sleep(client.pause_after(error, tries := tries + 1))

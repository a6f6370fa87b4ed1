"""A stand-in for the Messages API, its batches and Bedrock's route. It proves plumbing and speed, never fidelity."""

import asyncio
import json
import random
import re
import threading
import time
import uuid
from datetime import UTC, datetime

from aiohttp import web

from llmevalrec_core.llm.failures import TRIAL_QUESTIONS
from tests.support import api
from tests.support.api import Rejected
from tests.support.replies import plausible_reply
from tests.support.servers import OFFLINE, free_port

DROPPED = 0
"""Among `faults`, a connection that closes with no answer."""
OUTCOMES = ("succeeded", "errored", "expired", "canceled")


class StandIn:
    """`respond` gets a request's body, and returns the reply: text as it stands, anything else as JSON."""

    def __init__(self, respond=plausible_reply, latency=0):
        self.respond, self.latency = respond, latency
        self.fault_share, self.faults = 0, (429, 500, 529, DROPPED)
        self.capacity = float("inf")
        """Calls in flight, beyond which the answer is 429."""
        self.holds_batches = False
        self.holds_calls = lambda: False
        """Replies wait while this is true, for up to a minute. Unlike `latency`, it does not race a busy machine."""
        self.lost_share = 0
        """Of the calls, which it bills before it drops the connection."""
        self.aliases = {}
        self.batch_limit = 100_000
        self.requests = []
        """The bodies that were answered and billed, live or in a batch."""
        self.usages, self.batches = [], {}
        self.arrivals = self.in_flight = self.most_in_flight = 0
        self._prefixes, self._chance = set(), random.Random(0)
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}"

    def __enter__(self):
        app = web.Application(middlewares=[self._front], client_max_size=256_000_000)
        app.router.add_post("/v1/messages", self._message)
        app.router.add_post("/model/{model:.+}/invoke", self._message)
        app.router.add_post("/v1/messages/batches", self._create_batch)
        app.router.add_get("/v1/messages/batches", self._list_batches)
        app.router.add_get("/v1/messages/batches/{batch}", self._show_batch)
        app.router.add_get("/v1/messages/batches/{batch}/results", self._batch_results)
        self._loop, self._runner = asyncio.new_event_loop(), web.AppRunner(app, shutdown_timeout=1)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.TCPSite(self._runner, "127.0.0.1", self._port, backlog=1024).start())
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    def hold_until_in_flight(self, calls):
        """But for the trial questions, which have to be answered before any other is sent."""
        self.holds_calls = lambda: len(self.requests) > TRIAL_QUESTIONS and self.most_in_flight < calls

    @web.middleware
    async def _front(self, request, handler):
        self.arrivals += 1
        try:
            is_signed = "model" in request.match_info and request.headers.get("authorization", "").startswith("AWS4")
            key = request.headers.get("x-api-key") or request.headers.get("authorization", "").removeprefix("Bearer ")
            if not is_signed and key != OFFLINE["ANTHROPIC_API_KEY"]:
                raise Rejected(401, "invalid API key")
            if fault := self._fault():
                raise Rejected(fault, "Try again")
            if fault == DROPPED:
                if request.path == "/v1/messages/batches":  # The worse case: it was taken, and only the answer is lost.
                    await handler(request)
                request.transport.abort()
                return web.Response()
            return await handler(request)
        except Rejected as error:
            return web.json_response(error.body, status=error.status, headers=error.headers)
        except ConnectionResetError:  # The caller was killed.
            return web.Response()

    def _fault(self):
        return self._chance.choice(self.faults) if self._chance.random() < self.fault_share else None

    async def _message(self, request):
        body = await request.json()
        if profile := request.match_info.get("model"):
            name = re.fullmatch(r"(?:global|us|eu)\.anthropic\.(.+)", self.aliases.get(profile, profile))
            if not name or name[1] in api.BEDROCK_IDS.values() or "model" in body:
                raise Rejected(400, "The provided model identifier is invalid.")
            body = {key: value for key, value in body.items() if key != "anthropic_version"} | {"model": name[1]}
        body["model"] = (api.BEDROCK_IDS | self.aliases).get(body["model"], body["model"])
        if self.in_flight >= self.capacity:
            raise Rejected(429, "Too many calls at once", retry_after="0")
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            message = self._answer(body)
            deadline = time.monotonic() + 60
            while self.holds_calls() and time.monotonic() < deadline:
                await asyncio.sleep(0.005)
            await asyncio.sleep(self.latency)
        finally:
            self.in_flight -= 1
        if self.lost_share and self._chance.random() < self.lost_share:
            request.transport.abort()
        return web.json_response(message)

    def _answer(self, body):
        api.check(body)
        message = api.message(body, self.respond(body), self._prefixes)
        self.requests.append(body)
        self.usages.append(message["usage"])
        return message

    async def _create_batch(self, request):
        entries = (await request.json())["requests"]
        ids = {entry["custom_id"] for entry in entries}
        if not 0 < len(entries) <= self.batch_limit:
            raise Rejected(400, f"requests: must hold 1 to {self.batch_limit} items")
        if len(ids) < len(entries) or not all(re.fullmatch(r"[\w-]{1,64}", own, re.ASCII) for own in ids):
            raise Rejected(400, "custom_id: must be unique, and of 1 to 64 letters, digits, _ or -")
        results = [{"custom_id": entry["custom_id"], "result": self._result(entry["params"])} for entry in entries]
        self._chance.shuffle(results)
        name = f"msgbatch_{uuid.uuid4().hex}"
        self.batches[name] = {"created_at": datetime.now(UTC).isoformat(), "results": results}
        return web.json_response(self._batch(name, has_ended=False))

    def _result(self, body):
        """As in the real API, a batch's requests are checked only as they are processed."""
        try:
            if (fault := self._fault()) == DROPPED:
                return {"type": "expired"}
            if fault:
                raise Rejected(fault, "Try again")
            return {"type": "succeeded", "message": self._answer(body)}
        except Rejected as error:
            return {"type": "errored", "error": error.body}

    def _batch(self, name, has_ended):
        if name not in self.batches:
            raise Rejected(404, f"No batch {name}")
        states = [entry["result"]["type"] if has_ended else "processing" for entry in self.batches[name]["results"]]
        return {
            "id": name,
            "type": "message_batch",
            "created_at": self.batches[name]["created_at"],
            "processing_status": "ended" if has_ended else "in_progress",
            "request_counts": {state: states.count(state) for state in ("processing", *OUTCOMES)},
            "results_url": f"{self.url}/v1/messages/batches/{name}/results" if has_ended else None,
        }

    async def _show_batch(self, request):
        return web.json_response(self._batch(request.match_info["batch"], not self.holds_batches))

    async def _list_batches(self, _):
        newest_first = [self._batch(name, not self.holds_batches) for name in reversed(self.batches)]
        return web.json_response({"data": newest_first, "has_more": False})

    async def _batch_results(self, request):
        results = self.batches[request.match_info["batch"]]["results"]
        return web.Response(text="".join(json.dumps(entry) + "\n" for entry in results))

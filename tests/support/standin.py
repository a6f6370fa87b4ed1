"""A stand-in for the Messages API. It proves plumbing and speed, never fidelity."""

import asyncio
import json
import threading

from aiohttp import web

from tests.support.replies import plausible_reply
from tests.support.servers import free_port


class StandIn:
    """`respond` gets a request's body, and returns the reply: text as it stands, anything else as JSON."""

    def __init__(self, respond=plausible_reply):
        self.respond = respond
        self.requests = []
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}"

    def __enter__(self):
        app = web.Application()
        app.router.add_post("/v1/messages", self._message)
        self._loop, self._runner = asyncio.new_event_loop(), web.AppRunner(app)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.TCPSite(self._runner, "127.0.0.1", self._port).start())
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def _message(self, request):
        body = await request.json()
        self.requests.append(body)
        reply = self.respond(body)
        text = reply if isinstance(reply, str) else json.dumps(reply)
        usage = {"input_tokens": len(json.dumps(body)) // 4, "output_tokens": len(text) // 2}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"], "usage": usage}
        return web.json_response(message | {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"})

"""A ranker's HTTP endpoint on loopback."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def by_title_length(request):
    lengths = {article["article_id"]: len(article["title"]) for article in request["articles"]}
    return {"scores": [[lengths[article] for article in slate["candidates"]] for slate in request["impressions"]]}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls.append((self.path, self.headers, request))
        reply = self.server.respond(request)
        with suppress(ConnectionError):  # The caller may have timed out.
            self.send_response(reply if isinstance(reply, int) else 200)
            self.end_headers()
            self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@contextmanager
def endpoint(respond=by_title_length):
    """`respond` returns a status, bytes, or what to send as JSON. The server has its `url`, and the `calls` so far."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.respond, server.calls, server.url = respond, [], f"http://127.0.0.1:{server.server_port}/rank"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()

"""A relay in front of a server on loopback, which can be cut, and a server that refuses all."""

import select
import socket
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread
from urllib.parse import urlsplit


class Relay(ThreadingTCPServer):
    """`is_cut` gets each piece of traffic, and says whether to drop the connection in place of passing it on."""

    daemon_threads, request_queue_size = True, 128

    def __init__(self, url, is_cut):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.port, self.is_cut = urlsplit(url).port, is_cut
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        Thread(target=self.serve_forever, daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()


class _Connection(BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.port)) as server:
            other = {self.request: server, server: self.request}
            while True:
                for end in select.select(other, [], [])[0]:
                    if not (data := end.recv(65536)) or self.server.is_cut(data):
                        return
                    other[end].sendall(data)


@contextmanager
def refusing(status, detail):
    """Yields its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(f'{{"detail": "{detail}"}}'.encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()

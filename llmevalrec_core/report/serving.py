"""Addresses of reports that a browser can open, and a server for them. No address holds a credential."""

import hmac
import os
from base64 import b64encode
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit

from llmevalrec_core.errors import InputError, StoreError
from llmevalrec_core.store import open_store, whole_path

SERVED = "LLMEVALREC_REPORT_URL"
"""The variable that holds FOLDER=URL: where a browser finds the files of a folder."""


def link_to(report: str) -> str:
    """Its URL if it is served, or else its whole path."""
    served, _, url = os.environ.get(SERVED, "").partition("=http")
    path, folder = whole_path(report), f"{whole_path(served)}/"
    return f"http{url.rstrip('/')}/{quote(path.removeprefix(folder))}" if url and path.startswith(folder) else path


def report_server(folder: str, host: str, port: int) -> ThreadingHTTPServer:
    """Serves each report.html in the folder, and nothing else, behind the password of Prefect's UI."""
    store, password = open_store(folder), os.environ.get("PREFECT_API_AUTH_STRING", "")
    if not password and host not in ("127.0.0.1", "localhost"):
        raise InputError(f"Reports hold readers' histories. To serve them on {host}, set PREFECT_API_AUTH_STRING.")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            given = self.headers.get("Authorization", "").encode()
            if password and not hmac.compare_digest(given, b"Basic " + b64encode(password.encode())):
                return self._answer(HTTPStatus.UNAUTHORIZED, b"Give the name and password of Prefect's UI.")
            *folders, name = unquote(urlsplit(self.path).path).removeprefix("/").split("/")
            with suppress(StoreError, ValueError):
                is_report = name in ("", "report.html") and not {"", ".."}.intersection(folders)
                if is_report and (page := store.get("/".join([*folders, "report.html"]))):
                    return self._answer(HTTPStatus.OK, page)
            return self._answer(HTTPStatus.NOT_FOUND, b"No report can be read at this address.")

        def _answer(self, status: HTTPStatus, page: bytes) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("WWW-Authenticate", 'Basic realm="LLMEvalRec"')
            self.end_headers()
            self.wfile.write(page)

    try:
        return ThreadingHTTPServer((host, port), Handler)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error.strerror}.") from error

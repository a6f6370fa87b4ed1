"""The Prefect server of a run that was given none.

Prefect would start one only when the flow is called, and first import all of it into this process as well.
Started here, it loads on another core while we do.
"""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from llmevalrec_core.settings.base import RunSettings

TEMPORARY = {
    "PREFECT__SERVER_EPHEMERAL": "1",
    "PREFECT_UI_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "500",
}


@contextmanager
def server_unless_set(run: RunSettings) -> Iterator[None]:
    from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

    if PREFECT_API_URL.value() or run.dask:  # Dask's workers could not reach a server of ours on loopback.
        yield
        return
    server, url = _start(get_current_settings().to_environment_variables(exclude_unset=True))
    try:
        with temporary_settings({PREFECT_API_URL: url}):
            yield
    finally:
        send_the_rest()
        server.terminate()


def _start(settings: dict[str, str]) -> tuple[subprocess.Popen[bytes], str]:
    """The socket listens before the server does, so that a client simply waits for it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        app = ["--factory", "prefect.server.api.server:create_app", "--fd", str(listener.fileno())]
        server = subprocess.Popen(
            # -P and --app-dir keep the user's modules, in the working directory, off the server's path.
            [sys.executable, "-P", "-m", "uvicorn", "--app-dir", sys.prefix, *app],
            env=os.environ | TEMPORARY | settings,
            pass_fds=[listener.fileno()],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        return server, f"http://127.0.0.1:{listener.getsockname()[1]}/api"


def send_the_rest() -> None:
    """Logs and events that are left would otherwise be retried for a minute at exit."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all()
    EventsWorker.drain_all()

"""The Prefect server of a run that was given none.

Prefect would start one only when the flow is called, and first import all of it into this process as well.
Started here, it loads on another core while we do.
"""

import os
import re
import socket
import subprocess
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from tempfile import TemporaryFile
from typing import IO

from llmevalrec_core.errors import InputError, LLMEvalRecError
from llmevalrec_core.settings.base import RunSettings

TEMPORARY = {
    "PREFECT__SERVER_EPHEMERAL": "1",
    "PREFECT_UI_ENABLED": "false",
    "PREFECT_SERVER_LOGGING_LEVEL": "ERROR",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "ERROR",
    "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",  # A quarter of a first start, and no run uses a block.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "500",
}


@contextmanager
def server_unless_set(run: RunSettings) -> Iterator[None]:
    """Whichever server it is, its failure is told in one line."""
    with warnings.catch_warnings(action="ignore"):  # About a home that it could not make.
        from prefect.settings import PREFECT_API_URL

    # Dask's workers could not reach a server of ours on loopback.
    with nullcontext() if PREFECT_API_URL.value() or run.dask else _temporary_server():
        from tasks.failures import naming_refusals

        with naming_refusals():
            yield


@contextmanager
def _temporary_server() -> Iterator[None]:
    from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

    settings = get_current_settings()
    try:
        settings.home.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder PREFECT_HOME, {settings.home}: {error.strerror}.") from error
    with TemporaryFile("w+") as log:
        server, url = _start(settings.to_environment_variables(exclude_unset=True), log)
        try:
            with temporary_settings({PREFECT_API_URL: url}):
                yield
        except LLMEvalRecError as error:
            if url not in str(error):
                raise
            log.seek(0)
            *_, cause = [str(error), *re.findall(r"(?m)^[\w.]+(?:Error|Exception): .*", log.read())]
            raise LLMEvalRecError(f"The temporary Prefect server in {settings.home} failed. {cause}") from error
        finally:
            send_the_rest()
            server.terminate()


def _start(settings: dict[str, str], log: IO[str]) -> tuple[subprocess.Popen[bytes], str]:
    """The socket listens before the server does, so that a client simply waits for it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        app = ["--factory", "prefect.server.api.server:create_app", "--fd", str(listener.fileno())]
        server = subprocess.Popen(
            # -P and --app-dir keep the user's modules, in the working directory, off the server's path.
            [sys.executable, "-P", "-m", "uvicorn", "--app-dir", sys.prefix, *app],
            env=os.environ | settings | TEMPORARY,
            pass_fds=[listener.fileno()],
            stdout=subprocess.DEVNULL,
            stderr=log,
        )
        return server, f"http://127.0.0.1:{listener.getsockname()[1]}/api"


def send_the_rest() -> None:
    """Logs and events that are left would otherwise be retried for a minute at exit."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all()
    EventsWorker.drain_all()

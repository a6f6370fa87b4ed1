"""Real servers on loopback, for tests and benchmarks."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx

OFFLINE = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
    "ANTHROPIC_BASE_URL": "http://127.0.0.1:9",
    "ANTHROPIC_API_KEY": "sk-ant-made-up-key",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "DO_NOT_TRACK": "1",
}
"""With these, a client that nobody pointed at a server of ours reaches nothing."""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(command, health_url, **environment):
    """Runs a server until the block ends."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | OFFLINE | environment, **quiet) as process:
        try:
            _await_answer(process, health_url)
            yield process
        finally:
            process.terminate()


@contextmanager
def prefect_server(home, *options):
    """Yields the API's URL."""
    port = free_port()
    url = f"http://127.0.0.1:{port}/api"
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port), *options]
    settings = {"PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "500"}
    with serving(command, f"{url}/health", PREFECT_HOME=str(home), PREFECT_API_URL=url, **settings):
        yield url


@contextmanager
def s3_server():
    """Yields the endpoint's URL."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with serving([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)], url):
        yield url


def _await_answer(process, url, seconds=180):
    deadline = time.monotonic() + seconds
    while process.poll() is None and time.monotonic() < deadline:
        try:
            httpx.get(url)
            return
        except httpx.TransportError:
            time.sleep(0.1)
    raise RuntimeError(f"{process.args} did not answer at {url}")


SHORT_LEASES = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background has none.
from flows.cli import main
from llmevalrec_core.store import leases
leases.SECONDS = 3
sys.exit(main())
"""
"""The command line, in a process whose leases soon run out once it is killed."""

"""A place for runs that are to be timed, and the measure of a whole process."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, chdir, contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.servers import OFFLINE, prefect_server


@contextmanager
def folder_and_server(kept=None):
    """Works in the folder `kept`, or in a temporary one, with a Prefect server up."""
    os.environ.update(OFFLINE)
    with ExitStack() as stack:
        folder = Path(kept or stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        if "PREFECT_API_URL" not in os.environ:
            os.environ["PREFECT_API_URL"] = stack.enter_context(prefect_server(folder / "prefect"))
        with chdir(folder):
            yield folder


def measured(*arguments):
    """Runs Python with these arguments, and exits if that fails."""
    start, peak, cpu = time.perf_counter(), 0, 0
    with psutil.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak, cpu = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
            time.sleep(0.02)
    if process.returncode:
        sys.exit(process.returncode)
    return {"seconds": round(time.perf_counter() - start, 1), "cpu": round(cpu, 1), "gb": round(peak / 1e9, 2)}

"""Measures a whole process."""

import subprocess
import sys
import time
from contextlib import suppress

import psutil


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

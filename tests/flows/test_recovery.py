"""Backfills that are killed, run twice at once, spread over Dask, or lose their bucket."""

import json
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from llmevalrec_core.store import open_store
from llmevalrec_core.store.results import MANIFEST
from tests.support.dumps import DAYS, figures, flags, span
from tests.support.outage import Relay
from tests.support.servers import SHORT_LEASES, free_port

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("prefect_api", "dumps")]

BACKFILL = f"backfill {flags()} {span(1, 2)}"


def started(line, **options):
    return subprocess.Popen([sys.executable, "-c", SHORT_LEASES, *line.split()], stdout=subprocess.PIPE, **options)


def days(summary):
    return {day: figures(own) for day, own in summary["days"].items()}


def paid(summary):
    return sum(own["llm"]["calls"] for own in summary["days"].values())


def test_a_backfill_killed_midway_gives_the_figures_of_nightly_runs(cli):
    line = f"backfill {flags()} {span(0, 3)}"

    with started(line) as process:
        while not Path(f"results/{DAYS[0]}/summary.json").exists() and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    assert not Path("results/summary.json").exists()
    filled = cli(line).summary

    assert filled["days"] == {str(day): cli(f"nightly {flags()} --date {day} --store other").summary for day in DAYS}


def test_ctrl_c_ends_a_backfill_that_waits_for_a_batch(claude):
    claude.holds_batches = True

    with started(f"{BACKFILL} --agent claude --batch", stderr=subprocess.PIPE) as process:
        while not claude.batches and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        try:
            _, errors = process.communicate(timeout=60)
        finally:
            process.kill()

    assert (process.returncode, b"Traceback" in errors) == (130, False)


def test_two_runs_at_once_pay_once_and_agree(cli, claude):
    claude.latency, line = 0.05, f"{BACKFILL} --agent claude"
    lines = [line, line, f"{line} --series other --out other"]

    with ExitStack() as stack:
        runs = [stack.enter_context(started(own)) for own in lines]
        first, second, third = (json.loads(run.communicate()[0]) for run in runs)

    assert days(first) == days(second)
    assert [own["rankers"] for own in third["days"].values()] == [own["rankers"] for own in first["days"].values()]
    assert len({json.dumps(request) for request in claude.requests}) == len(claude.requests)
    assert paid(first) + paid(second) + paid(third) == len(claude.requests) > 0


@contextmanager
def dask_cluster(folder):
    """Yields the scheduler's address and two worker processes. They do not see the test's working directory."""
    from distributed import Client

    folder.mkdir()
    address, local = f"tcp://127.0.0.1:{free_port()}", ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", address, "--host", "127.0.0.1", "--nthreads", "4", "--no-nanny"]
    with ExitStack() as stack:
        processes = []
        for arguments in (["scheduler", "--host", address], worker, worker):
            command = [sys.executable, "-m", "dask", *arguments, *local]
            processes.append(stack.enter_context(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)))
            stack.callback(processes[-1].kill)
        with Client(address, set_as_default=False, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, processes[1:]


def test_dask_gives_the_same_result_within_the_limits_although_a_worker_is_killed(cli, claude, bucket, tmp_path):
    pytest.importorskip("prefect_dask")
    line = f"{BACKFILL} --agent claude --grade all --shard-size 10 --in-flight 12"
    alone = cli(line).summary
    claude.requests.clear()
    claude.latency, claude.most_in_flight = 0.05, 0
    cap = sum(own["llm"]["cost_usd"] for own in alone["days"].values()) / 8

    def kill_at(calls, worker):
        while len(claude.requests) < calls and worker.poll() is None:
            time.sleep(0.01)
        worker.kill()

    with ThreadPoolExecutor() as pool, dask_cluster(tmp_path / "elsewhere") as (address, workers):
        line += f" --dask {address} --store {bucket}"
        capped = cli(f"{line} --max-cost {cap} --series capped --out capped").summary
        assert 0 < capped["llm"]["cost_usd"] <= cap
        assert 0 < len(claude.requests) < paid(alone) / 2

        killing = pool.submit(kill_at, paid(alone) * 0.6, workers[0])
        assert days(cli(line).summary) == days(alone)
        assert killing.done()
        assert claude.most_in_flight <= 12

        spread = cli(f"{BACKFILL} --dask {address} --store {bucket} --shard-size 30").summary
    assert days(spread) == days(cli(BACKFILL).summary)


class Outage:
    """Begins when the first calibration is written."""

    def __init__(self, seconds):
        self.seconds, self.began = seconds, None

    def __call__(self, traffic):
        if not self.began and traffic.startswith(b"PUT") and b"/calibrate/" in traffic[:200]:
            self.began = time.monotonic()
        return bool(self.began) and time.monotonic() < self.began + self.seconds


def test_a_short_outage_is_outlasted_and_a_long_one_fails_clearly(cli, bucket, s3_endpoint, monkeypatch):
    monkeypatch.setattr("llmevalrec_core.store.leases.SECONDS", 3)
    line, short, long = f"nightly {flags()} --date {DAYS[1]}", Outage(5), Outage(3600)

    with Relay(s3_endpoint, short) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        outlasted = cli(f"{line} --store {bucket}/first").summary
        assert short.began

        relay.is_cut = long
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
        failed = cli(f"{line} --store {bucket}/second")
        assert (failed.status, failed.err.count("\n")) == (1, 1)
        assert re.search(f"Cannot (read|write|list) {bucket}/second", failed.err)

        long.seconds, store = 0, open_store(f"{bucket}/second")
        assert all(json.loads(store.get(key)) for key in store.listing() if key.endswith(MANIFEST))
        assert cli(f"{line} --store {bucket}/second").summary == outlasted

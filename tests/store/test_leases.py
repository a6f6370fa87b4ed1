import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from llmevalrec_core.errors import StoreError
from llmevalrec_core.store import leases, open_store
from llmevalrec_core.store.leases import lease
from llmevalrec_core.store.s3 import ATTEMPTS

HOLD = """
import sys, time
from llmevalrec_core.store import leases
leases.SECONDS = 1.5
with leases.lease(sys.argv[1], "work"):
    print(flush=True)
    time.sleep(600)
"""


@pytest.fixture(autouse=True)
def _eager(monkeypatch):
    monkeypatch.setattr(leases, "POLL", 0.01)


@pytest.mark.parametrize("remote", [False, True])
def test_holders_take_turns(remote, tmp_path, request):
    address = request.getfixturevalue("bucket") if remote else str(tmp_path)
    store = open_store(address)

    def count(_):
        with lease(address, "work"):
            seen = store.get("count") or b""
            time.sleep(0.01)
            store.put("count", seen + b"1")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(12)))

    assert store.get("count") == b"1" * 12
    assert len(store.listing("leases")) == 1


def test_a_lease_is_renewed_while_its_holder_lives_and_runs_out_once_it_is_killed(tmp_path):
    with subprocess.Popen([sys.executable, "-c", HOLD, tmp_path], stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        time.sleep(2)
        with lease(str(tmp_path), "work", on_wait=holder.kill):
            ended = holder.poll()
        holder.kill()

    assert ended is not None


def test_a_holder_whose_lease_went_to_another_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(leases, "SECONDS", 0.05)
    monkeypatch.setattr(leases, "_keep", lambda *_: None)  # As on a machine that is suspended.

    with lease(str(tmp_path), "work") as check:
        time.sleep(0.1)
        check()
        with lease(str(tmp_path), "work") as check_other:
            with pytest.raises(StoreError, match="another took over"):
                check()
            check_other()


def test_a_lease_on_a_bucket_outlasts_the_retries_of_a_request(bucket):
    longest_pauses = sum(2**retry for retry in range(ATTEMPTS - 1))

    with lease(bucket, "work"):
        (turn,) = open_store(bucket).listing()
        left = json.loads(open_store(bucket).get(turn))["until"] - time.time()

    assert left > longest_pauses + leases.SECONDS / leases.RENEWALS

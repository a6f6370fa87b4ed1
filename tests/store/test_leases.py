import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from llmevalrec_core.store import leases, open_store
from llmevalrec_core.store.leases import lease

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
    assert len(store.listing("leases")) <= 2


def test_a_lease_is_renewed_while_its_holder_lives_and_runs_out_once_it_is_killed(tmp_path):
    with subprocess.Popen([sys.executable, "-c", HOLD, tmp_path], stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        time.sleep(2)
        with lease(str(tmp_path), "work", on_wait=holder.kill):
            ended = holder.poll()
        holder.kill()

    assert ended is not None

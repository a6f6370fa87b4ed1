import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from llmevalrec_core.errors import StoreError, StoreOutage
from llmevalrec_core.store import leases, open_store
from llmevalrec_core.store.leases import lease
from tests.support.outage import Relay


@pytest.fixture(params=["folder", "bucket"])
def address(request, tmp_path):
    return str(tmp_path) if request.param == "folder" else f"{request.getfixturevalue('bucket')}/under"


def test_only_the_first_writer_creates(address):
    store = open_store(address)

    assert [store.create("a/key", data) for data in (b"first", b"second")] == [True, False]
    assert store.get("a/key") == b"first"
    assert store.listing() == ["a/key"]


def test_entries_are_the_files_at_or_under_a_pattern(address):
    store = open_store(address)
    for key in ["d[1]/a.csv", "d[1]/b.csv/part-0", "d[1]/b.csv.old", "d[1]/ab.csv", "d1/c.csv"]:
        store.put(key, b"one")

    before = store.entries("d[1]/?.csv")
    store.put("d[1]/a.csv", b"two")

    assert [(entry.key, entry.size) for entry in before] == [("d[1]/a.csv", 3), ("d[1]/b.csv/part-0", 3)]
    assert [old.stamp == new.stamp for old, new in zip(before, store.entries("d[1]/?.csv"), strict=True)] == [
        False,
        True,
    ]


def test_a_bucket_out_of_reach_is_named(monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")

    with pytest.raises(StoreError, match="Cannot read s3://out-of-reach/key"):
        open_store("s3://out-of-reach").get("key")


@pytest.mark.parametrize("stall", [0, 1.5])
def test_a_download_that_breaks_off_or_stalls_is_tried_again(bucket, s3_endpoint, monkeypatch, stall):
    data, breaks = b"x" * 500_000, [True]
    open_store(bucket).put("relayed/key", data)
    monkeypatch.setattr("llmevalrec_core.store.s3.SILENCE", 1)

    def is_cut(traffic):
        if is_due := traffic == data[: len(traffic)] and breaks and breaks.pop():
            time.sleep(stall)
        return is_due

    with Relay(s3_endpoint, is_cut) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        assert open_store(f"{bucket}/relayed").get("key") == data
        assert not breaks

        breaks += [True] * 9 * (not stall)
        if breaks:
            with pytest.raises(StoreOutage, match="relayed/key"):
                open_store(f"{bucket}/relayed").get("key")


def test_a_lease_has_one_holder_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(leases, "POLL", 0.001)
    inside = threading.Lock()

    def work(_):
        with lease(str(tmp_path), "work"):
            alone = inside.acquire(blocking=False)
            time.sleep(0.005)
            inside.release()
        return alone

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(40)))
    assert len(open_store(str(tmp_path)).listing()) == 1


def test_a_killed_holder_is_waited_for_until_its_lease_runs_out(tmp_path):
    holder = f"""
import os
from llmevalrec_core.store import leases
leases.SECONDS = 2
with leases.lease({str(tmp_path)!r}, "work"):
    os._exit(0)
"""
    subprocess.run([sys.executable, "-c", holder], check=True)
    waits = []

    with lease(str(tmp_path), "work", lambda: waits.append(1)):
        assert waits == [1]

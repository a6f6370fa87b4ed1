import os
import time
from contextlib import closing
from pathlib import Path

import pytest

from llmevalrec_core.errors import StoreError, StoreOutage
from llmevalrec_core.store import open_store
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


def test_a_listing_shows_a_folder_as_it_was_at_one_moment(tmp_path, monkeypatch):
    """Leases and the reply cache write a file's successor before they delete it, and count on seeing one of the two."""
    store, scandir = open_store(str(tmp_path)), os.scandir
    store.put("turns/0", b"")

    def scan_and_hand_over(folder):
        (turn,) = scandir(folder)
        Path(turn).rename(Path(folder, str(int(turn.name) + 1)))
        return closing(own for own in [turn])

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scan_and_hand_over)
        listed = store.listing("turns")

    assert listed == ["turns/0"]


def test_a_write_outlasts_the_deletion_of_its_folders_last_file(tmp_path, monkeypatch):
    store, write_bytes = open_store(str(tmp_path)), Path.write_bytes
    store.put("batches/old", b"")

    def delete_and_write(path, data):
        monkeypatch.setattr(Path, "write_bytes", write_bytes)
        store.delete("batches/old")
        return write_bytes(path, data)

    monkeypatch.setattr(Path, "write_bytes", delete_and_write)
    store.put("batches/new", b"record")

    assert (store.listing(), store.get("batches/new")) == (["batches/new"], b"record")


def test_a_file_in_the_place_of_a_folder_is_named(tmp_path):
    (tmp_path / "taken").touch()

    with pytest.raises(StoreError, match=r"Cannot write .*taken/key: File exists"):
        open_store(str(tmp_path)).put("taken/key", b"")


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

import os

import polars as pl
import pytest

from llmevalrec_core.store import open_store
from llmevalrec_core.store.segments import MERGED, Segments


@pytest.fixture
def segments(tmp_path):
    return Segments(open_store(str(tmp_path)), "cache")


def rows(*keys):
    vectors = pl.Series([[key % 7, 1] for key in keys]).cast(pl.Array(pl.Float16, 2))
    return pl.DataFrame({"key": pl.Series(keys, dtype=pl.UInt64), "vector": vectors})


def found(segments, *keys):
    return pl.concat(segments.find(rows(*keys)["key"])).sort("key")


def test_rows_are_found_once_each_and_absent_keys_are_not(segments):
    segments.add(rows(1, 2, 2**64 - 1))
    segments.add(rows(2, 3))

    assert found(segments, 0, 2, 3, 4, 2**64 - 1).equals(rows(2, 3, 2**64 - 1))
    assert segments.find(rows(5)["key"]) == []


def test_small_segments_are_merged_and_lose_nothing(segments):
    for key in range(40):
        segments.add(rows(key))

    assert len(segments.store.listing("cache/v1/keys")) == len(segments.store.listing("cache/v1/rows")) < MERGED
    assert found(segments, *range(40)).equals(rows(*range(40)))


def test_a_merge_during_a_look_up_hides_no_row(segments, monkeypatch):
    def list_and_be_overtaken(self):
        monkeypatch.undo()
        listed = self._names()
        self.add(rows(99))
        return listed

    for key in range(MERGED - 1):
        segments.add(rows(key))
    monkeypatch.setattr(Segments, "_names", list_and_be_overtaken)

    assert found(segments, 0, 3).equals(rows(0, 3))


def test_a_segment_whose_rows_were_pruned_is_passed_over(segments):
    segments.add(rows(1))
    segments.store.delete(*segments.store.listing("cache/v1/rows"))
    segments.add(rows(2))

    assert found(segments, 1, 2).equals(rows(2))


@pytest.mark.parametrize(("part", "left"), [("keys", [1, 2]), ("rows", [2])])
@pytest.mark.parametrize("size", [0, 5, 200])
def test_a_segment_that_is_cut_short_loses_no_more_than_its_own_rows(segments, tmp_path, part, left, size):
    segments.add(rows(1))
    os.truncate(*tmp_path.glob(f"cache/*/{part}/*"), size)
    segments.add(rows(2))
    assert found(segments, 1, 2).equals(rows(*left))

    for key in range(3, 3 + MERGED):
        segments.add(rows(key))
    assert found(segments, 1, 2).equals(rows(*left))

import math
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest

from llmevalrec_core.arrays import Floats
from llmevalrec_core.errors import StoreError
from llmevalrec_core.pipeline import abtest, dialogues, night, optimize, readers, verdicts
from llmevalrec_core.store import results
from llmevalrec_core.store.results import CacheEntry, stored


@dataclass(frozen=True)
class Mixed:
    table: pl.DataFrame
    scores: Floats
    losses: dict[str, float]


def make(times, *, table=None) -> Mixed:
    make.calls += 1
    return Mixed(pl.DataFrame({"n": [1, 2]}) * times, np.array([np.nan, times]), {"worst": math.inf})


@pytest.fixture
def store(tmp_path):
    make.calls = 0
    return str(tmp_path)


def test_a_result_comes_back_as_it_was_and_is_computed_once(store):
    stored(store, make, 3)
    found = stored(store, make, 3).load()

    assert (found.table["n"].to_list(), found.losses, make.calls) == ([3, 6], {"worst": math.inf}, 1)
    np.testing.assert_array_equal(found.scores, [np.nan, 3])


def test_keyword_arguments_and_the_rows_of_tables_are_in_the_key(store):
    for row in (1, 2, 1):
        stored(store, make, 3, table=pl.DataFrame({"n": [row]}))

    assert make.calls == 2


def test_what_is_made_from_a_result_follows_its_content(store):
    entry, other = CacheEntry(store, "results/a/1", str), CacheEntry(store, "results/a/2", str)

    keys = [CacheEntry.of(store, make, ref).key for ref in (entry.keep("yes"), entry.keep("no"), other.keep("yes"))]

    assert keys[0] == keys[2] != keys[1]


def test_a_result_that_is_not_lasting_or_is_forgotten_is_not_found(store):
    entry = CacheEntry(store, "results/a/1", str)
    assert entry.keep("an example", lasting=False).load() == "an example"
    assert entry.find() is None

    entry.keep("real")
    assert entry.find()[0].load() == "real"
    entry.forget()
    assert entry.find() is None


@pytest.mark.parametrize("name", ["manifest.json", "table.parquet", "losses.json"])
def test_a_result_with_a_truncated_file_is_computed_again(store, tmp_path, name):
    stored(store, make, 3)
    (path,) = tmp_path.rglob(name)
    path.write_bytes(path.read_bytes()[:10])

    assert stored(store, make, 3).load().table["n"].to_list() == [3, 6]
    assert make.calls == 2


def test_a_file_that_is_damaged_while_in_use_is_named(store, tmp_path):
    ref = stored(store, make, 3)
    next(tmp_path.rglob("table.parquet")).write_bytes(b"PAR1")

    with pytest.raises(StoreError, match=r"table\.parquet is missing or damaged"):
        ref.load()


@pytest.mark.parametrize("module", [abtest, dialogues, night, optimize, readers, verdicts])
def test_no_step_depends_on_the_code_of_the_report(module):
    packages = {path.relative_to(results.CORE).parts[0] for path in results.code_used_by(module.__file__)}

    assert "data" in packages
    assert "report" not in packages

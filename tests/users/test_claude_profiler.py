import polars as pl
import pytest

from llmevalrec_core.data.tables import IDS
from llmevalrec_core.users.profiles import LAG, TITLES, as_of_checkpoint

CLICKS = [f"N{number}" for number in range(600)]


def profiled_from(histories):
    return as_of_checkpoint(pl.Series(histories, dtype=IDS)).to_list()


@pytest.mark.parametrize("kept", [200, 50])
def test_a_growing_history_is_profiled_about_every_ten_clicks_however_much_of_it_is_logged(kept):
    ends = range(100, 600)
    seen = profiled_from([CLICKS[:end][-kept:] for end in ends])

    assert 35 < len(set(map(tuple, seen))) < 65
    assert {len(history) for history in seen} == {TITLES}
    assert all(history[-1] in CLICKS[end - LAG : end] for history, end in zip(seen, ends, strict=True))


def test_a_short_history_is_profiled_from_at_least_half_of_it():
    for size, seen in enumerate(profiled_from([CLICKS[:size] for size in range(TITLES)])):
        assert size / 2 <= len(seen) <= size
        assert seen == CLICKS[: len(seen)]


def test_no_histories_give_none():
    assert profiled_from([]) == []

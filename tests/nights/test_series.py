import shutil
from datetime import timedelta
from pathlib import Path

import pytest

from llmevalrec_core.nights.dumps import Arrivals
from llmevalrec_core.nights.series import Record, Series
from tests.support.dumps import DAYS, dump, edit, night_settings

pytestmark = pytest.mark.usefixtures("dumps")


def finish(*days):
    settings = night_settings()
    for day in days:
        Series(settings).save(Record(day=DAYS[day], state="finished", dumps=Arrivals(settings).daily_stamps(DAYS[day])))


def behind(within=7):
    settings = night_settings()
    return [DAYS.index(day) for day in Series(settings).to_catch_up(DAYS[3], within, Arrivals(settings))]


def test_a_first_night_has_nothing_to_catch_up_on_unless_one_was_tried():
    assert behind() == []

    Series(night_settings()).begin(DAYS[1])
    assert behind() == [1, 2]

    finish(0)
    assert behind(within=1) == [2]


def test_a_gap_and_the_nights_after_it_are_due_until_it_is_skipped():
    finish(0, 2)
    assert behind() == [1, 2]
    assert Series(night_settings()).gaps(DAYS[3]) == [DAYS[1]]

    Series(night_settings()).skip([DAYS[1]])
    assert behind() == Series(night_settings()).gaps(DAYS[3]) == []


@pytest.mark.parametrize(
    ("name", "due"), [("impressions", [1, 2]), ("news", [1, 2]), ("poor", [1, 2]), ("clicks", [2])]
)
def test_a_corrected_dump_makes_the_nights_due_that_read_it(name, due):
    finish(0, 1, 2)
    assert behind() == []

    edit(dump(1, name), lambda rows: rows.head(-1))
    assert behind() == due


def test_dumps_that_expire_and_clicks_that_come_late_make_no_night_due():
    Path(dump(1, "clicks")).rename("late")
    finish(0, 1, 2)

    Path("late").rename(dump(1, "clicks"))
    shutil.rmtree(f"dumps/{DAYS[0]}")

    assert behind() == []


def test_a_mistyped_date_leaves_no_years_of_gaps():
    Series(night_settings()).begin(DAYS[0] - timedelta(3650))

    assert Series(night_settings()).gaps(DAYS[3]) == []


def test_a_series_outlasts_a_change_of_rankers_and_a_name_outlasts_any():
    name = Series.name_of

    assert name(night_settings()) == name(night_settings(ranker=["random"], max_cost=1))
    assert name(night_settings()) != name(night_settings(agent="claude"))
    assert name(night_settings(series="front")) == name(night_settings(series="front", agent="claude")) == "front"


def test_a_skipped_day_stays_skipped_if_its_record_is_cut_short():
    Series(night_settings()).skip([DAYS[1]])
    (record,) = Path(".llmevalrec/nights").rglob("*.json")
    record.write_bytes(record.read_bytes()[:70])

    assert Series(night_settings()).skipped == {DAYS[1]}

from datetime import UTC, datetime
from pathlib import Path

import pytest

from llmevalrec_core.errors import InputError
from llmevalrec_core.nights.dataset import NightInputs
from llmevalrec_core.nights.dumps import Arrivals, Dumps, once_whole
from llmevalrec_core.store import open_store
from tests.support.dumps import DAYS, dump, night_settings

pytestmark = pytest.mark.usefixtures("dumps")

DAY, IMPRESSIONS = DAYS[1], Path(dump(1, "impressions"))


def read(minutes, say=print, **changes):
    settings = night_settings(**changes)
    return once_whole(settings, DAY, minutes, lambda: NightInputs(settings, DAY).dataset(), say)


@pytest.fixture
def during_pauses(monkeypatch):
    """Has each pause do the next of these things, and take no time."""

    def plan(*actions):
        left = iter(actions)
        monkeypatch.setattr("llmevalrec_core.nights.dumps.time.sleep", lambda _: next(left)())

    return plan


@pytest.mark.parametrize(
    ("scheduled", "zone", "day"),
    [
        ("2024-03-05T04:00", "UTC", "2024-03-04"),
        ("2024-03-05T04:00", "America/New_York", "2024-03-03"),
        ("2024-03-05T23:30", "Europe/Copenhagen", "2024-03-05"),
        ("2024-03-31T22:30", "Europe/Copenhagen", "2024-03-31"),
    ],
)
def test_the_day_is_the_one_before_the_scheduled_time_in_the_time_zone(scheduled, zone, day):
    time = datetime.fromisoformat(scheduled).replace(tzinfo=UTC)

    assert str(night_settings(timezone=zone).day_of(time)) == day


@pytest.mark.parametrize("late", [IMPRESSIONS, Path(dump(1, "news")), Path(dump(1, "poor"))])
def test_a_dump_that_never_comes_is_named(late):
    late.unlink()

    with pytest.raises(InputError, match=f"{late} is missing. Waited"):
        read(0.001)


def test_a_late_dump_is_waited_for_and_so_is_the_rest_of_it(during_pauses):
    whole, said = IMPRESSIONS.read_bytes(), []
    IMPRESSIONS.unlink()
    during_pauses(lambda: IMPRESSIONS.write_bytes(whole[:500]), lambda: None, lambda: IMPRESSIONS.write_bytes(whole))

    assert read(10, said.append).slates.height == 80
    assert [str(IMPRESSIONS) in line for line in said] == [True, True]


def test_half_of_yesterdays_clicks_is_waited_for(during_pauses):
    clicks = Path(dump(0, "clicks"))
    whole = clicks.read_bytes()
    clicks.write_bytes(whole[:500])
    during_pauses(lambda: clicks.write_bytes(whole))

    assert read(10).real.height


def test_a_dump_that_keeps_growing_is_not_waited_for_beyond_the_limit(during_pauses):
    during_pauses(lambda: IMPRESSIONS.write_bytes(IMPRESSIONS.read_bytes() + b"more"))

    with pytest.raises(InputError, match=f"{IMPRESSIONS} is still being written"):
        read(0, settle=3600)


def test_a_fault_that_no_upload_can_mend_fails_at_once(during_pauses):
    def bad():
        raise InputError("No such ranker.")

    during_pauses()
    with pytest.raises(InputError, match=r"^No such ranker\.$"):
        once_whole(night_settings(), DAY, 10, bad, print)


def test_a_marker_is_required_once_named_or_once_yesterday_had_sparks():
    assert not Arrivals(night_settings()).missing(DAY)
    assert "has no READY" in Arrivals(night_settings(marker="READY")).missing(DAY)[0]

    Path(f"dumps/{DAYS[0]}/_SUCCESS").touch()
    assert "has no _SUCCESS" in Arrivals(night_settings()).missing(DAY)[0]

    IMPRESSIONS.with_name("_SUCCESS").touch()
    assert not Arrivals(night_settings()).missing(DAY)


@pytest.mark.parametrize("remote", [False, True])
def test_dumps_are_found_as_files_or_folders_of_parts(remote, request):
    root = request.getfixturevalue("bucket") if remote else "other"
    for key in ["day=2024-03-04/a", "day=2024-03-04/b", "day=2024-03-05", "day=2024-03-05.tmp", "day=2024-13-45"]:
        open_store(root).put(key, b"x")

    found = Dumps(f"{root}/day={{date}}")

    assert [len(found.files(day)) for day in DAYS] == [2, 1, 0, 0]
    assert list(found.until(DAYS[0])) == [DAYS[0]]

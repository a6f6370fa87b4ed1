import itertools
import time

import numpy as np
import pytest
from pydantic import ValidationError

from llmevalrec_core.errors import InputError, RankerError
from llmevalrec_core.rankers.contract import made_up_slates
from llmevalrec_core.rankers.guard import guarded
from llmevalrec_core.rankers.remote import RemoteRanker
from llmevalrec_core.rankers.scoring import check_source
from llmevalrec_core.settings.rankers import RankerSettings, RankerSpec
from tests.support.endpoint import by_title_length, endpoint


@pytest.fixture(scope="module")
def slates():
    return made_up_slates()


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr("llmevalrec_core.adapters.endpoints._pause", lambda _: 0)


def scores(url, slates, name="far-away", **options):
    return guarded(RemoteRanker(RankerSpec(name=name, source=url, **options))).score(slates)


def test_passing_faults_are_tried_again(slates):
    faults = iter([lambda: 500, lambda: 503, lambda: 429, lambda: time.sleep(3)])

    with endpoint(lambda request: fault() if (fault := next(faults, None)) else by_title_length(request)) as server:
        found = scores(server.url, slates, ranker_timeout=2.5)

    assert np.array_equal(found, slates.candidates["title"].str.len_chars())


def test_the_header_goes_to_its_own_ranker_alone(slates, monkeypatch):
    monkeypatch.setenv("LLMEVALREC_HEADER_FAR_AWAY", "X-Api-Key: open sesame")

    with endpoint() as server:
        scores(server.url, slates)
        scores(server.url, slates, name="other")

    assert [headers["X-Api-Key"] for _, headers, _ in server.calls] == ["open sesame"] * 2 + [None] * 2


@pytest.mark.parametrize(
    ("reply", "cause", "calls"),
    [
        (401, "status 401", 2),
        (302, "status 302", 2),
        (500, "last of 4 attempts", 5),
        (b"<html>sesame</html>", "not JSON", 2),
        ({"ranks": "sesame"}, "with `scores`", 2),
        ({"scores": [[None] * 8] * 400}, "NaN", 2),
        ({"scores": [1, 2]}, "2 scores for 3200", 2),
    ],
)
def test_a_bad_reply_is_told_without_secrets(reply, cause, calls, slates):
    with endpoint(lambda _: reply) as server, pytest.raises(RankerError, match=cause) as caught:
        scores(f"{server.url}?key=sesame", slates)

    assert "sesame" not in str(caught.value)
    assert len(server.calls) == calls


def test_a_deployment_in_mid_run_is_noticed(slates):
    versions = itertools.count()

    with endpoint(lambda request: by_title_length(request) | {"version": next(versions)}) as server:  # noqa: SIM117
        with pytest.raises(RankerError, match="version changed"):
            scores(server.url, slates)


def test_a_bad_address_or_header_is_bad_input(monkeypatch):
    with pytest.raises(InputError, match="not a valid URL"):
        check_source(RankerSpec(name="far", source="http://127.0.0.1:port/"))
    monkeypatch.setenv("LLMEVALREC_HEADER_FAR", "sesame")
    with pytest.raises(InputError, match="whole header") as caught:
        check_source(RankerSpec(name="far", source="http://127.0.0.1/"))
    assert "sesame" not in str(caught.value)


@pytest.mark.parametrize(
    "address",
    ["me:sesame@host/rank", "host/rank?key=sesame", "me:se?sesame@host", "host?to=a@b&key=sesame", "host#sesame"],
)
def test_recorded_settings_hold_no_secret_and_cannot_be_run_without_it(address):
    settings = RankerSettings(ranker=[f"far=https://{address}"])

    assert settings.rankers[0].source == f"https://{address}"
    assert "sesame" not in f"{settings.model_dump_json()} {settings!r} {settings.rankers!r}"
    with pytest.raises(ValidationError, match="give it in full"):
        RankerSettings.model_validate_json(settings.model_dump_json())

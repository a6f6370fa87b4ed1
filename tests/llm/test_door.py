import asyncio
import subprocess
import sys
from dataclasses import replace

import pytest

from llmevalrec_core.errors import InputError, ModelError
from llmevalrec_core.llm.door import Door
from llmevalrec_core.settings.llm import LLMSettings
from tests.support.api import MODELS, Rejected, Stopped
from tests.support.echo import double, doubled, doubling, number_of

BOTH_WAYS = pytest.mark.parametrize("batch", [False, True], ids=["live", "batch"])


def test_a_request_is_paid_for_once_within_a_run_and_across_runs(door, claude):
    first, second = door(), door()

    assert first.ask(doubling([1, 2, 2, 3])) == [2, 4, 4, 6]
    assert second.ask(doubling([3, 4, 1])) == [6, 8, 2]

    assert sorted(map(number_of, claude.requests)) == [1, 2, 3, 4]
    assert (first.usage.calls, first.usage.cached, second.usage.calls, second.usage.cached) == (3, 1, 1, 2)


@pytest.mark.parametrize("change", [{"model": "claude-sonnet-5-6"}, {"system": "Twice it."}, {"max_tokens": 21}])
def test_any_change_to_the_request_asks_again(door, claude, change):
    (question,) = doubling([1])
    door().ask([question])
    door().ask([replace(question, **change)])

    assert len(claude.requests) == 2


def test_a_cached_run_loads_neither_the_sdk_nor_the_price_list(door, tmp_path):
    door().ask(doubling([1]))
    script = f"""
import sys
from llmevalrec_core.llm.door import Door, LLMSettings
from tests.support.echo import doubling
print(Door({str(tmp_path)!r}, LLMSettings()).ask(doubling([1])), {{"anthropic", "genai_prices"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[2] set()\n"


def test_it_works_where_an_event_loop_is_running(door):
    async def notebook():
        return door().ask(doubling([1]))

    assert asyncio.run(notebook()) == [2]


@BOTH_WAYS
@pytest.mark.parametrize(
    "bad", ["Well, let me see.", {"triple": 3}, [1], Stopped("refusal"), Stopped("max_tokens", '{"double": 1}')]
)
def test_a_bad_reply_is_asked_for_once_more_and_is_never_served_as_good(door, claude, bad, batch):
    claude.respond = lambda request: bad if number_of(request) == 1 else double(request)
    first = door(batch=batch)

    assert first.ask(doubling(range(3))) == [0, None, 4]
    assert (first.usage.calls, first.usage.failed, first.usage.cached) == (4, 1, 0)

    claude.respond = double
    assert door(batch=batch).ask(doubling(range(3))) == [0, 2, 4]
    assert len(claude.requests) == 5


def test_a_reply_that_was_cut_off_gets_more_room(door, claude):
    claude.respond = lambda request: {"double": 2, "aside": "word " * 15}

    assert door().ask(doubling([1])) == [2]
    assert [request["max_tokens"] for request in claude.requests] == [20, 40]


@BOTH_WAYS
def test_a_prompt_that_is_too_long_fails_alone(door, claude, batch):
    def respond(request):
        if number_of(request) == 1:
            raise Rejected(400, "prompt is too long: 1000001 tokens > 1000000 maximum")
        return double(request)

    claude.respond = respond
    assert door(batch=batch).ask(doubling(range(3))) == [0, None, 4]


@BOTH_WAYS
def test_prose_stops_at_the_trial_calls(door, claude, batch):
    claude.respond = lambda _: "I would rather not."

    with pytest.raises(ModelError, match=r"^The 4 trial questions .* not JSON"):
        door(batch=batch).ask(doubling(range(1000)))
    assert len(claude.requests) <= 16


@BOTH_WAYS
def test_one_reader_who_is_always_refused_and_comes_first_does_not_fail_the_trial(door, claude, batch):
    claude.respond = lambda request: Stopped("refusal") if number_of(request) < 10 else double(request)

    assert door(batch=batch).ask(doubling(range(600))) == [None] * 10 + doubled(range(10, 600))


def test_prose_that_begins_later_stops_early_too(door, claude):
    claude.respond = lambda request: double(request) if len(claude.requests) < 50 else "No."

    with pytest.raises(ModelError, match="--max-failures"):
        door(in_flight=8).ask(doubling(range(1000)))
    assert len(claude.requests) < 200


def test_prose_is_stopped_soon_although_the_cache_has_good_replies_and_the_run_is_long(claude, door, tmp_path):
    door().ask(doubling(range(10)))
    claude.respond = lambda _: "No."

    with pytest.raises(ModelError, match="25 trial questions"):
        Door(str(tmp_path), LLMSettings(), expected=100_000).ask(doubling(range(1000)))
    assert len(claude.requests) < 80


def test_each_system_prompt_has_its_trial(door, claude):
    run = door()
    run.ask(doubling(range(10)))
    claude.respond = lambda _: "No."

    with pytest.raises(ModelError, match="4 trial questions"):
        run.ask(doubling(range(1000), system="Twice it."))


def test_prose_never_gets_as_far_as_a_batch_however_often_it_is_rerun(door, claude):
    claude.respond = lambda _: "No."

    for _ in range(3):
        with pytest.raises(ModelError, match="trial questions"):
            door(batch=True).ask(doubling(range(100)))
    assert not claude.batches


def test_a_rerun_that_has_only_refused_questions_left_passes_its_trial(door, claude):
    claude.respond = lambda request: Stopped("refusal") if number_of(request) < 30 else double(request)
    door().ask(doubling(range(2000)))

    assert door().ask(doubling(range(4))) == [None] * 4


def test_failures_that_bunch_in_a_small_task_are_left_for_its_stage_to_judge(door, claude):
    claude.respond = lambda request: "No." if number_of(request) in range(10, 18) else double(request)

    assert door().ask(doubling(range(25))).count(None) == 8


def test_half_a_surrogate_pair_makes_a_reply_bad(door, claude):
    claude.respond = lambda _: r'{"double": 2, "aside": "\ud83d"}'

    assert door().ask(doubling([1])) == [None]


@pytest.mark.parametrize(("share", "forgives", "excused"), [(1, False, 0), (0.02, True, 40)])
def test_failures_are_borne_at_a_share_of_one_and_excused_only_by_a_door_that_forgives(
    claude, tmp_path, share, forgives, excused
):
    claude.respond = lambda _: "No."
    lenient = Door(str(tmp_path), LLMSettings(max_failures=share), forgives=forgives)

    assert lenient.ask(doubling(range(40))) == [None] * 40
    assert (lenient.usage.failed, lenient.usage.excused) == (40, excused)


def test_the_account_is_what_the_api_reported_at_the_list_price(door, claude):
    run = door()
    run.ask(doubling(range(5), "claude-haiku-4-5"))

    read, written = (sum(usage[kind] for usage in claude.usages) for kind in ("input_tokens", "output_tokens"))
    assert (run.usage.input_tokens, run.usage.output_tokens) == (read, written)
    assert run.usage.cost_usd == pytest.approx((read + 5 * written) / 1e6)


def test_a_long_shared_system_prompt_is_cached_and_billed_less(door, claude):
    run = door(in_flight=1, prices={"claude-haiku-5-5": "1/0"})
    run.ask(doubling(range(11), system="word " * 2000))

    assert [usage.get("cache_read_input_tokens", 0) > 0 for usage in claude.usages] == [False] + [True] * 10
    assert run.usage.cost_usd == pytest.approx((run.usage.input_tokens - 11 * 2000 + 2000 * 2.25) / 1e6)


@BOTH_WAYS
def test_the_cap_holds_and_a_rerun_with_more_goes_on(door, claude, batch):
    plan = door(dry_run=True, batch=batch)
    plan.ask(doubling(range(100)))
    poor = door(max_cost=plan.usage.cost_usd / 2, batch=batch)

    with pytest.raises(ModelError, match="--max-cost"):
        poor.ask(doubling(range(100)))
    assert 0.85 < poor.usage.cost_usd / poor.settings.max_cost <= 1

    assert door(batch=batch).ask(doubling(range(100))) == doubled(range(100))
    assert len(claude.requests) == 100


def test_a_dry_run_plans_what_is_not_cached_and_leaves_nothing_behind(door, claude):
    door().ask(doubling([1]))
    plan, real = door(dry_run=True, max_cost=0), door()

    assert plan.ask(doubling([1, 2, 3])) == [2, -1, -1]
    assert len(claude.requests) == 1
    assert real.ask(doubling([1, 2, 3])) == [2, 4, 6]
    assert (plan.usage.calls, plan.usage.cached) == (2, 1)
    assert plan.usage.cost_usd == pytest.approx(real.usage.cost_usd, rel=0.15)


def test_a_model_with_no_price_is_not_free(door, claude):
    with pytest.raises(InputError, match="--prices claude-next="):
        door().ask(doubling([1], "claude-next"))
    assert not claude.arrivals


@pytest.mark.parametrize("model", [model for model in MODELS if not model.startswith("claude-opus-4-5")])
def test_every_current_model_accepts_our_request(door, model):
    assert door(prices={model: "1/5"}).ask(doubling([1], model)) == [2]


def test_bedrock_gets_a_signed_request_for_an_inference_profile(door, claude, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", claude.url)
    anywhere, regional = door(provider="bedrock"), door(provider="bedrock")

    assert anywhere.ask(doubling([1])) == regional.ask(doubling([1], "us.anthropic.claude-haiku-5-5")) == [2]
    assert regional.usage.cost_usd > anywhere.usage.cost_usd > 0


@pytest.mark.parametrize("settings", [{"batch": True, "provider": "bedrock"}, {"prices": {"m": "3"}}])
def test_impossible_settings_are_refused(settings):
    with pytest.raises(ValueError, match=r"--batch|--prices"):
        LLMSettings(**settings)

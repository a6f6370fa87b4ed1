import asyncio
import json
import subprocess
import sys
from dataclasses import replace

import pytest

from llmevalrec_core.errors import InputError, ModelError
from llmevalrec_core.llm.questions import object_of
from llmevalrec_core.settings.llm import LLMSettings
from tests.support.api import MODELS, Rejected, Stopped
from tests.support.echo import double, doubled, doubling, number_of, usage

BOTH_WAYS = pytest.mark.parametrize("batch", [False, True], ids=["live", "batch"])


def test_a_request_is_paid_for_once_within_a_run_and_across_runs(model, claude):
    first, second = model(), model()

    assert first.ask(doubling([1, 2, 2, 3])) == [2, 4, 4, 6]
    assert second.ask(doubling([3, 4, 1])) == [6, 8, 2]

    assert sorted(map(number_of, claude.requests)) == [1, 2, 3, 4]
    assert (usage(first).calls, usage(first).cached, usage(second).calls, usage(second).cached) == (3, 0, 1, 2)


@pytest.mark.parametrize("change", [{"model": "claude-sonnet-5-6"}, {"system": "Twice it."}, {"max_tokens": 21}])
def test_any_change_to_the_request_asks_again(model, claude, change):
    (question,) = doubling([1])
    model().ask([question])
    model().ask([replace(question, **change)])

    assert len(claude.requests) == 2


def test_a_cached_run_loads_neither_the_sdk_nor_the_price_list(model, tmp_path):
    model().ask(doubling([1]))
    script = f"""
import sys
from llmevalrec_core.llm.model import Claude, LLMSettings
from tests.support.echo import usage, doubling
answers = Claude({str(tmp_path)!r}, LLMSettings()).model().ask(doubling([1]))
print(answers, {{"anthropic", "genai_prices"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[2] set()\n"


def test_it_works_where_an_event_loop_is_running(model):
    async def notebook():
        return model().ask(doubling([1]))

    assert asyncio.run(notebook()) == [2]


@BOTH_WAYS
@pytest.mark.parametrize(
    "bad", ["Well, let me see.", {"triple": 3}, [1], Stopped("refusal"), Stopped("max_tokens", '{"double": 1}')]
)
def test_a_bad_reply_is_asked_for_once_more_and_is_never_served_as_good(model, claude, bad, batch):
    claude.respond = lambda request: bad if number_of(request) == 1 else double(request)
    first = model(batch=batch)

    assert first.ask(doubling(range(3))) == [0, None, 4]
    assert (usage(first).calls, usage(first).failed, usage(first).cached) == (4, 1, 0)

    claude.respond = double
    assert model(batch=batch).ask(doubling(range(3))) == [0, 2, 4]
    assert len(claude.requests) == 5


def test_a_reply_that_was_cut_off_gets_more_room(model, claude):
    claude.respond = lambda request: {"double": 2, "aside": "word " * 15}

    assert model().ask(doubling([1])) == [2]
    assert [request["max_tokens"] for request in claude.requests] == [20, 40]


@BOTH_WAYS
def test_a_prompt_that_is_too_long_fails_alone(model, claude, batch):
    def respond(request):
        if number_of(request) == 1:
            raise Rejected(400, "prompt is too long: 1000001 tokens > 1000000 maximum")
        return double(request)

    claude.respond = respond
    assert model(batch=batch).ask(doubling(range(3))) == [0, None, 4]


@BOTH_WAYS
def test_prose_stops_at_the_trial_calls(model, claude, batch):
    claude.respond = lambda _: "I would rather not."

    with pytest.raises(ModelError, match=r"^The 4 trial questions .* not JSON"):
        model(batch=batch).ask(doubling(range(1000)))
    assert len(claude.requests) <= 16


@BOTH_WAYS
def test_one_reader_who_is_always_refused_and_comes_first_does_not_fail_the_trial(model, claude, batch):
    claude.respond = lambda request: Stopped("refusal") if number_of(request) < 10 else double(request)

    assert model(batch=batch).ask(doubling(range(600))) == [None] * 10 + doubled(range(10, 600))


def test_prose_that_begins_later_stops_early_too(model, claude):
    claude.respond = lambda request: double(request) if len(claude.requests) < 50 else "No."

    with pytest.raises(ModelError, match="--max-failures"):
        model(in_flight=8).ask(doubling(range(1000)))
    assert len(claude.requests) < 200


def test_prose_is_stopped_soon_although_the_cache_has_good_replies_and_the_run_is_long(claude, model):
    model().ask(doubling(range(10)))
    claude.respond = lambda _: "No."

    with pytest.raises(ModelError, match="25 trial questions"):
        model(expected=100_000).ask(doubling(range(1000)))
    assert len(claude.requests) < 80


def test_each_system_prompt_has_its_trial(model, claude):
    run = model()
    run.ask(doubling(range(10)))
    claude.respond = lambda _: "No."

    with pytest.raises(ModelError, match="4 trial questions"):
        run.ask(doubling(range(1000), system="Twice it."))


def test_prose_never_gets_as_far_as_a_batch_however_often_it_is_rerun(model, claude):
    claude.respond = lambda _: "No."

    for _ in range(3):
        with pytest.raises(ModelError, match="trial questions"):
            model(batch=True).ask(doubling(range(100)))
    assert not claude.batches


def test_a_rerun_that_has_only_refused_questions_left_passes_its_trial(model, claude):
    claude.respond = lambda request: Stopped("refusal") if number_of(request) < 30 else double(request)
    model().ask(doubling(range(2000)))

    assert model().ask(doubling(range(4))) == [None] * 4


def test_failures_that_bunch_in_a_small_task_are_left_for_its_run_to_judge(model, claude):
    claude.respond = lambda request: "No." if number_of(request) in range(10, 18) else double(request)

    assert model().ask(doubling(range(25))).count(None) == 8


def test_half_a_surrogate_pair_makes_a_reply_bad(model, claude):
    claude.respond = lambda _: r'{"double": 2, "aside": "\ud83d"}'

    assert model().ask(doubling([1])) == [None]


@pytest.mark.parametrize(("share", "may_fail", "excused"), [(1, False, 0), (0.02, True, 40)])
def test_failures_are_borne_at_a_share_of_one_and_excused_only_where_they_are_expected(
    claude, model, share, may_fail, excused
):
    claude.respond = lambda _: "No."
    lenient = model(max_failures=share)
    lenient.may_fail = may_fail

    assert lenient.ask(doubling(range(40))) == [None] * 40
    assert (usage(lenient).failed, usage(lenient).excused) == (40, excused)


def test_the_account_is_what_the_api_reported_at_the_list_price(model, claude):
    run = model()
    run.ask(doubling(range(5), "claude-haiku-4-5"))

    read, written = (sum(own[kind] for own in claude.usages) for kind in ("input_tokens", "output_tokens"))
    assert (usage(run).input_tokens, usage(run).output_tokens) == (read, written)
    assert usage(run).cost_usd == pytest.approx((read + 5 * written) / 1e6)


def test_a_long_shared_system_prompt_is_cached_and_billed_less(model, claude):
    run = model(in_flight=1, prices={"claude-haiku-5-5": "1/0"})
    run.ask(doubling(range(11), system="word " * 2000))

    assert [own.get("cache_read_input_tokens", 0) > 0 for own in claude.usages] == [False] + [True] * 10
    prefix = claude.usages[-1]["cache_read_input_tokens"]
    assert usage(run).cost_usd == pytest.approx((usage(run).input_tokens - 11 * prefix + prefix * 2.25) / 1e6)


@BOTH_WAYS
def test_the_cap_holds_and_a_rerun_with_more_goes_on(model, claude, batch):
    plan = model(dry_run=True, batch=batch)
    plan.ask(doubling(range(100)))
    poor = model(max_cost=usage(plan).cost_usd / 2, batch=batch)

    with pytest.raises(ModelError, match="--max-cost"):
        poor.ask(doubling(range(100)))
    assert 0.85 < usage(poor).cost_usd / poor.settings.max_cost <= 1

    assert model(batch=batch).ask(doubling(range(100))) == doubled(range(100))
    assert len(claude.requests) == 100


def test_a_dry_run_plans_what_is_not_cached_and_leaves_nothing_behind(model, claude):
    model().ask(doubling([1]))
    plan, real = model(dry_run=True, max_cost=0), model()

    assert plan.ask(doubling([1, 2, 3])) == [2, -1, -1]
    assert len(claude.requests) == 1
    assert real.ask(doubling([1, 2, 3])) == [2, 4, 6]
    assert (usage(plan).calls, usage(plan).cached) == (2, 1)
    assert usage(plan).cost_usd == pytest.approx(usage(real).cost_usd, rel=0.15)


def test_a_dry_run_on_an_empty_store_calls_nothing_cached(model):
    plan = model(dry_run=True)
    plan.ask(doubling([1, 1, 2]))

    assert (usage(plan).calls, usage(plan).cached) == (2, 0)


def test_a_server_that_ignores_the_schema_is_told_the_form_and_may_fence_its_reply(model, claude):
    claude.respond = lambda request: f"```json\n{json.dumps(double(request))}\n```\n"

    assert model().ask(doubling([4])) == [8]
    assert claude.requests[0]["system"].endswith('Reply with JSON alone: {"double": integer}')


def test_an_enums_value_may_come_in_other_letter_case(model, claude):
    schema = object_of(topics={"type": "array", "items": {"type": "string", "enum": ["human interest"]}})
    claude.respond = lambda _: {"topics": ["human Interest"]}

    assert model().ask([replace(doubling([1])[0], schema=schema, parse=dict)]) == [{"topics": ["human interest"]}]


@pytest.mark.parametrize("name", ["claude-haiku-4-5", "claude-opus-4-5-20251101", "claude-opus-4-6", "claude-opus-5"])
def test_bedrock_knows_our_id_for_each_model(model, claude, monkeypatch, name):
    monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", claude.url)
    run = model(provider="bedrock")

    assert run.ask(doubling([1], name)) == [2]
    assert usage(run).cost_usd > 0


@pytest.mark.parametrize("provider", ["anthropic", "bedrock"])
def test_an_arn_or_an_alias_is_sent_in_place_of_the_name_that_gives_the_price(model, claude, monkeypatch, provider):
    monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", claude.url)
    alias = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/news"
    claude.aliases = {alias: "us.anthropic.claude-opus-5" if provider == "bedrock" else "claude-opus-5"}
    run = model(provider=provider, model_ids={"claude-haiku-5-5": alias})

    assert run.ask(doubling([1])) == [2]
    assert (claude.requests[0]["model"], usage(run).cost_usd > 0) == ("claude-opus-5", True)


def test_a_model_with_no_price_is_not_free(model, claude):
    with pytest.raises(InputError, match="--prices claude-next="):
        model().ask(doubling([1], "claude-next"))
    assert not claude.arrivals


@pytest.mark.parametrize("name", [name for name in MODELS if not name.startswith("claude-opus-4-5")])
def test_every_current_model_accepts_our_request(model, name):
    assert model(prices={name: "1/5"}).ask(doubling([1], name)) == [2]


def test_bedrock_gets_a_signed_request_for_an_inference_profile(model, claude, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", claude.url)
    anywhere, regional = model(provider="bedrock"), model(provider="bedrock")

    assert anywhere.ask(doubling([1])) == regional.ask(doubling([1], "us.anthropic.claude-haiku-5-5")) == [2]
    assert usage(regional).cost_usd > usage(anywhere).cost_usd > 0


@pytest.mark.parametrize("settings", [{"batch": True, "provider": "bedrock"}, {"prices": {"m": "3"}}])
def test_impossible_settings_are_refused(settings):
    with pytest.raises(ValueError, match=r"--batch|--prices"):
        LLMSettings(**settings)

import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from flows.runner import job_flow, prefect_runner
from llmevalrec_core.errors import ModelError
from llmevalrec_core.pipeline.runner import Runner, thread_map
from llmevalrec_core.pipeline.steps import step
from llmevalrec_core.settings.base import RunSettings
from llmevalrec_core.settings.llm import LLMSettings
from tests.support.api import Rejected, Stopped
from tests.support.echo import double, doubling, number_of

UNEVEN = [range(1, 120, 2), range(201, 205, 2), range(0), range(301, 305, 2)]
"""Odd numbers, so that no task asks in its second round what another asks in its first."""
FOURFOLD = [[4 * number for number in numbers] for numbers in UNEVEN]
CALLS = 2 * sum(map(len, UNEVEN))


class Settings(LLMSettings, RunSettings):
    pass


@step("Double {rounds} times")
def double_often(context, numbers, rounds) -> list[int]:
    for _ in range(rounds):
        numbers = [answer for answer in context.model.ask(doubling(numbers)) if answer is not None]
    return numbers


@step("Double at a whim")
def double_anew(context, count, rounds) -> list[int]:
    """Like a task that talks to a system which never says the same twice."""
    context.model.ask(doubling(range(start := time.time_ns(), start + count)))
    return []


@pytest.fixture
def run(claude, tmp_path):
    def run(items=UNEVEN, task=double_often, *, rounds=2, before=(), expected=0, in_a_flow=False, **options):
        """`before` has a map of its own."""

        def work(runner):
            runner.claude.failures.expected = expected
            try:
                runner.map([task(item, rounds) for item in before])
                results = runner.map([task(item, rounds) for item in items])
                run.usage = runner.settle()
            finally:
                run.spent = runner.claude.budget.paid.cost_usd
            return [result.load() for result in results]

        @job_flow("Doubling")
        def doubling_all(settings):
            with prefect_runner(settings) as runner:
                return work(runner)

        settings = Settings(store=str(tmp_path), prices={"claude-haiku-5-5": "1/5"}, **options)
        if in_a_flow:
            return doubling_all(settings)
        with ThreadPoolExecutor(8) as pool, Runner(settings, partial(thread_map, pool=pool)) as runner:
            return work(runner)

    claude.respond = double
    return run


def billed(claude):
    return sum(usage["input_tokens"] + 5 * usage["output_tokens"] for usage in claude.usages) / 1e6


def test_uneven_tasks_finish_on_a_budget_that_only_just_fits(run, claude, tmp_path):
    run(dry_run=True)
    plan = run.usage
    assert not claude.requests
    run()
    price = billed(claude)
    shutil.rmtree(tmp_path)

    assert run(max_cost=1.05 * price) == FOURFOLD
    usage = run.usage
    assert usage.cost_usd == pytest.approx(price, rel=1e-6)
    assert (usage.calls, usage.cached, len(claude.requests)) == (CALLS, 0, 2 * CALLS)
    assert plan.questions == usage.questions


def test_a_price_for_a_model_that_is_not_used_is_pointed_out():
    said = []
    with Runner(Settings(prices={"claude-hiaku-5-5": "1/5", "claude-sonnet-5-6": "3/15"}), say=said.append):
        assert [line.partition(",")[0] for line in said] == ["--prices names claude-hiaku-5-5"]


def test_a_result_with_a_failed_question_lasts_only_once_the_run_has_ended_well(claude, tmp_path):
    claude.respond = lambda request: "No." if number_of(request) == 7 else double(request)
    call = double_often(range(10), 1)
    with Runner(Settings(store=str(tmp_path), prices={"claude-haiku-5-5": "1/5"})) as runner:
        result = runner(call)
        assert runner.find(call) is None
        assert runner.settle().failed == 1

    assert runner.find(call) == result


def test_the_cap_holds_across_tasks_and_a_rerun_goes_on(run, claude):
    with pytest.raises(ModelError, match=r"--max-cost 0\.005"):
        run(max_cost=0.005)
    assert 0.0045 < billed(claude) <= 0.005

    assert run() == FOURFOLD
    assert len(claude.requests) == CALLS


def test_the_cap_holds_for_a_task_that_asks_other_things_each_turn(run, claude):
    with pytest.raises(ModelError, match="--max-cost"):
        run([100, 1], double_anew, max_cost=0.005)
    assert billed(claude) <= 0.005


def test_tasks_that_ask_in_rounds_share_a_batch_for_each_round(run, claude):
    assert run([*UNEVEN, UNEVEN[0][:5]], batch=True) == [*FOURFOLD, FOURFOLD[0][:5]]

    assert [len(batch["results"]) for batch in claude.batches.values()] == [CALLS // 2 - 4, CALLS // 2]
    assert (run.usage.calls, run.usage.cached) == (CALLS, 0)


def test_the_limit_on_calls_in_flight_is_for_all_tasks(run, claude):
    claude.latency = 0.05
    claude.hold_until_in_flight(3)
    run([range(first, first + 2) for first in range(100, 600, 100)], in_flight=3)

    assert claude.most_in_flight == 3


def test_a_task_takes_the_calls_in_flight_that_the_others_leave(run, claude):
    claude.latency = 0.1
    claude.hold_until_in_flight(12)
    run(in_flight=12)

    assert claude.most_in_flight == 12


def test_tasks_that_have_the_same_question_pay_once_and_get_the_same_answer(run, claude):
    def respond(request):
        is_first_about_seven = number_of(request) == 7 and request["max_tokens"] == 20
        return "No." if is_first_about_seven else {"double": 1000 + len(claude.requests)}

    claude.respond, claude.latency = respond, 0.1
    forwards, backwards = run([range(20), range(19, -1, -1)])

    assert forwards == backwards[::-1]
    assert run.usage.calls == len(claude.requests) == 41


@pytest.mark.parametrize("batch", [False, True])
def test_tasks_stop_at_the_cap_and_finish_on_a_budget_that_only_just_fits(run, claude, tmp_path, batch):
    run(batch=batch)
    price = run.usage.cost_usd
    shutil.rmtree(tmp_path)

    with pytest.raises(ModelError, match="--max-cost"):
        run(batch=batch, max_cost=price / 2)
    spent = run.spent
    assert 0.4 * price < spent <= price / 2
    assert run(batch=batch, max_cost=1.05 * price - spent) == FOURFOLD
    assert len(claude.requests) == 2 * CALLS


def test_failures_well_over_the_share_end_a_long_task_early(run, claude):
    claude.respond = lambda request: "No." if len(claude.requests) % 20 < 2 else double(request)

    with pytest.raises(ModelError, match="no usable reply"):
        run([range(1, 400, 2)], rounds=20, in_flight=1)
    assert len(claude.requests) < 4000 / 5


def test_failures_that_bunch_at_the_start_do_not_end_a_run_that_is_under_the_share(run, claude):
    claude.respond = lambda request: "No." if number_of(request) in (1, 3, 5) else double(request)

    assert len(run([UNEVEN[0]], rounds=4)[0]) == 57


def test_a_bunch_of_failures_in_one_task_is_judged_against_the_questions_to_come(run, claude):
    claude.respond = lambda request: Stopped("refusal") if number_of(request) in range(1, 60, 2) else double(request)

    assert len(run([range(1, 400, 2)], rounds=10, expected=2000)[0]) == 170


def test_failures_are_judged_over_all_maps_and_asked_again_in_each(run, claude):
    claude.respond = lambda request: "No." if number_of(request) in (1, 3, 5) else double(request)
    first = [range(1, 40, 2)]

    assert len(run([range(101, 301, 2)], before=first)[0]) == 100
    with pytest.raises(ModelError, match="3 of 39 questions"):
        run([[101]], before=first)

    claude.respond = double
    run([[101]], before=first)
    assert (run.usage.failed, run.usage.calls) == (0, 6)


def test_a_run_that_bore_any_failures_does_not_pass_them_on_to_a_strict_one(run, claude):
    claude.respond = lambda request: "No." if number_of(request) < 40 else double(request)
    run(max_failures=1)

    with pytest.raises(ModelError, match="no usable reply"):
        run()


def test_a_prompt_is_tried_live_before_a_batch_although_the_first_task_is_tiny(run, claude):
    claude.respond = lambda _: "No."

    with pytest.raises(ModelError, match="no usable reply"):
        run(UNEVEN[::-1], batch=True)
    assert not claude.batches


def test_a_run_that_stops_for_money_keeps_its_finished_tasks_although_a_question_failed(run, claude):
    claude.respond = lambda request: "No." if number_of(request) == 1 else double(request)
    with pytest.raises(ModelError, match="--max-cost"):
        run(before=[range(1, 20, 2)], items=[range(101, 301, 2)], max_cost=0.007)
    run(before=[range(1, 20, 2)], items=[range(101, 301, 2)])

    assert [number_of(request) for request in claude.requests].count(1) == 2


def test_ctrl_c_does_not_wait_out_a_pause(run, claude, prefect_api):
    def respond(_):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        raise Rejected(429, "Slow down", retry_after="30")

    signal.signal(signal.SIGINT, signal.default_int_handler)
    claude.respond, start = respond, time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        run([[1]], in_a_flow=True)
    assert time.monotonic() - start < 30


def test_failures_are_counted_over_all_tasks_and_are_asked_again_after_the_run_has_failed(run, claude):
    claude.respond = lambda request: "No." if number_of(request) in (1, 201, 301) else double(request)
    with pytest.raises(ModelError, match=r"3 of 125 questions.*--max-failures 0\.02"):
        run()

    claude.respond = double
    assert run() == FOURFOLD


def test_ctrl_c_starts_no_more_calls_and_the_paid_replies_are_kept(run, claude, prefect_api):
    def respond(request):
        if len(claude.requests) == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return double(request)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background has none.
    signal.siginterrupt(signal.SIGINT, False)  # As Polars leaves it.
    claude.respond, claude.latency = respond, 0.05
    with pytest.raises(KeyboardInterrupt):
        run(UNEVEN[:1], in_flight=1, in_a_flow=True)
    assert len(claude.requests) < len(UNEVEN[0])

    claude.latency = 0
    assert run() == FOURFOLD
    assert len(claude.requests) == CALLS


def test_a_few_failures_are_left_out_and_a_finished_run_repeats_no_call(run, claude):
    claude.respond = lambda request: "No." if number_of(request) == 1 else double(request)

    assert run() == run() == [FOURFOLD[0][1:], *FOURFOLD[1:]]
    assert (run.usage.calls, run.usage.failed, len(claude.requests)) == (0, 1, CALLS)

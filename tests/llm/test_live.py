import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from llmevalrec_core.errors import ModelError
from llmevalrec_core.llm import client
from tests.support.api import Rejected
from tests.support.echo import double, doubled, doubling, usage
from tests.support.servers import free_port


def rejecting(*args, **headers):
    def respond(_):
        raise Rejected(*args, **headers)

    return respond


def test_faults_in_one_call_of_five_change_nothing(model, claude):
    claude.fault_share, run = 0.2, model()

    assert run.ask(doubling(range(300))) == doubled(range(300))
    assert claude.arrivals > 340
    assert usage(run).calls == len(claude.requests) == 300


def test_the_limit_on_calls_in_flight_is_reached_and_not_passed(model, claude):
    claude.latency = 0.1
    claude.hold_until_in_flight(10)
    model(in_flight=10).ask(doubling(range(40)))

    assert claude.most_in_flight == 10


def test_the_limit_backs_off_and_recovers(model, claude):
    def respond(request):
        if len(claude.requests) == 120:
            rejected.append(claude.arrivals - len(claude.requests))
            claude.capacity, claude.latency = 100, 0.2
        return double(request)

    rejected = []
    claude.respond, claude.latency, claude.capacity = respond, 0.03, 6

    assert model(in_flight=40).ask(doubling(range(400))) == doubled(range(400))
    assert rejected[0] < 120
    assert claude.most_in_flight > 20


def test_a_call_that_is_crowded_out_while_others_are_answered_keeps_its_tries(model, claude):
    def respond(request):
        if len(rejected) < client.TRIES + 2 and (not rejected or request == rejected[0]):
            rejected.append(request)
            raise Rejected(429, "Slow down", retry_after="0.1")
        return double(request)

    rejected, claude.respond, claude.latency = [], respond, 0.03

    assert model(in_flight=8).ask(doubling(range(300))) == doubled(range(300))
    assert len(rejected) == client.TRIES + 2


def test_an_outage_stops_the_run_after_ten_tries(model, claude):
    claude.fault_share, claude.faults = 1, [500]

    with pytest.raises(ModelError, match="after 10 tries"):
        model().ask(doubling([1]))
    assert claude.arrivals == 10


def test_a_call_that_hangs_is_timed_out_and_tried_again(model, claude, monkeypatch):
    claude.holds_calls, timeouts = lambda: claude.arrivals < 2, iter([httpx2.Timeout(60, read=0.2), 60])
    monkeypatch.setattr(client, "timeout_for", lambda *_: next(timeouts))

    assert model().ask(doubling([1])) == [2]
    assert claude.arrivals == 2


def test_retry_after_is_obeyed_up_to_a_limit(model, claude, monkeypatch):
    claude.respond, pauses, pause_after = rejecting(429, "Slow down", retry_after="86400"), [], client.pause_after
    monkeypatch.setattr(client, "pause_after", lambda *args: pauses.append(pause_after(*args)) or 0)

    with pytest.raises(ModelError):
        model().ask(doubling([1]))
    assert pauses == [client.LONGEST_PAUSE] * 9


@pytest.mark.parametrize(
    ("respond", "cause"),
    [
        (rejecting(400, "Your credit balance is too low to access the Anthropic API."), "credit balance"),
        (rejecting(404, "model: claude-haiku-5-5"), "model's name"),
        (rejecting(429, "You have reached your spend limit.", "enforced_spend_limit_reached"), "spend limit"),
    ],
)
def test_a_fault_that_will_not_pass_stops_at_once(model, claude, respond, cause):
    claude.respond = respond

    with pytest.raises(ModelError, match=cause):
        model().ask(doubling(range(500)))
    assert claude.arrivals <= 4


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("key", ["sk-ant-wrong-secret", "sk-ant-wrong-secret\n", None])
def test_a_wrong_or_missing_key_is_one_line_that_does_not_show_it(model, claude, monkeypatch, key, batch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key) if key else monkeypatch.delenv("ANTHROPIC_API_KEY")

    with pytest.raises(ModelError, match="ANTHROPIC_API_KEY") as raised:
        model(batch=batch).ask(doubling(range(3)))
    assert "\n" not in str(raised.value)
    assert "wrong-secret" not in "".join(traceback.format_exception(raised.value))
    assert claude.arrivals <= 3


def test_a_key_that_the_server_quotes_is_hidden(model, claude):
    claude.respond = rejecting(401, "No such key: sk-ant-made-up-key")

    with pytest.raises(ModelError, match=r"No such key: \*\*\*"):
        model().ask(doubling([1]))


def test_replies_are_kept_when_an_error_stops_the_run(model, claude):
    claude.respond = lambda request: double(request) if len(claude.requests) < 30 else rejecting(400, "No credit")(0)
    with pytest.raises(ModelError):
        model().ask(doubling(range(60)))

    claude.respond = double
    model().ask(doubling(range(60)))
    assert len(claude.requests) == 60


def test_replies_are_saved_while_others_are_still_in_flight(model, claude, tmp_path, monkeypatch):
    def respond(request):
        deadline = time.monotonic() + 10
        while claude.requests and not saved and time.monotonic() < deadline:
            saved.extend(tmp_path.glob("replies/*/keys/*.parquet"))
        return double(request)

    saved, claude.respond = [], respond
    monkeypatch.setattr("llmevalrec_core.llm.live.SAVE_EVERY", 0.01)
    model(in_flight=1).ask(doubling(range(2)))

    assert saved


@pytest.mark.parametrize("is_dropped", [True, False], ids=["dropped", "timed out"])
def test_calls_whose_replies_are_lost_count_against_the_cap(model, claude, is_dropped):
    claude.lost_share, claude.holds_calls = is_dropped, lambda: not is_dropped
    run = model(max_cost=0.002, prices={"claude-haiku-5-5": "1/5"}, timeout=None if is_dropped else 0.3)

    with pytest.raises(ModelError, match="replies were lost"):
        run.ask(doubling(range(100)))
    claude.holds_calls = lambda: False
    assert 0 < sum(own["input_tokens"] + 5 * own["output_tokens"] for own in claude.usages) / 1e6 <= 0.002


def test_a_server_that_cannot_be_reached_costs_nothing_and_gets_all_the_tries(model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{free_port()}")
    run = model()

    with pytest.raises(ModelError, match="after 10 tries"):
        run.ask(doubling([1]))
    assert run.claude.budget.left == pytest.approx(5, abs=1e-9)


def test_two_runs_at_once_pay_once(model, claude):
    claude.latency, runs = 0.05, [model(in_flight=8), model(in_flight=8)]

    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda run: run.ask(doubling(range(40))), runs))

    assert answers == [doubled(range(40))] * 2
    assert sorted(usage(run).calls for run in runs) == [0, len(claude.requests)] == [0, 40]

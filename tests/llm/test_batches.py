import pytest

from llmevalrec_core.errors import ModelError, StoreError
from llmevalrec_core.llm import batches
from tests.support.api import Rejected
from tests.support.echo import double, doubled, doubling, number_of, usage
from tests.support.standin import DROPPED

NUMBERS = range(50)


def sizes(claude):
    return [len(batch["results"]) for batch in claude.batches.values()]


def test_a_batch_follows_a_few_trial_calls_and_costs_half(model, claude, tmp_path):
    live, batched = model(), model(batch=True)
    live.ask(doubling(range(100, 200)))

    assert batched.ask(doubling(range(200, 300))) == doubled(range(200, 300))
    assert sizes(claude) == [96]
    assert usage(batched).cost_usd == pytest.approx(usage(live).cost_usd * (4 + 96 / 2) / 100)
    assert not list(tmp_path.glob("batches/*"))


def test_a_record_that_is_cut_short_is_named_before_anything_is_paid_for(model, claude, tmp_path):
    (tmp_path / "batches").mkdir()
    (tmp_path / "batches/one.json").write_text('{"models": {')

    with pytest.raises(StoreError, match=r"batches/one\.json is damaged"):
        model().ask(doubling(range(3)))
    assert not claude.requests


def test_errored_and_expired_requests_and_lost_answers_are_paid_for_once(model, claude):
    claude.fault_share = 0.2

    assert model(batch=True).ask(doubling(range(200))) == doubled(range(200))
    assert len(claude.batches) > 1
    assert len(claude.requests) == 200


def test_a_batch_whose_receipt_was_lost_is_found_and_not_submitted_again(model, claude):
    faults = iter([None, DROPPED])
    claude._fault = lambda: next(faults, None)

    assert model(batch=True).ask(doubling(range(3))) == doubled(range(3))
    assert sizes(claude) == [3]


@pytest.mark.parametrize("saves", [0, 1, 2], ids=["before it is sent", "before its id is saved", "while it runs"])
def test_a_restarted_run_picks_up_its_batch(model, claude, monkeypatch, saves):
    def save_and_die(self, record):
        if not (saves == 1 and record.batch):
            save(self, record)
        if record.batch or not saves:
            raise ModelError("killed")

    save = batches.Batches._save
    with monkeypatch.context() as patch, pytest.raises(ModelError, match="killed"):
        patch.setattr(batches.Batches, "_save", save_and_die)
        model(batch=True).ask(doubling(NUMBERS))

    assert model(batch=True).ask(doubling(NUMBERS)) == doubled(NUMBERS)
    assert sizes(claude) == [46]


@pytest.mark.parametrize("has_ended", [True, False])
def test_a_live_run_takes_what_a_batch_left_behind_and_does_not_pay_beside_it(model, claude, monkeypatch, has_ended):
    def die(*_):
        raise ModelError("killed")

    with monkeypatch.context() as patch, pytest.raises(ModelError, match="killed"):
        patch.setattr(batches.Batches, "_collect", die)
        model(batch=True).ask(doubling(NUMBERS))
    claude.holds_batches, said = not has_ended, []
    live = model(say=lambda line: said.append(line) or setattr(claude, "holds_batches", False))

    assert live.ask(doubling(NUMBERS)) == doubled(NUMBERS)
    assert (len(claude.requests), len(said)) == (len(NUMBERS), 0 if has_ended else 1)


@pytest.mark.parametrize(("limit", "value"), [("MAX_REQUESTS", 20), ("MAX_BYTES", 9000)])
def test_batches_are_cut_to_the_limits(model, claude, monkeypatch, limit, value):
    claude.batch_limit = 25
    monkeypatch.setattr(batches, limit, value)

    assert model(batch=True).ask(doubling(NUMBERS)) == doubled(NUMBERS)
    assert sum(sizes(claude)) == 46


def test_an_invalid_request_stops_the_run_and_the_other_replies_are_kept(model, claude):
    def respond(request):
        if number_of(request) == 30:
            raise Rejected(400, "Your credit balance is too low")
        return double(request)

    claude.respond = respond
    with pytest.raises(ModelError, match="credit balance"):
        model(batch=True).ask(doubling(NUMBERS))

    claude.respond = double
    model(batch=True).ask(doubling(NUMBERS))
    assert sizes(claude) == [46, 1]


def test_requests_that_always_error_are_not_submitted_for_ever(model, claude):
    def respond(_):
        raise Rejected(529, "Overloaded")

    claude.respond = respond
    with pytest.raises(ModelError, match="in a row"):
        model(batch=True).ask(doubling([1]))
    assert len(claude.batches) == batches.FRUITLESS_ROUNDS

import pytest

from llmevalrec_core.dialogue.conversation import converse, with_persuasiveness
from llmevalrec_core.dialogue.dialogues import Turn
from llmevalrec_core.dialogue.openings import read_items, read_openings, sample
from llmevalrec_core.dialogue.seeker import Seeker, SkipReason
from llmevalrec_core.errors import InputError
from tests.support.dialogues import ITEMS, Scripted, dialogue, write_lines, write_openings

TARGET = "Moon Harbour (1999)"
OPENING = dialogue("Any film?", targets=[TARGET])


class Offers:
    """A system that finds the target at some turn, and keeps all that it is sent."""

    def __init__(self, at_turn):
        self.at_turn, self.heard = at_turn, []

    def reply(self, conversations):
        self.heard += [turn.content for turns in conversations for turn in turns if turn.role == "user"]
        lists = ([TARGET] if len(turns) // 2 + 1 == self.at_turn else ["Other"] for turns in conversations)
        return [Turn(role="assistant", content="Here.", recommendations=items) for items in lists]


def seeker(model):
    return Seeker(model, "speaker", "prompt", "reminder", {name: f"plot: {plot}" for name, plot in ITEMS.items()})


@pytest.mark.parametrize(("found_at", "turns"), [(1, 3), (3, 3), (4, 4), (None, 5)])
def test_a_dialogue_has_three_to_five_turns(found_at, turns):
    model = Scripted()

    (made,), lapses = converse([OPENING], Offers(found_at), seeker(model))

    assert [turn.role for turn in made.messages] == ["user", "assistant"] * turns
    assert (len(model.questions), lapses) == (turns - 1, {})
    assert all(TARGET in question.prompt and ITEMS[TARGET] in question.prompt for question in model.questions)
    assert ("<status>offered" in model.questions[-1].prompt) is (found_at == 1)


def test_a_draft_that_names_the_target_is_never_sent():
    system = Offers(None)
    model = Scripted(lambda question: {"message": "In space" if "<draft>" in question.prompt else "moon-harbour!"})

    (made,), _ = converse([OPENING], system, seeker(model))

    assert set(system.heard) == {"Any film?", "In space"}
    assert len(made.replies) == 5


@pytest.mark.parametrize(("message", "lapse"), [("Moon Harbour", SkipReason.NAMED), (" ", SkipReason.NO_REPLY)])
def test_a_seeker_that_fails_loses_its_own_dialogue_and_is_counted(message, lapse):
    system, other = Offers(None), dialogue("Hi", id="other", targets=["Iron Saddle (1971)"])
    model = Scripted(lambda question: {"message": message if TARGET in question.prompt else "A western"})

    made, lapses = converse([OPENING, other], system, seeker(model))

    assert ([own.id for own in made], lapses) == (["other"], {lapse: 1})
    assert message not in system.heard


def test_persuasiveness_is_blind_to_the_target_and_a_failure_is_no_score():
    model = Scripted(lambda question: {"why": "", "score": 2 if "because" in question.prompt else 7})
    talks = [dialogue("Hi", text, targets=[TARGET]) for text in ("This, because", "This")]

    assert [own.persuasiveness for own in with_persuasiveness(talks, model, "judge", "prompt")] == [2, None]
    assert TARGET not in model.questions[0].prompt


def test_openings_that_cannot_be_used_are_counted(tmp_path):
    write_openings(tmp_path, 0)
    contexts = [["", "Hello", "A film?"], ["Like moon harbour?"], ["Hi", "Moon Harbour?", "No"], ["Hi", "Yes?"]]
    seeds = [{"dialog_id": n, "context": context, "rec": [TARGET]} for n, context in enumerate(contexts)]
    path = write_lines(tmp_path / "seeds.jsonl", [*seeds, {"dialog_id": 9, "context": ["Hi"], "rec": ["Unknown"]}])
    items = read_items(str(tmp_path / "items.json"))

    (opening,), skipped = read_openings(path, items)

    assert ([turn.role for turn in opening.messages], opening.earlier) == (["assistant", "user"], 1)
    assert [*skipped.values()] == [2, 1, 1]
    assert items.row(0) == (TARGET, f"plot: {ITEMS[TARGET]}")
    with pytest.raises(InputError, match=r"no opening can be used\. 5: a target is not among the items"):
        read_openings(path, items.tail(1))


def test_a_larger_sample_holds_the_smaller():
    openings = [dialogue(id=str(n)) for n in range(50)]

    assert sample(openings, 5, 0) == sample(openings[::-1], 20, 0)[:5] != sample(openings, 5, 1)


@pytest.mark.parametrize(("name", "named"), [("redial", 81), ("opendialkg", 186)])
def test_no_real_opening_that_is_kept_spells_out_its_target(real_data, name, named):
    items = read_items(str(real_data / name / "items.json"))

    openings, skipped = read_openings(str(real_data / name / "seeds.jsonl"), items)

    assert skipped["a target is already named"] == named
    assert not any(target in turn.content for own in openings for target in own.targets for turn in own.messages)

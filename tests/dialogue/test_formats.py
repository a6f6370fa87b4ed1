import json

import pytest

from llmevalrec_core.dialogue.formats import read_dialogues, with_ratings
from llmevalrec_core.errors import InputError
from tests.support.dialogues import dialogue, write_lines

HELLO = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


def test_a_chat_log_keeps_what_the_person_saw(tmp_path):
    messages = [
        {"role": "system", "content": "You are Zephyr."},
        {"role": "User", "content": [{"type": "text", "text": "A film?"}]},
        {"role": "assistant", "tool_calls": [{}]},
        {"role": "tool", "content": "[7, 8]"},
        {"role": "assistant", "content": None, "recommendations": [7, 8]},
    ]
    entry = {"id": 12, "messages": messages, "target": 8, "ratings": {"overall": 3, "novelty": None}}

    (read,) = read_dialogues(write_lines(tmp_path / "d.jsonl", [entry]))

    assert [(turn.role, turn.content, turn.recommendations) for turn in read.messages] == [
        ("user", "A film?", None),
        ("assistant", "", ["7", "8"]),
    ]
    assert (read.id, read.user, read.targets, read.ratings) == ("12", "12", ["8"], {"overall": 3})


def test_an_id_that_pandas_wrote_as_a_float_is_the_whole_number(tmp_path):
    (read,) = read_dialogues(write_lines(tmp_path / "d.jsonl", [{"id": 12.0, "user": 7.0, "messages": HELLO}]))

    assert (read.id, read.user) == ("12", "7")


def test_tool_blocks_in_anthropics_layout_are_no_empty_turns(tmp_path):
    call = {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "tool_use", "id": "t"}]}
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "[7, 8]"}]}

    (read,) = read_dialogues(write_lines(tmp_path / "d.jsonl", [{"messages": [HELLO[0], call, result, HELLO[1]]}]))

    assert [turn.content for turn in read.messages] == ["Hi", "Hello"]


@pytest.mark.parametrize(
    "entry",
    [
        {"system": "You recommend films. Be brief.", "messages": HELLO},
        {"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]},
        {"contents": [{"role": "user", "parts": [{"text": "Hi"}]}, {"role": "model", "parts": [{"text": "Hello"}]}]},
        {"messages": [HELLO[0], {"role": "assistant", "content": None, "refusal": "Hello"}]},
        {"messages": [HELLO[0], {"role": "assistant", "content": "<think>Greet.</think> Hello"}]},
        {"messages": [HELLO[0], {"role": "assistant", "content": None, "tool_calls": [{}]}, HELLO[1]]},
    ],
)
def test_a_dialogue_as_an_sdk_logs_it(tmp_path, entry):
    (read,) = read_dialogues(write_lines(tmp_path / "d.jsonl", [entry]))

    assert read.system == "system"
    assert [{"role": turn.role, "content": turn.content} for turn in read.messages] == HELLO


def test_what_converse_writes_is_read_back_unchanged(tmp_path):
    written = dialogue("a", "b", "c\u2028d", "e", earlier=2, targets=["x"], persuasiveness=0)
    (tmp_path / "d.jsonl").write_text(written.model_dump_json(exclude_defaults=True), encoding="utf-8-sig")

    assert read_dialogues(str(tmp_path / "d.jsonl")) == [written]


def test_crsarena_gives_the_system_the_user_and_ratings(tmp_path):
    turns = [{"role": "USER", "utterance": "Hi"}, {"role": "ASST", "utterance": "Hello"}]
    ratings = {"dialogue_overall": 3, "task_completion": 1, "efficiency": 0}
    entries = [{"conv_id": "one_films_ab-12", "dialogue": turns, "dial_level_aggregated": ratings}]
    (tmp_path / "d.json").write_text(json.dumps(entries, indent=1))

    (read,) = read_dialogues(str(tmp_path / "d.json"))

    assert (read.system, read.user, read.ratings) == ("one_films", "ab-12", {"overall": 3, "effectiveness": 1})


def test_every_real_dialogue_can_be_judged(real_data):
    read = read_dialogues(str(real_data / "crsarena/dialogues.json"))

    assert (len(read), len({own.system for own in read})) == (238, 9)
    assert not any(own.obstacle(100_000) for own in read)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"messages": [', "not JSON"),
        ("7", "should be a JSON object"),
        ('{"turns": []}', "messages: Field required"),
        ('{"messages": [{"role": "user", "text": "Hi"}]}', "messages.0.content: Field required"),
        ('{"messages": [{"role": "narrator", "content": ""}]}', "'narrator' is neither user nor assistant"),
        ('{"messages": [{"role": "user", "content": "\\ud83d"}]}', "content"),
        ('{"messages": [], "ratings": {"overal": 1}}', "'overal' is not one of"),
        ('{"messages": [], "ratings": {"overall": NaN}}', "finite"),
        ('{"messages": [], "persuasiveness": 3}', "persuasiveness"),
        ('{"messages": [], "id": "a"}', "already has a dialogue with the id 'a'"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    (tmp_path / "d.jsonl").write_text(f"{json.dumps({'id': 'a', 'messages': HELLO})}\n\n{line}\n")

    with pytest.raises(InputError, match=f"d.jsonl, row 3: .*{cause}"):
        read_dialogues(str(tmp_path / "d.jsonl"))


def rated(tmp_path, text):
    (tmp_path / "r.csv").write_text(text)
    talks = [dialogue(id="1", ratings={"novelty": 1}), dialogue(id="2"), dialogue(id="2", system="theirs")]
    return [own.ratings for own in with_ratings(talks, str(tmp_path / "r.csv"))]


def test_ratings_of_several_people_are_averaged(tmp_path):
    text = "ID;System;Overall;Semantic relevance\n1;ours;2;\n1;ours;3,5;\n2;theirs;;4\n"

    assert rated(tmp_path, text) == [{"novelty": 1, "overall": 2.75}, {}, {"semantic_relevance": 4}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,overall\n9,1\n", "row 2: no dialogue has the id '9'"),
        ("id,overall\n2,1\n", "row 2: several systems"),
        ("id,overall\n1,good\n", "row 2: overall is 'good', not a number"),
        ("id,overall\n", "no rating"),
        ("id,system,stars\n1,ours,1\n", "one called `overall`"),
    ],
)
def test_bad_ratings_are_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        rated(tmp_path, text)

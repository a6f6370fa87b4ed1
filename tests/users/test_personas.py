from pathlib import Path

import polars as pl
import pytest

from llmevalrec_core.errors import InputError, ModelError
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.settings.readers import DEFAULT_EMBEDDER
from llmevalrec_core.store import open_store
from llmevalrec_core.users.profiles import ENGAGEMENT
from llmevalrec_core.users.synthetic import imagine_personas, read_personas, readers_from_personas

pytestmark = pytest.mark.usefixtures("site")


def personas_in(text, name="personas.csv"):
    Path(name).write_text(text)
    return read_personas(name, Layout())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "name,interests\nfan,football; tennis\n"),
        ("a.csv", 'Interests;Engagement\n"football;tennis;";Neutral\n'),
        ("a.csv", "interests\r\nfootball; tennis\r\n"),
        ("a.csv", "Our readers\n\ninterests,age\nfootball; tennis,40\n"),
        ("a.csv", "```csv\ninterests\nfootball; tennis\n```\n"),
        ("a.csv", "```\nname,interests\nfan,football; tennis\n```"),
        ("a.txt", "football; tennis\n\n"),
        ("a.txt", "```text\nfootball; tennis\n```\n"),
        ("a.txt", "interests\tengagement\nfootball; tennis\tneutral\n"),
        ("a.jsonl", '{"interests": ["football", "tennis"]}'),
    ],
)
def test_a_file_of_personas(name, text):
    assert personas_in(text, name).rows() == [(["football", "tennis"], "neutral")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,interests\nfan,football\nnobody, ;\n", "row 3: interests is empty"),
        ("interests,engagement\nfootball,keen\n", "row 2: engagement is 'keen'"),
        ("name,engagement\nfan,active\n", "no column 'interests'"),
        ("interests\n", "no personas"),
    ],
)
def test_a_bad_file_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        personas_in(text)


def test_under_a_lone_header_a_comma_is_text():
    assert personas_in('interests\nstocks, bonds\n"tea, coffee"\n')["interests"].to_list() == [
        ["stocks, bonds"],
        ["tea, coffee"],
    ]


def test_an_empty_list_is_named():
    with pytest.raises(InputError, match="the file is empty"):
        personas_in("", "personas.txt")


def test_readers_have_read_what_their_persona_likes(sample):
    personas = personas_in("interests,engagement\nfootball match,active\nstock market,inactive\n")
    articles, users = sample.site.articles, pl.Series(["a", "b", "c", "d"])

    readers = readers_from_personas(users, personas, articles, DEFAULT_EMBEDDER, open_store("store"), 0)

    read = readers.explode("history").join(articles, left_on="history", right_on="article_id")
    favourites = dict(read.group_by("user_id").agg(pl.col("category").mode().first()).rows())
    assert favourites["a"] == favourites["c"] == "sport" != favourites["b"]
    assert readers.select(ENGAGEMENT).to_series().to_list() == ["active", "inactive"] * 2
    assert readers["history"][0].to_list() != readers["history"][2].to_list()


class Replying:
    def __init__(self, reply):
        self.reply = reply

    def ask(self, questions):
        self.prompts = [question.prompt for question in questions]
        try:
            return [question.parse(self.reply) for question in questions]
        except ValueError:
            return [None] * len(questions)


def test_claude_sees_a_different_sample_each_time(sample):
    model = Replying({"personas": [{"interests": ["football"], "engagement": "active"}]})

    assert imagine_personas(sample.site.articles, model, "any", "").rows() == [(["football"], "active")] * 5
    assert len(set(model.prompts)) == 5


@pytest.mark.parametrize("interests", [[], "football", [""], [3]])
def test_bad_replies_make_no_default_readers(interests, sample):
    with pytest.raises(ModelError):
        imagine_personas(
            sample.site.articles, Replying({"personas": [{"interests": interests, "engagement": "active"}]}), "any", ""
        )

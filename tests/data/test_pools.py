import json
from pathlib import Path

import numpy as np
import pytest

from llmevalrec_core.data.logs import read_log
from llmevalrec_core.data.predictions import read_predictions
from llmevalrec_core.errors import InputError
from llmevalrec_core.settings.inputs import InputSettings, Layout
from llmevalrec_core.simulation.dataset import read_dataset

SLATE = ["candidates", "clicked", "positions", "pool", "propensities"]
SCORES = "impression_id,article_id,score\n1,c,3\n1,b,2\n1,a,1\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("news").write_text("article_id,title\n" + "".join(f"{name},Story {name}\n" for name in "abcd"))


def saved(name, content):
    Path(name).write_text(content)
    return name


def items(columns, *rows):
    lines = [f"impression_id,user_id,time,article_id,{columns}", *(f"1,u,2024-04-13 21:30,{row}" for row in rows)]
    return "\n".join(lines)


def impression(**lists):
    row = {"impression_id": 1, "user_id": "u", "time": "2024-04-13 21:30", "candidates": ["a", "c"], "clicks": ["c"]}
    return json.dumps(row | lists) + "\n"


def read(content):
    return read_log(saved("log", content), Layout())


def dataset(clicks, *predictions, impressions=None):
    logs = {"clicks": saved("clicks", clicks), "impressions": impressions and saved("impressions", impressions)}
    files = [saved(f"file-{number}", content) for number, content in enumerate(predictions)]
    return read_dataset(InputSettings(news="news", days=1, slate_size=2, users=2, **logs), 0, predictions=files)


@pytest.mark.parametrize(
    "content",
    [
        impression(pool=["a", "b", "c"], positions=[1, 2], propensities=[1, 0.25]),
        items("clicked,position,propensity", "a,0,1,1", "b,,,", "c,1,2,0.25"),
        items("clicked,position,propensity,shown", "a,0,0,1,true", "b,0,2,0,false", "c,1,1,0.25,true"),
    ],
)
def test_an_unshown_article_is_in_the_pool_and_is_no_non_click(content):
    assert read(content).select(SLATE).rows() == [(["a", "c"], [False, True], [1, 2], ["a", "b", "c"], [1, 0.25])]


@pytest.mark.parametrize("content", [items("clicked", "a,0", "b,", "c,1"), items("position", "a,1", "b,", "c,2")])
def test_a_label_or_a_position_is_enough_to_say_what_was_shown(content):
    assert read(content).select("candidates", "pool").rows() == [(["a", "c"], ["a", "b", "c"])]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (items("clicked", "a,", "b,", "c,1"), "row 2: clicked is empty. .* never shown is no non-click"),
        (items("clicked,position", "a,,1", "c,1,2"), "row 2: clicked is empty"),
        (items("clicked,position", "a,0,1", "b,0,"), "row 3: .* no position .* never shown is no non-click"),
        (items("clicked,shown", "a,0,1", "b,1,0"), "row 3: article b was clicked, but `shown` is false"),
        (items("clicked,propensity", "a,0,0", "b,1,1"), "row 2: .* a chance above 0"),
        (items("clicked,propensity", "a,0,", "b,1,1"), "row 2: .* a chance above 0"),
        (impression(pool=["a", "b"]), "row 1: the pool lacks article c"),
        (impression(pool=["a", "c", "a"]), "row 1: .* twice"),
        (impression(propensities=[0.5]), "row 1: .* propensities"),
        (impression(positions=[1.5, 2]), "row 1: .* a whole number"),
    ],
)
def test_doubt_about_what_was_shown_is_refused(content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize(("first", "expected"), [(1, [[1, 2], [4, 6]]), (0, [[1, 2], [5, 7]])])
def test_only_a_whole_log_is_shifted_from_zero(first, expected):
    log = read(impression(positions=[first, first + 1]) + impression(impression_id=2, positions=[4, 6]))

    assert log["positions"].to_list() == expected


@pytest.mark.parametrize(("content", "expected"), [(SCORES, [1, 2, 3]), ("1 [3,2,1]", [-3, -2, -1])])
def test_a_file_that_covers_the_pool_scores_the_candidates_too(content, expected):
    log, file = read(impression(pool=["a", "b", "c"])), read_predictions(saved("file", content), Layout())

    assert file.scores(log, whole=True, of="pool").tolist() == expected
    assert file.scores(log, whole=True).tolist() == expected[::2]


def test_a_file_that_ranks_only_the_candidates_says_nothing_of_the_rest():
    log, file = read(impression(pool=["c", "b", "a"])), read_predictions(saved("file", "1 [2,1]"), Layout())

    np.testing.assert_array_equal(file.lookup(log, "pool"), [-1, np.nan, -2])
    with pytest.raises(InputError, match="no score for article b"):
        file.scores(log, whole=True, of="pool")


def test_prediction_files_give_the_pools_and_the_real_log_is_then_the_traffic():
    read = dataset(impression() + impression(impression_id=2), SCORES, SCORES.replace("1,b", "1,d"))

    assert read.real["pool"].to_list() == read.slates["pool"].to_list() == [["a", "b", "c", "d"], None]
    assert read.articles["title"].to_list() == ["Story a", "Story b", "Story c", "Story d"]
    assert ["1 of the 2 impressions" in note for note in read.notes] == [True]


def test_files_that_score_only_what_was_shown_give_no_pools():
    assert dataset(impression(), SCORES.replace("1,b,2\n", "")).real["pool"].to_list() == [None]


def test_an_id_that_both_logs_use_means_the_simulated_impression():
    read = dataset(impression(), SCORES, impressions=impression(user_id="other"))

    assert (read.real["pool"].to_list(), read.slates["pool"].to_list()) == ([None], [["a", "b", "c"]])


@pytest.mark.parametrize("padded", [{"candidates": ["a", "c", "0"]}, {"history": [0, 0, "b"]}])
def test_padding_is_no_article(padded):
    with pytest.raises(InputError, match=r"impression 1: .* looks like padding"):
        dataset(impression(**padded))


def test_prediction_rows_that_are_of_no_use_are_counted():
    read = dataset(impression(pool=["a", "c", "d"]), SCORES + "9,a,1\n9,b,1\n")

    assert read.notes == [
        "2 of the 5 rows of file-0 are for impressions that no log holds, and are left out.",
        "1 of the 5 rows of file-0 score articles outside their impression's pool, and are left out.",
    ]

import gzip

import numpy as np
import polars as pl
import pytest

from llmevalrec_core.errors import InputError
from llmevalrec_core.rankers.neural.vocabulary import learn_word_vectors, numbered, read_word_vectors
from tests.support.planted import WORDS, planted

GLOVE = 'the 0.5 -1 2e-1\n" 0 1 0\ncafé 1 2 3\n'


@pytest.fixture
def read(tmp_path):
    def read(data, name="vectors.txt"):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        found = read_word_vectors(str(tmp_path / name))
        return dict(zip(found.words, found.vectors.astype(float).round(3).tolist(), strict=True))

    return read


@pytest.mark.parametrize(
    "text",
    [
        GLOVE,
        "3 3\n" + GLOVE.replace("\n", " \n"),
        "\ufeff" + GLOVE.replace("\n", "\r\n\r\n"),
        GLOVE.replace(" ", "\t"),
        GLOVE.replace("é", "e\u0301"),
        GLOVE.title() + "the 9 9 9",
    ],
    ids=["GloVe", "word2vec", "Windows", "tabs", "decomposed", "cased"],
)
def test_the_forms_of_a_file_read_alike(text, read):
    assert read(text) == {"the": [0.5, -1, 0.2], '"': [0, 1, 0], "café": [1, 2, 3]}


def test_a_file_may_be_gzipped_and_a_word_may_hold_spaces(read):
    assert read(gzip.compress(f". . . 4 5 6\n{GLOVE}".encode()), "vectors.txt.gz")[". . ."] == [4, 5, 6]


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        ("", "holds no word vectors"),
        ("the,1,2,3\n", "holds no word vectors"),
        (GLOVE + "cut 1 2", "row 4: expected a word and 3 numbers"),
        ("short 1 2\n" + GLOVE, "row 1: expected a word and 3 numbers"),
        (GLOVE.replace("0.5", "0,5"), "row 1: expected"),
        (GLOVE.replace("3", "nan"), "row 3: expected"),
        (b"3 3\nthe \x80\xff\x00", "not UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_its_row(data, complaint, read):
    with pytest.raises(InputError, match=complaint):
        read(data)


def test_the_archive_that_glove_comes_in_is_to_be_unpacked(read):
    with pytest.raises(InputError, match="Unpack it"):
        read(b"PK\x03\x04\xff", "glove.6B.zip")


def test_texts_are_cut_into_known_words_in_any_script():
    texts, vocabulary = pl.Series(["Blåbær, again: BLÅBÆR!", "", "東京 news"]), pl.Series(["news", "blåbær", "京"])

    lengths, places = numbered(texts, vocabulary)

    assert lengths.nest(places).to_list() == [[1, 1], [], [2, 0]]


def test_learnt_words_are_closest_to_those_of_their_own_subject():
    learnt = learn_word_vectors(planted("more of the same"))
    subjects = np.array([word[:4] for word in learnt.words[1:]])
    likeness = np.corrcoef(learnt.vectors[1:]) - 2 * np.eye(len(subjects))

    assert learnt.words[0] == "the"
    assert set(learnt.words[1:]) == set(np.ravel(WORDS))
    assert (subjects[likeness.argmax(axis=1)] == subjects).all()

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.rankers import neural
from tests.support.planted import WORDS, halves, planted


@pytest.fixture(scope="module")
def logs():
    return tuple(halves(planted("more of the same")))


def scores_of(ranker, earlier, later):
    ranker.fit(earlier)
    return ranker.score(later)


@pytest.mark.parametrize("name", ["nrms", "seq2seq"])
def test_weights_are_kept_as_parquet_and_give_the_same_scores(name, untrained, trainings, logs, tmp_path):
    first, second = (scores_of(untrained(name), *logs) for _ in range(2))

    assert len(trainings) == 1
    assert np.array_equal(first, second)
    assert sorted(path.name for path in tmp_path.rglob("*.*")) == ["manifest.json", "value.parquet"]


def test_whatever_training_sees_trains_it_again_and_later_articles_do_not(untrained, trainings, logs):
    log, articles = logs[0].log, logs[0].catalogue.articles

    def trains(log=log, articles=articles, seed=0):
        before = len(trainings)
        untrained("nrms", seed).fit(Slates(log, Catalogue(articles)))
        return len(trainings) > before

    assert trains()
    assert not trains(articles=articles.head(articles.height // 2))
    assert trains(seed=1)
    assert trains(log=log.with_columns(pl.col("clicked").list.reverse()))
    assert trains(log=log.with_columns(pl.col("history").list.head(2)))
    assert trains(articles=articles.with_columns(pl.col("title").reverse()))


def test_an_edited_file_of_word_vectors_trains_it_again(untrained, trainings, logs, tmp_path):
    path = tmp_path / "vectors.txt"
    for number in (1, 1, 2):
        path.write_text("\n".join(f"{word} {place} {number}" for place, word in enumerate(np.ravel(WORDS))))
        untrained("nrms", word_vectors=str(path)).fit(logs[0])

    assert len(trainings) == 2


def test_the_seed_alone_decides_the_weights_when_models_train_side_by_side(torch, trainings, logs, tmp_path):
    rankers = [neural.trained_ranker("seq2seq", str(tmp_path / str(number)), 0, None) for number in range(3)]
    state = torch.get_rng_state()

    with ThreadPoolExecutor() as pool:
        first, *others = pool.map(lambda ranker: scores_of(ranker, *logs), rankers)

    assert len(trainings) == 3
    assert all(np.allclose(first, other, atol=1e-5) for other in others)
    assert torch.equal(state, torch.get_rng_state())

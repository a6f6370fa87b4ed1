import numpy as np
import polars as pl
import pytest

from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.errors import RankerError
from llmevalrec_core.rankers.contract import check_contract
from llmevalrec_core.rankers.neural import NAMES
from tests.support.planted import ARTICLES, SUBJECTS, WORDS, halves, hit_rate, planted


@pytest.fixture(scope="module")
def logs():
    return tuple(halves(planted("one subject for all")))


def rewritten(slates, **columns):
    return Slates(slates.log, Catalogue(slates.catalogue.articles.with_columns(**columns)))


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_trained_model_keeps_the_contract(name, torch, logs, tmp_path):
    check_contract(name, logs[0], str(tmp_path))


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_model_learns_a_taste_that_goes_against_the_readers_history(name, untrained, logs):
    (earlier, later), ranker = logs, untrained(name)

    ranker.fit(earlier)

    assert hit_rate(ranker, later) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("naml")])
def test_a_model_learns_what_each_kind_of_reader_turns_to(name, untrained):
    """Untrained, a model never picks that subject. NAML's reader is a mean of the clicks, and cannot leave them."""
    (earlier, later), ranker = halves(planted("the next subject")), untrained(name)

    ranker.fit(earlier)

    assert hit_rate(ranker, later) > 0.5


@pytest.mark.parametrize("name", NAMES)
def test_a_model_starts_from_likeness_to_the_history(name, untrained, trainings):
    (earlier, later), ranker = halves(planted("more of the same")), untrained(name)

    ranker.fit(earlier)

    assert hit_rate(ranker, later) > 0.9


@pytest.mark.parametrize("name", ["nrms", "naml"])
def test_words_come_from_a_file_that_has_some_which_training_never_met(name, untrained, trainings, tmp_path):
    rng, (earlier, later) = np.random.default_rng(0), halves(planted("more of the same"))
    lines = [
        " ".join([word + ending, *map(str, centre + rng.normal(size=100))])
        for own, centre in zip(WORDS, rng.normal(size=(SUBJECTS, 100)), strict=True)
        for word in own
        for ending in ("", "s")
    ]
    (tmp_path / "vectors.txt").write_text("\n".join(lines))
    plural = rewritten(later, title=pl.col("title").str.replace_all(r"(\w+)", "${1}s"))
    given, learnt = untrained(name, word_vectors=str(tmp_path / "vectors.txt")), untrained(name)

    given.fit(earlier)
    learnt.fit(earlier)

    assert hit_rate(given, plural) > 0.9
    assert np.ptp(learnt.score(plural)) == 0


def test_word_vectors_of_another_language_are_refused(untrained, logs, tmp_path):
    (tmp_path / "vectors.txt").write_text("og 1 0\nikke 0 1\n")

    with pytest.raises(RankerError, match=r"knows 0 of the titles' \d+ words"):
        untrained("nrms", word_vectors=str(tmp_path / "vectors.txt")).fit(logs[0])


@pytest.mark.parametrize("view", ["abstract", "category", "subcategory"])
def test_naml_reads_each_view_of_an_article(view, untrained, trainings):
    text = pl.col("title") if view == "abstract" else (pl.int_range(ARTICLES) % SUBJECTS).cast(pl.String)
    earlier, later = halves(rewritten(planted("more of the same"), **{view: text, "title": pl.lit("")}))
    ranker = untrained("naml" if view == "abstract" else "naml-plm")

    ranker.fit(rewritten(earlier, vector=pl.col("vector") * 0))

    assert hit_rate(ranker, rewritten(later, vector=pl.col("vector") * 0)) > 0.9


@pytest.mark.parametrize(("name", "minds"), [("seq2seq", True), ("caum-plm", True), ("nrms-plm", False)])
def test_which_models_mind_the_order_of_clicks(name, minds, untrained, trainings, logs):
    (earlier, later), ranker = logs, untrained(name)
    turned = Slates(later.log.with_columns(pl.col("history").list.reverse()), later.catalogue)

    ranker.fit(earlier)

    assert (np.abs(ranker.score(later) - ranker.score(turned)).max() > 1e-4) == minds


@pytest.mark.parametrize("name", ["caum", "seq2seq"])
def test_a_log_with_no_histories_can_be_trained_on(name, untrained, trainings, logs):
    (earlier, later), ranker = logs, untrained(name)

    ranker.fit(Slates(earlier.log.with_columns(pl.col("history").list.head(0)), earlier.catalogue))

    assert np.ptp(ranker.score(later)) > 0


def test_slates_that_teach_nothing_are_left_out(untrained, trainings, logs):
    log, catalogue = logs[0].log, logs[0].catalogue
    dull = pl.concat(log.head(5).with_columns(clicked=[flag] * SUBJECTS) for flag in (True, False))

    untrained("nrms-plm").fit(Slates(pl.concat([dull, log.tail(20)]), catalogue))

    assert trainings == [20]
    with pytest.raises(RankerError, match="nothing to learn from"):
        untrained("nrms-plm").fit(Slates(dull, catalogue))


def test_articles_without_text_and_scoring_before_training_are_named(untrained, logs):
    with pytest.raises(RankerError, match="need titles"):
        untrained("nrms").fit(rewritten(logs[0], title=pl.lit("")))
    with pytest.raises(RankerError, match="has to be fitted"):
        untrained("nrms").score(logs[1])

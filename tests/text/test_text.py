import numpy as np
import polars as pl

from llmevalrec_core.settings.readers import DEFAULT_EMBEDDER
from llmevalrec_core.store import open_store
from llmevalrec_core.text import embeddings
from llmevalrec_core.text.words import names, word_vectors


def test_a_text_is_embedded_once_and_the_same_in_any_company(tmp_path, monkeypatch):
    store, asked, encode = open_store(str(tmp_path)), [], embeddings._encode
    monkeypatch.setattr(embeddings, "_encode", lambda texts, *rest: asked.extend(texts) or encode(texts, *rest))

    first = embeddings.embed(pl.Series(["Ferry late", "Ferry late", ""]), DEFAULT_EMBEDDER, store)
    second = embeddings.embed(pl.Series(["The boat is delayed", "Ferry late"]), DEFAULT_EMBEDDER, store)

    assert sorted(asked) == ["", "Ferry late", "The boat is delayed"]
    assert np.array_equal(first[0], second[1])
    assert not first[2].any()
    assert second[0] @ second[1] > 0.4


def test_a_vector_does_not_depend_on_its_batch(tmp_path, monkeypatch, load_embedder):
    monkeypatch.setattr(embeddings, "_load", load_embedder)
    titles = pl.Series(["Ferry late", "Council votes on the harbour bridge after a long night", "Rovers win"])

    together = embeddings.embed(titles, DEFAULT_EMBEDDER, open_store(str(tmp_path / "together")))
    alone = embeddings.embed(titles[:1], DEFAULT_EMBEDDER, open_store(str(tmp_path / "alone")))

    assert np.array_equal(together[0], alone[0])


def test_shared_words_are_found_in_any_script():
    pairs = [
        ("Færgerne holder stille", "Ny plan for færgerne"),
        ("Паромы отменены", "Паромы снова ходят"),
        ("渡轮停航", "渡轮恢复"),
    ]

    vectors = word_vectors(pl.Series([title for pair in pairs for title in pair]))

    assert np.array_equal((vectors @ vectors.T).toarray() > 0, np.kron(np.eye(3), np.ones((2, 2))))


def test_names_are_told_from_capitals_that_open_a_sentence():
    titles = pl.DataFrame(
        {"title": ["Storm: Roads close near Redmere", "Larkmoor Rovers lose again", "All In Title Case"]}
    )

    assert titles.select(names(pl.col("title"))).to_series().to_list() == [["Redmere"], ["Larkmoor Rovers"], []]

"""The words that a network knows, with vectors from a file in GloVe's text format, or learnt."""

import hashlib
import io
import re
import threading
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats, Groups, Ints, flat
from llmevalrec_core.data.files import File, fingerprint, read_files
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.errors import InputError, RankerError

WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w&&[^\p{Han}\p{Hiragana}\p{Katakana}]]+"
WORD_WIDTH = 64
MAX_WORDS, MAX_READERS = 50_000, 20_000
READER_WEIGHT = 2
"""What readers read together says more about a word than the one title around it."""


@dataclass(frozen=True, eq=False)
class WordVectors:
    words: pl.Series
    """In lower case, each once, the commonest first."""
    vectors: Floats
    fingerprint: str


def words_of(texts: pl.Series) -> pl.Series:
    return texts.str.to_lowercase().str.extract_all(WORD)


def numbered(texts: pl.Series, vocabulary: pl.Series) -> tuple[Groups, Ints]:
    """The known words of each text, as their places in the vocabulary."""
    lists = words_of(texts)
    places = flat(lists).cast(pl.Enum(vocabulary), strict=False).to_physical()
    known = Groups.of(lists).sum(places.is_not_null().to_numpy()).astype(np.int64)
    return Groups(known), places.drop_nulls().to_numpy().astype(np.int64)


def learn_word_vectors(slates: Slates) -> WordVectors:
    """Latent semantic analysis of the articles that the slates show or remember, and of the readers' histories.

    A few thousand clicks are too few to learn words from a random start. The histories hold many times more.
    """
    from scipy import sparse  # slow to import
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.utils.extmath import randomized_svd

    def counts(lengths: Groups, items: Ints, kinds: int) -> sparse.csr_array:
        return sparse.csr_array((np.ones(len(items), np.float32), (lengths.owner, items)), (len(lengths), kinds))

    latest = slates.log.unique("user_id", keep="last", maintain_order=True).tail(MAX_READERS)
    lengths, read = Slates(latest, slates.catalogue).history
    used, rows = np.unique(np.concatenate([read, slates.articles]), return_inverse=True)
    articles = slates.catalogue.articles[used]
    texts = articles["title"] + " " + articles["abstract"]
    words = _commonest(texts)
    by_article = counts(*numbered(texts, words), len(words))
    by_reader = (counts(lengths, rows[: len(read)], len(used)) @ by_article).sqrt()
    weighted = TfidfTransformer().fit(by_article).transform
    documents = sparse.vstack([weighted(by_article), READER_WEIGHT * weighted(by_reader)])
    _, strengths, directions = randomized_svd(documents, WORD_WIDTH + 1, n_iter=3, random_state=0)
    # The first direction is only how common a word is.
    vectors = (directions.T * strengths)[:, 1:]
    return WordVectors(words, vectors, hashlib.sha256(vectors.tobytes()).hexdigest())


def _commonest(texts: pl.Series) -> pl.Series:
    counts = flat(words_of(texts)).rename("word").value_counts().sort("count", "word", descending=True)
    if min(counts.height, len(texts)) < 3:
        raise RankerError("It has too little text to learn words from. The training slates' articles need titles.")
    return counts["word"].head(MAX_WORDS)


MAX_LINES = 500_000
"""Such files put the commonest words first."""
BLOCK = 10_000
FIELD = r"[^ \t]+"
COUNTS = re.compile(r"\d+\s+\d+")
"""The line with which word2vec and fastText begin."""

_reading = threading.Lock()


def read_word_vectors(path: str) -> WordVectors:
    with _reading:
        return _read(path, fingerprint(path))


@lru_cache(maxsize=1)
def _read(path: str, content: str) -> WordVectors:
    file, *others = read_files(path)
    if others:
        raise InputError(f"{path} is a folder. Name one file of word vectors.")
    if path.lower().endswith(".zip"):
        raise InputError(f"{path} is an archive. Unpack it, and name one of its text files.")
    lines = _lines(file)
    width = int(lines["line"].head(BLOCK).str.count_matches(FIELD).median() or 0) - 1  # type: ignore[arg-type]
    if width < 2:
        raise InputError(
            f"{path} holds no word vectors. Each line should be a word and its numbers, with spaces between."
        )
    table = pl.concat(_parsed(block, width, path) for block in lines.iter_slices(BLOCK))
    table = table.unique("word", keep="first", maintain_order=True)
    return WordVectors(table["word"], table["vector"].to_numpy(), content)


def _lines(file: File) -> pl.DataFrame:
    text = pl.Series("line", [line.decode().strip() for line in islice(io.BytesIO(file.utf8), MAX_LINES)], pl.String)
    lines = text.to_frame().with_row_index("row", offset=1).filter(pl.col("line") != "")
    return lines.slice(1) if lines.height and COUNTS.fullmatch(lines["line"][0]) else lines


def _parsed(lines: pl.DataFrame, width: int, path: str) -> pl.DataFrame:
    # A few of GloVe's words hold spaces, so the numbers are counted from the end of the line.
    fields = lines["line"].str.extract_all(FIELD)
    numbers = fields.list.tail(width).cast(pl.List(pl.Float32), strict=False)
    wrong = numbers.list.eval(pl.element().is_finite()).list.sum() < width
    if (wrong := wrong | (fields.list.len() < width)).any():
        raise InputError(f"{path}, row {lines['row'].filter(wrong)[0]}: expected a word and {width} numbers.")
    word = fields.list.head(pl.lit(fields.list.len() - width)).list.join(" ").str.normalize().str.to_lowercase()
    return pl.DataFrame({"word": word, "vector": numbers.list.to_array(width)})

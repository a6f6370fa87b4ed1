"""Reads word vectors in GloVe's text format, which word2vec and fastText write too."""

import io
import re
import threading
from functools import lru_cache
from itertools import islice

import polars as pl

from llmevalrec_core.data.files import File, fingerprint, read_files
from llmevalrec_core.errors import InputError
from llmevalrec_core.rankers.neural.vocabulary import WordVectors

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

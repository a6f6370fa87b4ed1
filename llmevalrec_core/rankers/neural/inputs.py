"""Slates as the networks take them.

Words and categories are hashed, so there is no vocabulary to keep, and one that training never met still matches
itself in a reader's history.
"""

import hashlib
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor

from llmevalrec_core.arrays import Groups, Ints, flat
from llmevalrec_core.chance import bucket
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.rankers.neural.glove import WordVectors

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w&&[^\p{Han}\p{Hiragana}\p{Katakana}]]+"
TITLE_WORDS, ABSTRACT_WORDS = 24, 48
WORD_BUCKETS, LABEL_BUCKETS = 2**15, 2**13


class Articles(NamedTuple):
    """A row per article. Words and labels are numbered from 1, and 0 stands for none."""

    vector: Tensor
    title: Tensor
    abstract: Tensor
    category: Tensor
    subcategory: Tensor

    def at(self, rows: Tensor) -> "Articles":
        return Articles(*(column[rows] for column in self))


@dataclass(frozen=True, eq=False)
class Inputs:
    articles: Articles
    """Those that the slates show or remember, and no others."""
    histories: Ints
    """A row per slate, latest click first: rows of `articles`, and then -1."""
    candidates: Ints
    """Rows of `articles`, slate after slate."""
    slates: Groups

    @classmethod
    def of(cls, slates: Slates, glove: WordVectors | None) -> Self:
        lengths, read = slates.history
        used, rows = np.unique(np.concatenate([read, slates.articles]), return_inverse=True)
        histories = np.full((len(slates), lengths.sizes.max(initial=0)), -1)
        histories[lengths.owner, lengths.spread(lengths.sizes) - 1 - lengths.place] = rows[: len(read)]
        table = slates.catalogue.articles[used]
        columns = (
            slates.catalogue.vectors[used],
            _words(table["title"], TITLE_WORDS, glove),
            _words(table["abstract"], ABSTRACT_WORDS, glove),
            _hashed(table["category"], LABEL_BUCKETS),
            _hashed(table["subcategory"], LABEL_BUCKETS),
        )
        return cls(Articles(*map(tensor, columns)), histories, rows[len(read) :], slates.groups)

    def history_of(self, slates: Ints) -> Ints:
        """With no more padding than the longest of them needs."""
        histories = self.histories[slates]
        trimmed: Ints = histories[:, (histories >= 0).any(axis=0)]
        return trimmed

    def fingerprint(self, clicked: Ints) -> str:
        """Of all that training sees."""
        digest = hashlib.sha256()
        texts = (column.cpu().numpy() for column in self.articles)
        for array in (*texts, self.histories, self.candidates, self.slates.sizes, clicked):
            digest.update(str(array.shape).encode() + array.tobytes())
        return digest.hexdigest()


def tensor(array: np.ndarray) -> Tensor:
    return torch.tensor(array, device=DEVICE)


def _words(texts: pl.Series, limit: int, glove: WordVectors | None) -> Ints:
    lists = texts.str.to_lowercase().str.extract_all(WORD).list.head(limit)
    words, lengths = flat(lists), Groups.of(lists)
    if glove:
        numbers = words.replace_strict(glove.words, np.arange(len(glove.words)) + 1, default=0).to_numpy()
    else:
        numbers = _hashed(words, WORD_BUCKETS)
    padded = np.zeros((len(texts), lengths.sizes.max(initial=1)), np.int64)
    padded[lengths.owner, lengths.place] = numbers
    return padded


def _hashed(names: pl.Series, buckets: int) -> Ints:
    distinct = names.unique()
    numbers = (1 + bucket(distinct, buckets - 1, "embedding")) * (distinct != "").to_numpy()
    return names.replace_strict(distinct, numbers, return_dtype=pl.Int64).to_numpy()

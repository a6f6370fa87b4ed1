"""Slates as the networks take them.

Categories are hashed, so one that training never met still matches itself in a reader's history.
"""

import hashlib
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor

from llmevalrec_core.arrays import Groups, Ints
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.randomness import bucket
from llmevalrec_core.rankers.neural.vocabulary import WordVectors, numbered

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
TITLE_WORDS, ABSTRACT_WORDS = 24, 48
LABEL_BUCKETS = 2**13


class Articles(NamedTuple):
    """A row per article. Words and labels are numbered from 1, and 0 stands for none."""

    vector: Tensor
    title: Tensor
    abstract: Tensor
    category: Tensor
    subcategory: Tensor

    def at(self, rows: Tensor) -> Articles:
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
    def of(cls, slates: Slates, words: WordVectors | None) -> Self:
        lengths, read = slates.history
        used, rows = np.unique(np.concatenate([read, slates.articles]), return_inverse=True)
        histories = np.full((len(slates), lengths.sizes.max(initial=0)), -1)
        histories[lengths.owner, lengths.spread(lengths.sizes) - 1 - lengths.place] = rows[: len(read)]
        table = slates.catalogue.articles[used]
        columns = (
            slates.catalogue.vectors[used],
            _words(table["title"], TITLE_WORDS, words),
            _words(table["abstract"], ABSTRACT_WORDS, words),
            _hashed(table["category"]),
            _hashed(table["subcategory"]),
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


def _words(texts: pl.Series, limit: int, words: WordVectors | None) -> Ints:
    if words is None:
        return np.zeros((len(texts), 0), np.int64)
    lengths, places = numbered(texts, words.words)
    padded, kept = np.zeros((len(texts), limit), np.int64), lengths.place < limit
    padded[lengths.owner[kept], lengths.place[kept]] = places[kept] + 1
    return padded


def _hashed(names: pl.Series) -> Ints:
    distinct = names.unique()
    numbers = (1 + bucket(distinct, LABEL_BUCKETS - 1, "embedding")) * (distinct != "").to_numpy()
    return names.replace_strict(distinct, numbers, return_dtype=pl.Int64).to_numpy()

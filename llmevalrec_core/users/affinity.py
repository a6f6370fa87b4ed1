"""How close each candidate is to what its reader has clicked before."""

import numpy as np
from scipy import sparse

from llmevalrec_core.arrays import Floats, Ints
from llmevalrec_core.data.slates import Slates

SHARPNESS = 6


def similarities(slates: Slates) -> tuple[Floats, Floats]:
    """The cosine to the history's articles: the mean, and a soft maximum that favours the nearest ones."""
    vectors, groups = slates.catalogue.vectors, slates.groups
    histories, read = slates.history
    mean, nearest = np.zeros((2, len(slates.articles)))
    for start, size, first, length in zip(groups.starts, groups.sizes, histories.starts, histories.sizes, strict=True):
        if length:
            slate, evenly = slice(start, start + size), np.full(length, 1 / length, np.float32)
            cosines = vectors.take(slates.articles[slate], 0) @ vectors.take(read[first : first + length], 0).T
            mean[slate], nearest[slate] = cosines @ evenly, np.exp(SHARPNESS * cosines) @ evenly
    nearest = np.log(nearest, where=nearest > 0, out=nearest) / SHARPNESS
    return mean, nearest


def shared_words(slates: Slates) -> Floats:
    """The mean cosine between the words of the candidate and of the history's titles."""
    words = slates.catalogue.words
    vocabulary = _tally(slates, np.arange(words.shape[0])) @ words
    vocabulary.sort_indices()
    used = words[slates.articles].tocoo()
    overlap = used.data * _at(vocabulary, slates.groups.owner[used.row], used.col)
    cosines: Floats = np.bincount(used.row, overlap, len(slates.articles)) / _lengths(slates).clip(1)
    return cosines


def share_of(slates: Slates, label: str) -> Floats:
    """The share of the history with the candidate's category, subcategory or topic, shrunk when it is short."""
    codes = slates.catalogue.codes[label]
    own = codes[slates.articles]
    share: Floats = _at(_tally(slates, codes), slates.groups.owner, own) * (own > 0) / (_lengths(slates) + 2)
    return share


def already_read(slates: Slates) -> Floats:
    times_read = _tally(slates, np.arange(slates.catalogue.articles.height))
    return _at(times_read, slates.groups.owner, slates.articles).clip(max=1)


def _tally(slates: Slates, codes: Ints) -> sparse.csr_array:
    """How often each history holds each code."""
    histories, read = slates.history
    shape = (len(slates), codes.max() + 1)
    return sparse.csr_array((np.ones(len(read)), (histories.owner, codes[read])), shape=shape)


def _at(matrix: sparse.csr_array, rows: Ints, columns: Ints) -> Floats:
    # For no indexes at all, scipy answers with a sparse array.
    return matrix[rows, columns] if len(rows) else np.zeros(0)


def _lengths(slates: Slates) -> Ints:
    return slates.groups.spread(slates.history[0].sizes)

"""Lists of different lengths, held as one flat array: the candidates of slates, the clicks of histories."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Flags = NDArray[np.bool_]
type Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Groups:
    """Cuts a flat array into consecutive groups of the given sizes."""

    sizes: Ints

    @classmethod
    def of(cls, lists: pl.Series) -> Self:
        return cls(lists.list.len().fill_null(0).to_numpy().astype(np.int64))

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> Ints:
        starts: Ints = np.cumsum(self.sizes)
        starts -= self.sizes
        return starts

    @cached_property
    def owner(self) -> Ints:
        """The group of each item."""
        return self.spread(np.arange(len(self)))

    @cached_property
    def place(self) -> Ints:
        """Each item's place in its group, from 0."""
        return np.arange(self.sizes.sum()) - self.spread(self.starts)

    def find(self, items: Ints) -> Ints:
        """The groups of these items. For a few of them, this is quicker than `owner`."""
        return np.searchsorted(self.starts, items, side="right") - 1

    def spread(self, per_group: Array) -> Array:
        """Gives each item its group's value."""
        return np.repeat(per_group, self.sizes, axis=0)

    def reduce(self, operation: np.ufunc, values: Array, empty: float = 0) -> Array:
        result = np.full((len(self), *values.shape[1:]), empty, dtype=np.result_type(values, np.float64))
        filled = self.sizes > 0
        result[filled] = operation.reduceat(values, self.starts[filled], dtype=result.dtype)
        return result

    def sum(self, values: Array) -> Floats:
        return self.reduce(np.add, values)

    def mean(self, values: Array) -> Floats:
        return (self.sum(values).T / np.maximum(self.sizes, 1)).T

    def centre(self, values: Array) -> Floats:
        centred: Floats = values - self.spread(self.mean(values))
        return centred

    def softmax(self, logits: Floats) -> Floats:
        odds = np.exp(logits - self.spread(self.reduce(np.maximum, logits)))
        shares: Floats = odds / self.spread(self.sum(odds))
        return shares

    def alike(self) -> Iterator[tuple[int, Ints]]:
        """Each size above 0, with the groups that have it."""
        groups = np.split(np.argsort(self.sizes, kind="stable"), np.bincount(self.sizes).cumsum())
        return ((size, own) for size, own in enumerate(groups) if size and len(own))

    def by_size(self) -> Iterator[Ints]:
        """For each size, a matrix of item indexes with a row per group, so that numpy can work along rows."""
        return (self.starts[groups, None] + np.arange(size) for size, groups in self.alike())

    def best_first(self, scores: Array) -> Ints:
        """The item indexes that sort each group by falling score."""
        order = np.empty(len(scores), dtype=np.int64)
        for items in self.by_size():
            order[items] = items[:, :1] + np.argsort(-scores[items], axis=1)
        return order

    def nest(self, values: Array | pl.Series) -> pl.Series:
        """The inverse of `flat`: one list per group."""
        items = pl.Series(values)
        whole = pl.lit(items.implode())
        bounds = pl.DataFrame({"start": self.starts, "size": self.sizes})
        if bounds.is_empty():
            return pl.Series(dtype=pl.List(items.dtype))
        return bounds.select(whole.list.slice(pl.col("start"), pl.col("size"))).to_series()


def normal_scores(scores: Floats) -> Floats:
    """The normal quantile of each score's rank, so that a ranker's scale does not matter. NaN is the lowest."""
    from scipy.special import ndtri  # slow to import

    ranks = pl.Series(np.nan_to_num(scores, nan=-np.inf)).rank().to_numpy()
    normal: Floats = ndtri(ranks / (len(scores) + 1))
    return normal


def one_blas_thread() -> AbstractContextManager[object]:
    """Our matrices are small. More threads only spin, and on a busy machine they make a run several times slower."""
    from threadpoolctl import threadpool_limits  # `score` has no use for it, and must start at once.

    limit: AbstractContextManager[object] = threadpool_limits(1, "blas")
    return limit


def flat(lists: pl.Series) -> pl.Series:
    """The items of all lists, end to end."""
    return lists.explode(empty_as_null=False, keep_nulls=False)

"""Randomness that depends on what is drawn for, never on the order or the shard in which it is drawn."""

import hashlib
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from llmevalrec_core.arrays import Floats, Ints

type Keys = NDArray[np.uint64]


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=8).digest()


def keys(ids: pl.Series) -> Keys:
    """A 64-bit key per id. Polars' own hash may change between its releases."""
    return np.frombuffer(b"".join(map(_key, ids.cast(pl.String).to_list())), dtype="<u8")


def mix(*parts: Keys | Ints | str | int) -> Keys:
    """Combines keys, whole numbers and names, element by element, with the SplitMix64 finalizer."""
    state: NDArray[Any] = np.zeros(1, dtype=np.uint64)
    for part in parts:
        bits = part if isinstance(part, np.ndarray) else np.frombuffer(_key(str(part)), dtype="<u8")
        state = (state ^ bits.astype(np.uint64)) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        state = state ^ (state >> np.uint64(31))
    return state


def uniform(*parts: Keys | Ints | str | int) -> Floats:
    """One number in [0, 1) for each combination of the parts."""
    return (mix(*parts) >> np.uint64(11)) / 2.0**53


def bucket(ids: pl.Series, count: int, purpose: str) -> Ints:
    """Deals ids into `count` buckets. An id stays in its bucket whichever others are there."""
    return (mix(purpose, keys(ids)) % np.uint64(count)).astype(np.int64)


def generator(*parts: str | int) -> np.random.Generator:
    return np.random.default_rng(mix(*parts))

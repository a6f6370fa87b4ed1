"""The rankers under test."""

from typing import Protocol

from llmevalrec_core.arrays import Array
from llmevalrec_core.data.slates import Slates


class Ranker(Protocol):
    def score(self, slates: Slates) -> Array:
        """A score per candidate, slate after slate; higher is shown first. The slates carry no labels."""

"""The rankers under test. Each scores slates; `fit`, `learn` and a `version` are optional."""

from typing import Protocol, runtime_checkable

from llmevalrec_core.arrays import Array
from llmevalrec_core.data.slates import Slates


@runtime_checkable
class Ranker(Protocol):
    def score(self, slates: Slates) -> Array:
        """A score per candidate, slate after slate; higher is shown first. The slates carry no labels."""


@runtime_checkable
class Fittable(Ranker, Protocol):
    def fit(self, slates: Slates) -> None:
        """Called once, first, with labelled impressions that are earlier than all that will be scored."""


@runtime_checkable
class Learner(Ranker, Protocol):
    def learn(self, slates: Slates) -> None:
        """Called between days, with the labelled impressions that have become known since the last call."""


def version_declared_by(ranker: object) -> str | None:
    """A promise that the same slates, after the same training, get the same scores."""
    version = getattr(ranker, "version", None)
    # The text of a method or a property would stay the same while the ranker changed.
    return str(version) if isinstance(version, str | int | float) else None

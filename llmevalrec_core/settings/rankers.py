"""Which rankers are compared."""

from collections import Counter

from pydantic import Field, field_validator

from llmevalrec_core.settings.base import Settings


class RankerSpec(Settings):
    """One ranker, as the tasks see it."""

    name: str
    source: str
    """A built-in ranker's name, or where the user's own is."""


class RankerSettings(Settings):
    ranker: list[str] = Field(min_length=1)
    """Rankers to compare, the baseline first: a built-in name, or NAME=FILE."""

    @field_validator("ranker")
    @classmethod
    def _names_differ(cls, rankers: list[str]) -> list[str]:
        name, count = Counter(ranker.partition("=")[0] for ranker in rankers).most_common(1)[0]
        if count > 1:
            raise ValueError(f"two rankers are called {name!r}; name one with NAME=...")
        return rankers

    @property
    def rankers(self) -> list[RankerSpec]:
        parts = (ranker.partition("=") for ranker in self.ranker)
        return [RankerSpec(name=name, source=source or name) for name, _, source in parts]

"""Rankers that need no training. They know only what happened before the impression that they score."""

from collections.abc import Callable
from dataclasses import dataclass

from llmevalrec_core.arrays import Array
from llmevalrec_core.data.past import Past
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.users.affinity import share_of, shared_words, similarities

FORMULAS: dict[str, Callable[[Slates, Past], Array]] = {
    "popularity": lambda slates, past: past.real.clicks(slates),
    "trending": lambda slates, past: past.live.clicks(slates, hours=3),
    "click-rate": lambda slates, past: (past.live.clicks(slates, 24) + 0.5) / (past.live.showings(slates, 24) + 10),
    "recency": lambda slates, past: -past.age(slates),
    "exposure": lambda slates, past: past.exposure(slates, hours=24),
    "similarity": lambda slates, _: similarities(slates)[0],
    "words": lambda slates, _: shared_words(slates),
    "category": lambda slates, _: share_of(slates, "category"),
    "topic": lambda slates, _: share_of(slates, "topic"),
    "long-titles": lambda slates, _: slates.catalogue.articles["title"].str.len_chars().to_numpy()[slates.articles],
}
BUILT_IN = ["random", *FORMULAS]


@dataclass(frozen=True)
class FormulaRanker:
    formula: str
    past: Past

    def score(self, slates: Slates) -> Array:
        return FORMULAS[self.formula](slates, self.past)


@dataclass(frozen=True)
class RandomRanker:
    name: str
    """Two random rankers under different names differ."""
    seed: int

    def score(self, slates: Slates) -> Array:
        return slates.uniform(f"ranker {self.name}", self.seed)

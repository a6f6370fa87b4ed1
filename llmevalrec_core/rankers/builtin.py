"""The rankers that come with the product. They know only what happened before the impression that they score."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from llmevalrec_core.arrays import Array
from llmevalrec_core.data.article_stats import ArticleStats
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.rankers import Ranker, neural
from llmevalrec_core.rankers.bandit import Bandit, Belief
from llmevalrec_core.settings.rankers import RankerSpec
from llmevalrec_core.users.affinity import share_of, shared_words, similarities

type RankerFactory = Callable[[ArticleStats], Ranker]
"""One ranker, set to work in any past. What it learns in one, it knows in all."""


def _rule(slates: Slates, stats: ArticleStats) -> Array:
    """Closeness to the reader's interests, plus a bonus for freshness that halves each day."""
    scores: Array = similarities(slates)[0] + 0.2 * share_of(slates, "topic") + 0.1 * 0.5 ** (stats.age(slates) / 24)
    return scores


FORMULAS: dict[str, Callable[[Slates, ArticleStats], Array]] = {
    "popularity": lambda slates, stats: stats.real.clicks(slates),
    "trending": lambda slates, stats: stats.live.clicks(slates, hours=3),
    "click-rate": lambda slates, stats: (stats.live.clicks(slates, 24) + 0.5) / (stats.live.showings(slates, 24) + 10),
    "recency": lambda slates, stats: -stats.age(slates),
    "exposure": lambda slates, stats: stats.exposure(slates, hours=24),
    "similarity": lambda slates, _: similarities(slates)[0],
    "rule": _rule,
    "words": lambda slates, _: shared_words(slates),
    "category": lambda slates, _: share_of(slates, "category"),
    "topic": lambda slates, _: share_of(slates, "topic"),
    "long-titles": lambda slates, _: slates.catalogue.articles["title"].str.len_chars().to_numpy()[slates.articles],
}
BUILT_IN = ["random", *FORMULAS, "bandit", *neural.NAMES]


def built_in(spec: RankerSpec, store: str, seed: int) -> RankerFactory:
    if spec.source in FORMULAS:
        return partial(FormulaRanker, spec.source)
    if spec.source == "bandit":
        return partial(Bandit, spec.name, seed, Belief())
    if spec.source in neural.NAMES:
        return ignoring_stats(neural.trained_ranker(spec.source, store, seed, spec.word_vectors))
    return ignoring_stats(RandomRanker(spec.name, seed))


def ignoring_stats(ranker: Ranker) -> RankerFactory:
    """For a ranker that does not look at the past."""
    return lambda _: ranker


@dataclass(frozen=True)
class FormulaRanker:
    formula: str
    stats: ArticleStats

    def score(self, slates: Slates) -> Array:
        return FORMULAS[self.formula](slates, self.stats)


@dataclass(frozen=True)
class RandomRanker:
    name: str
    """Two random rankers under different names differ."""
    seed: int

    def score(self, slates: Slates) -> Array:
        return slates.uniform(f"ranker {self.name}", self.seed)

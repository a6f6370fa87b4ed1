"""A made-up news site of any size, whose true click probabilities are known.

A reader's liking for a candidate is their taste for its subject, plus the article's own appeal and a whim
(neither of which any text shows), minus its age.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats, Groups, Ints, flat
from llmevalrec_core.data.sample.headlines import SUBJECTS, headline
from llmevalrec_core.data.tables import DAY, NO_POSITIONS, as_log, history_columns
from llmevalrec_core.randomness import generator

START = datetime(2024, 3, 4, tzinfo=UTC)
DAYS_BEFORE = 2
"""Days of articles before the log begins. Histories come from the first, so that none is a candidate later."""
DAY_LENGTH = 86_400


@dataclass(frozen=True)
class Site:
    users: int = 300
    days: int = 6
    impressions_per_day: int = 300
    articles_per_day: int = 100
    slate_size: int = 12
    clicks_per_slate: float = 1.0
    seed: int = 0
    """Draws the readers and their impressions. The headlines stay the same, and so stay embedded."""

    def log(self) -> Sample:
        rng = generator("log", self.seed)
        count = self.days * self.impressions_per_day
        times = np.sort(rng.integers(DAY_LENGTH, size=count) + np.arange(count) % self.days * DAY_LENGTH)
        users = rng.integers(self.users, size=count)
        shown = self._recent_articles(times, rng)
        age = (times[:, None] - self._published[shown]) / DAY_LENGTH
        liking = self.liking(users[:, None], shown, age) + rng.normal(0, 0.4, shown.shape)
        slates = Groups(np.full(count, self.slate_size))
        log = pl.DataFrame(
            {
                "impression_id": pl.Series(np.arange(count) + 1).cast(pl.String),
                "user_id": self.user_ids.gather(users),
                "time": _at(times),
                "history": self._histories.gather(users),
                "candidates": slates.nest(self.articles["article_id"].gather(shown.ravel())),
            }
        ).with_columns(*history_columns(pl.col("history")), NO_POSITIONS)
        return Sample(self, log, liking.ravel()).clicked()

    def liking(self, users: Ints, articles: Ints, age: Floats) -> Floats:
        """The logit of a click, before whims, for rows of `user_ids` and `articles` at an age in days."""
        liking: Floats = self._tastes[users, self._subjects[articles]] + self._appeal[articles] - 0.6 * age
        return liking

    @cached_property
    def user_ids(self) -> pl.Series:
        return pl.Series([f"U{number + 1}" for number in range(self.users)])

    @cached_property
    def articles(self) -> pl.DataFrame:
        rng, subjects = generator("headlines"), [list(SUBJECTS)[index] for index in self._subjects]
        return pl.DataFrame(
            {
                "article_id": [f"A{number + 1}" for number in range(len(subjects))],
                "title": [headline(subject, rng) for subject in subjects],
                "category": [category for category, _ in subjects],
                "subcategory": [subcategory for _, subcategory in subjects],
                "published": _at(self._published),
            }
        ).with_columns(abstract=pl.lit(""), entities=pl.lit([], pl.List(pl.String)))

    @cached_property
    def _published(self) -> Ints:
        count = (self.days + DAYS_BEFORE) * self.articles_per_day
        return np.arange(count) * DAY_LENGTH // self.articles_per_day - DAYS_BEFORE * DAY_LENGTH

    @cached_property
    def _subjects(self) -> Ints:
        return generator("subjects").integers(len(SUBJECTS), size=len(self._published))

    @cached_property
    def _appeal(self) -> Floats:
        return generator("appeal", self.seed).normal(0, 0.5, len(self._published))

    @cached_property
    def _tastes(self) -> Floats:
        rng = generator("tastes", self.seed)
        _, category = np.unique([category for category, _ in SUBJECTS], return_inverse=True)
        by_category = rng.normal(0, 0.7, (self.users, category.max() + 1))[:, category]
        return by_category + rng.normal(0, 0.5, by_category.shape)

    @cached_property
    def _histories(self) -> pl.Series:
        rng, pool = generator("histories", self.seed), min(self.articles_per_day, 300)
        lengths = Groups(rng.lognormal(2.7, 0.8, self.users).astype(np.int64).clip(1, max(pool // 2, 1)))
        keenness = 1.5 * self._tastes[:, self._subjects[:pool]] + rng.gumbel(size=(self.users, pool))
        read = np.argsort(-keenness, axis=1)[lengths.owner, lengths.place]
        read = read[lengths.best_first(-read)]
        return lengths.nest(self.articles["article_id"].gather(read))

    def _recent_articles(self, times: Ints, rng: np.random.Generator) -> Ints:
        """Distinct articles from the 24 hours before each time, in no order."""
        shape = (len(times), self.slate_size)
        back = np.sort(rng.integers(self.articles_per_day - self.slate_size + 1, size=shape), axis=1)
        newest = np.searchsorted(self._published, times) - 1
        shown: Ints = newest[:, None] - rng.permuted(back + np.arange(self.slate_size), axis=1)
        return shown


@dataclass(frozen=True)
class Sample:
    """A site's log, with the truth behind its clicks. Arrays have an entry per candidate."""

    site: Site
    log: pl.DataFrame
    liking: Floats
    slots: int | None = None
    """For a widget: the candidates are its pool, and it shows only so many."""

    @property
    def slates(self) -> Groups:
        return Groups.of(self.log["candidates"])

    def probabilities(self, attention: Floats | float = 1.0) -> Floats:
        odds = np.exp(self.liking) * attention
        expected: Floats = odds / odds.mean() * self.site.clicks_per_slate / self.site.slate_size
        return expected.clip(max=0.95)

    def clicked(self, attention: Floats | float = 1.0) -> Sample:
        clicks = generator("clicks", self.site.seed).random(len(self.liking)) < self.probabilities(attention)
        log = as_log(self.log.with_columns(clicked=self.slates.nest(clicks)))
        return replace(self, log=log)

    def displayed_by(self, scores: Floats, position_bias: float, slots: int | None = None) -> Sample:
        """The same impressions, shown in a ranker's order to readers whose attention falls with position."""
        positions = np.empty(len(scores), np.int32)
        positions[self.slates.best_first(scores)] = self.slates.place + 1
        log = self.log.with_columns(positions=self.slates.nest(positions))
        return Sample(self.site, log, self.liking, slots).clicked(positions ** -float(position_bias))

    def lift(self, scores: Floats, baseline: Floats, position_bias: float) -> float:
        """The true lift in clicks, had these scores filled the widget's slots."""
        attention = (self.slates.place + 1.0) ** -position_bias * (self.slates.place < (self.slots or np.inf))
        own, base = (self.probabilities()[self.slates.best_first(one)] @ attention for one in (scores, baseline))
        return float(own / base - 1)

    def ranker(self, name: str, noise: float) -> Floats:
        """The scores of a ranker that sees the truth through noise of its own."""
        return self.liking + generator("ranker", name, self.site.seed).normal(0, noise, len(self.liking))

    def score_table(self, scores: Floats) -> pl.DataFrame:
        ids = self.log["impression_id"].gather(self.slates.owner)
        return pl.DataFrame({"impression_id": ids, "article_id": flat(self.log["candidates"]), "score": scores})

    def files(self, real_days: int, **rankers: Floats) -> dict[str, bytes]:
        """CSV files as a team would have them: the first days with labels, and the rest without."""
        is_real = (START + timedelta(days=real_days)).date() > DAY
        tables = {
            "news": self.site.articles.drop("abstract", "entities"),
            "clicks": as_items(self.log.filter(is_real), self.slots),
            "impressions": as_items(self.log.filter(~is_real), self.slots).drop("clicked"),
            **{name: self.score_table(scores) for name, scores in rankers.items()},
        }
        return {f"{name}.csv": table.write_csv().encode() for name, table in tables.items()}


def as_items(log: pl.DataFrame, slots: int | None = None) -> pl.DataFrame:
    """A row per candidate. Those beyond the `slots` were not shown."""
    lists = {"article_id": "candidates", "clicked": "clicked"}
    if log["positions"].count():
        lists["position"] = "positions"
    items = log.select("impression_id", "user_id", "time", pl.col("history").list.join(" "), **lists)
    items = items.explode(*lists).with_columns(pl.col("clicked").cast(pl.Int8))
    if slots is None:
        return items
    shown = pl.col("position") <= slots
    return items.with_columns(pl.when(shown).then(pl.col("position", "clicked")), shown=shown)


def _at(seconds: Ints) -> pl.Series:
    return pl.Series((seconds + int(START.timestamp())) * 10**6).cast(pl.Datetime("us", "UTC"))

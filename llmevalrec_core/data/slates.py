"""Impressions as flat arrays: what agents and rankers are asked about."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from llmevalrec_core.arrays import Floats, Groups, Ints, flat
from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.tables import IMPRESSION, as_pools, has_pools
from llmevalrec_core.data.timeline import seconds
from llmevalrec_core.randomness import Keys, keys, mix, uniform

RECENT = 50
"""How many of a history's last clicks features look at."""


@dataclass(frozen=True, eq=False)
class Slates:
    """Unless a property says otherwise, it has an entry per candidate, slate after slate."""

    log: pl.DataFrame
    catalogue: Catalogue

    def __len__(self) -> int:
        return self.log.height

    @cached_property
    def groups(self) -> Groups:
        return Groups.of(self.log["candidates"])

    @cached_property
    def articles(self) -> Ints:
        """Rows of the catalogue."""
        return self.catalogue.rows(flat(self.log["candidates"]))

    @cached_property
    def users(self) -> Keys:
        """A key for each impression's user."""
        return keys(self.log["user_id"])

    @cached_property
    def times(self) -> Ints:
        return self.groups.spread(seconds(self.log["time"]))

    @cached_property
    def pools(self) -> Slates:
        """The same impressions with each pool in the place of its candidates."""
        return Slates(as_pools(self.log), self.catalogue) if has_pools(self.log) else self

    @cached_property
    def in_pools(self) -> Ints:
        """Where each candidate is among the articles of `pools`."""
        if self.pools is self:
            return np.arange(self.groups.sizes.sum())
        count = self.catalogue.articles.height
        offered, shown = (own.groups.owner * count + own.articles for own in (self.pools, self))
        order = np.argsort(offered, kind="stable")
        return order[np.searchsorted(offered, shown, sorter=order)]

    @cached_property
    def positions(self) -> Ints:
        """Where each candidate was displayed; 1 where that is not logged."""
        first = pl.lit(1, pl.Int32).repeat_by(pl.col("candidates").list.len())
        return flat(self.log.select(pl.col("positions").fill_null(first)).to_series()).to_numpy()

    @cached_property
    def candidates(self) -> pl.DataFrame:
        """As a table: the impression's ids and time, the article's columns, and `clicked` (null without labels)."""
        impressions = self.log.select(IMPRESSION)[self.groups.owner]
        articles = self.catalogue.articles.drop("vector")[self.articles]
        clicked = flat(self.log["clicked"])
        return impressions.hstack(articles).with_columns(clicked=clicked if len(clicked) else pl.lit(None, pl.Boolean))

    @cached_property
    def history(self) -> tuple[Groups, Ints]:
        """Each impression's recent clicks, as rows of the catalogue, oldest first."""
        recent = self.log["history"].list.tail(RECENT)
        return Groups.of(recent), self.catalogue.rows(flat(recent))

    def uniform(self, purpose: str, seed: int) -> Floats:
        """A random number that is the same for this candidate whichever other slates are present."""
        return uniform(purpose, seed, self._keys)

    def in_order_of(self, scores: Floats, seed: int) -> Ints:
        """The indexes that sort each slate by falling score, with ties broken at random."""
        shuffled = self.groups.best_first(self.uniform("ties", seed))
        return shuffled[self.groups.best_first(scores[shuffled])]

    @cached_property
    def _keys(self) -> Keys:
        impressions = mix(self.users, keys(self.log["impression_id"]), seconds(self.log["time"]))
        return mix(self.groups.spread(impressions).astype(np.uint64), self.catalogue.keys[self.articles])

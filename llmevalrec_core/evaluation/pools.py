"""A log with pools as flat arrays: what could have been shown, what was, and what two rankers would show."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from llmevalrec_core.agents.calibration import common_sections, priors_of, sections_of
from llmevalrec_core.arrays import Array, Flags, Floats, Groups, Ints, flat
from llmevalrec_core.data.catalogue import Catalogue
from llmevalrec_core.data.slates import Slates

CAUSED_BY_RANKER = ("shown_today", "read_today")
"""Readers tire of what production has shown them. They would tire of a challenger's picks too, had it been serving."""


@dataclass(frozen=True, eq=False)
class Pools:
    """Signals and rankers' scores have an entry for each article of each pool."""

    log: pl.DataFrame
    """Its clicks are learnt from. A lift is that of the impressions flagged `scored`, which need no labels."""
    catalogue: Catalogue
    signals: pl.DataFrame
    seed: int = 0

    @property
    def offered(self) -> Slates:
        return self.logged.pools

    @cached_property
    def logged(self) -> Slates:
        return Slates(self.log, self.catalogue)

    @property
    def groups(self) -> Groups:
        return self.offered.groups

    @property
    def shown(self) -> Ints:
        return self.logged.in_pools

    @cached_property
    def labelled(self) -> Flags:
        return self.log["clicked"].is_not_null().to_numpy()

    @cached_property
    def known(self) -> Flags:
        """The impressions that have a pool."""
        return self.log["pool"].is_not_null().to_numpy()

    @cached_property
    def clicks_have_pools(self) -> bool:
        """If they have none, a clicked article cannot be compared with the rest of its pool."""
        return bool((self.known & self.labelled).any() or not self.labelled.any())

    def column(self, name: str, default: float) -> Floats:
        """A list column of the log that runs beside the candidates, over the whole pools."""
        filled = self.logged.groups.spread(self.log[name].is_not_null().to_numpy())
        values = np.full(len(self.offered.articles), default, np.float32)
        values[self.shown[filled]] = flat(self.log[name]).to_numpy()
        return values

    def ranks(self, scores: Floats, ties: Floats | None = None) -> Ints:
        """From 1 in each pool. Unscored articles come last. A tie goes to the lower of `ties`, and then by lot."""
        order = self._by_lot if ties is None else self._sorted(self._by_lot, ties)
        ranks = np.empty(len(scores), np.int32)
        ranks[self._sorted(order, -scores)] = self.groups.place + 1
        return ranks

    def centred(self, values: Array, rows: Ints) -> Floats:
        """Some rows against the rest of their pools, which takes out whatever sets one reader or page apart."""
        centred: Floats = (values[rows] - self._means(values)[self.groups.owner[rows]]).astype(np.float32)
        return centred

    def centred_signals(self, rows: Ints) -> Iterator[Floats]:
        """The signals in `priors`, and then the `sections`."""
        impression = self.groups.owner[rows]
        for values, means in zip(self._signals(rows), self._signal_means, strict=True):
            yield values - means[impression]

    @cached_property
    def priors(self) -> dict[str, tuple[float, float]]:
        return priors_of(self.signals.drop(CAUSED_BY_RANKER, strict=False))

    @cached_property
    def sections(self) -> list[int]:
        """The codes of the categories that get a weight of their own."""
        names = common_sections(sections_of(self.offered), self.signals)
        categories = self.catalogue.articles["category"]
        return [int(self.catalogue.codes["category"][categories.index_of(name)]) for name in names]

    def _signals(self, rows: Ints | slice) -> Iterator[Array]:
        for name in self.priors:
            # Claude may have graded only some pools. Centred, the others' grades are 0.
            yield self.signals[name].fill_null(strategy="mean").fill_null(0).to_numpy()[rows]
        codes = self.catalogue.codes["category"][self.offered.articles[rows]]
        yield from (codes == section for section in self.sections)

    @cached_property
    def _signal_means(self) -> list[Floats]:
        return [*map(self._means, self._signals(slice(None)))]

    def _means(self, values: Array) -> Floats:
        means = self.groups.mean(values) if self.clicks_have_pools else np.full(len(self.groups), values.mean())
        return means.astype(np.float32)

    def _sorted(self, order: Ints, keys: Floats) -> Ints:
        """Each pool's part of `order` by rising key. Equal ones stay as they were."""
        keys, found = keys[order], np.empty_like(order)
        for items in self.groups.by_size():
            found[items] = order[items[:, :1] + np.argsort(keys[items], kind="stable")]
        return found

    @cached_property
    def _by_lot(self) -> Ints:
        return self.groups.best_first(-self.offered.uniform("ties", self.seed))


@dataclass(frozen=True, eq=False)
class Placements:
    """The articles that were shown, or that one of two rankers would show. Arrays have an entry for each."""

    rows: Ints
    """In the pools."""
    impression: Ints
    logged: Ints
    """The slot in which it was displayed, or 0."""
    slots: Ints
    """The slot that it would get, or 0: a row for the baseline, and one for the challenger."""
    ranks: Ints
    """In its pool, likewise."""
    seen: Flags
    """Shown, in an impression that has labels."""
    scored: Flags

    @classmethod
    def of(cls, pools: Pools, baseline: Floats, challenger: Floats, slate_size: int | None, credible: Flags) -> Self:
        """Each ranker fills the slots that the log filled, or the first `slate_size`."""
        groups, slates = pools.groups, pools.logged.groups
        logged = np.full(len(baseline), np.inf)
        logged[pools.shown] = pools.column("positions", 0)[pools.shown]
        first = pools.ranks(baseline, ties=logged)
        # Where two rankers agree on everything, they also break their ties alike.
        differ = groups.sum(np.nan_to_num(baseline) != np.nan_to_num(challenger)) > 0
        ranks = np.array([first, np.where(groups.spread(differ), pools.ranks(challenger), first)])
        # Without logged positions, the baseline's order is their likeliest value.
        in_order = pools.shown[slates.best_first(-first[pools.shown])]
        logged[in_order] = np.where(logged[in_order] > 0, logged[in_order], slates.place + 1)

        scores_both = np.all([groups.sum(~np.isnan(own)) > 0 for own in (baseline, challenger)], axis=0)
        # A slate whose pool is unknown would pass for a small pool.
        usable = credible & scores_both & (pools.known | (pools.labelled & (not pools.clicks_have_pools)))
        picked = ranks <= (slate_size or groups.spread(slates.sizes))
        rows = np.flatnonzero((picked.any(axis=0) | np.isfinite(logged)) & groups.spread(usable))
        impression, ranks, picked = groups.find(rows), ranks[:, rows], picked[:, rows]
        slots = ranks * picked
        if not slate_size:
            on_page = logged[pools.shown][slates.best_first(-logged[pools.shown])].astype(np.int32)
            slots = on_page[slates.starts[impression] + (slots - 1).clip(0)] * picked
        displayed = np.nan_to_num(logged[rows], posinf=0).astype(np.int32)
        seen, scored = (displayed > 0) & pools.labelled[impression], pools.log["scored"].to_numpy() & pools.known
        return cls(rows, impression, displayed, slots, ranks, seen, scored[impression])

"""A ranker in production: it is fitted on the real log, orders each day's candidates, and learns from its clicks."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from datetime import date
from functools import cached_property

import polars as pl

from llmevalrec_core.agents.calibration import Calibration
from llmevalrec_core.arrays import Floats, Groups, flat
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import DAY, clicks_of
from llmevalrec_core.rankers.builtin import RankerFactory
from llmevalrec_core.rankers.training import RankerInput, fit_and_score
from llmevalrec_core.settings.simulate import PageSettings
from llmevalrec_core.simulation.dataset import Dataset
from llmevalrec_core.simulation.environment import Environment
from llmevalrec_core.simulation.page import overlap, shown, with_activity
from llmevalrec_core.simulation.slates import unread
from llmevalrec_core.users.memory import remembering


class ServingRanker(ExitStack):
    """Starts its ranker when first asked, and catches up then: a run may resume on any day, or need none."""

    def __init__(self, ranker: AbstractContextManager[RankerFactory], environment: Environment) -> None:
        super().__init__()
        self._ranker, self._environment, self._days_learnt = ranker, environment, 0

    def scores(self, pools: pl.DataFrame, earlier: Sequence[pl.DataFrame]) -> Floats:
        """`earlier` holds the log of each day so far."""
        stats = self._environment.stats_with(*earlier)
        for day in earlier[self._days_learnt :]:
            RankerInput(day, stats).teach(self._factory)
        self._days_learnt = len(earlier)
        return RankerInput(pools, stats).scored_by(self._factory)

    def slates(self, pools: pl.DataFrame, earlier: Sequence[pl.DataFrame], size: int) -> pl.DataFrame:
        """The best of each pool, left in the pool's order so that no other ranker can tell which was first."""
        pools = unread(pools)
        offered = Slates(pools, self._environment.catalogue)
        chosen = offered.in_order_of(self.scores(pools, earlier), 0)[offered.groups.place < size]
        chosen.sort()
        slates = Groups(offered.groups.sizes.clip(max=size))
        return pools.with_columns(candidates=slates.nest(flat(pools["candidates"]).gather(chosen)))

    @cached_property
    def _factory(self) -> RankerFactory:
        factory = self.enter_context(self._ranker)
        RankerInput(self._environment.dataset.real, self._environment.real_stats).fit(factory)
        return factory


def pools_of(dataset: Dataset, day: date, earlier: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The day's candidates for readers who have been through this arm's `earlier` days."""
    pools = with_activity(dataset.slates.filter(DAY.eq(day)))
    return unread(remembering(pools, clicks_of(pl.concat(earlier))) if earlier else pools)


def real_scores(
    ranker: AbstractContextManager[RankerFactory], environment: Environment, real: pl.DataFrame, fit_share: float
) -> Floats:
    """From a fresh copy of an arm's ranker, as `simulate` would get them."""
    with ranker as factory:
        opening = RankerInput(environment.dataset.slates.head(1), environment.simulated_stats)
        return fit_and_score(factory, opening, RankerInput(real, environment.real_stats), fit_share).real


def serve_day(
    server: ServingRanker,
    pools: Slates,
    signals: pl.DataFrame,
    calibration: Calibration,
    earlier: Sequence[pl.DataFrame],
    page: PageSettings,
    seed: int,
) -> tuple[pl.DataFrame, float]:
    """The log of what was shown and clicked, and the ranker's overlap with the agent."""
    scores = server.scores(pools.log, earlier)
    return shown(pools, calibration.probabilities(pools, signals), scores, page, seed), overlap(pools, signals, scores)

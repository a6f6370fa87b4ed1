"""A ranker in production: it is fitted on the real log, orders each day's candidates, and learns from its clicks."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property
from typing import Any

import polars as pl

from llmevalrec_core.arrays import Floats, Groups, flat
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.rankers.builtin import Entrant
from llmevalrec_core.rankers.exams import Exam
from llmevalrec_core.simulation.pools import unread
from llmevalrec_core.simulation.world import World


class Server(ExitStack):
    """Starts its ranker when first asked, and catches up then: a run may resume on any day, or need none."""

    def __init__(self, ranker: AbstractContextManager[Entrant], world: World) -> None:
        super().__init__()
        self._ranker, self._world, self._days_learnt = ranker, world, 0

    def scores(self, pools: pl.DataFrame, earlier: Sequence[pl.DataFrame]) -> Floats:
        """`earlier` holds the log of each day so far."""
        past = self._world.past_with(*earlier)
        for day in earlier[self._days_learnt :]:
            Exam(day, past).teach(self._entrant)
        self._days_learnt = len(earlier)
        return Exam(pools, past).given_to(self._entrant)

    def slates(self, pools: pl.DataFrame, earlier: Sequence[pl.DataFrame], size: int) -> pl.DataFrame:
        """The best of each pool, left in the pool's order so that no other ranker can tell which was first."""
        pools = unread(pools)
        offered = Slates(pools, self._world.catalogue)
        chosen = offered.in_order_of(self.scores(pools, earlier), 0)[offered.groups.place < size]
        chosen.sort()
        slates = Groups(offered.groups.sizes.clip(max=size))
        return pools.with_columns(candidates=slates.nest(flat(pools["candidates"]).gather(chosen)))

    @cached_property
    def _entrant(self) -> Entrant:
        entrant = self.enter_context(self._ranker)
        Exam(self._world.study.real, self._world.real_past).fit(entrant)
        return entrant


def as_served(summary: dict[str, Any], server: str) -> dict[str, Any]:
    """The summary of a simulation whose slates this ranker made."""
    return summary | {"protocol": "served", "notes": [*summary["notes"], f"{server} served the slates."]}

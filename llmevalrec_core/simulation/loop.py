"""The steps of one arm of the closed loop."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from datetime import date

import numpy as np
import polars as pl

from llmevalrec_core.agents.calibration import Calibration
from llmevalrec_core.arrays import Floats, flat
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import DAY, clicks_of
from llmevalrec_core.errors import RankerError
from llmevalrec_core.rankers.builtin import Entrant
from llmevalrec_core.rankers.exams import Exam, examine
from llmevalrec_core.settings.abtest import PageSettings
from llmevalrec_core.simulation.page import overlap, shown, with_activity
from llmevalrec_core.simulation.pools import unread
from llmevalrec_core.simulation.serving import Server
from llmevalrec_core.simulation.study import Study
from llmevalrec_core.simulation.world import World
from llmevalrec_core.users.memory import remembering


def pools_of(study: Study, day: str, earlier: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The day's candidates for readers who have been through this arm's `earlier` days."""
    pools = with_activity(study.slates.filter(DAY.eq(date.fromisoformat(day))))
    return unread(remembering(pools, clicks_of(pl.concat(earlier))) if earlier else pools)


def real_scores(ranker: AbstractContextManager[Entrant], world: World, real: pl.DataFrame, fit_share: float) -> Floats:
    """From a fresh copy of an arm's ranker, as `simulate` would get them. NaN if it cannot score the real log."""
    with suppress(RankerError):
        if real.height:
            with ranker as entrant:
                opening = Exam(world.study.slates.head(1), world.simulated_past)
                return examine(entrant, opening, Exam(real, world.real_past), fit_share).real
    return np.full(len(flat(real["candidates"])), np.nan)


def serve_day(
    server: Server,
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

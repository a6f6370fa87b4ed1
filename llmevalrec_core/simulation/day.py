"""From an agent's signals, which cover the whole pool where one is known, to simulated clicks."""

import polars as pl

from llmevalrec_core.agents.calibration import Calibration, select
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import LOG_ORDER


def answered(slates: Slates, signals: pl.DataFrame) -> tuple[Slates, pl.DataFrame]:
    """Leaves out the slates that the agent or the profiler failed on. A failure is never a slate without a click."""
    failed = signals.select(pl.any_horizontal(pl.all().is_null())).to_series().to_numpy()
    return only(slates, signals, slates.log["topics"].is_not_null() & pl.Series(slates.pools.groups.sum(failed) == 0))


def only(slates: Slates, signals: pl.DataFrame, wanted: pl.Series) -> tuple[Slates, pl.DataFrame]:
    if wanted.all():
        return slates, signals
    return Slates(slates.log.filter(wanted), slates.catalogue), select(slates.pools, signals, wanted)[1]


def merged(shards: Slates, signals: pl.DataFrame) -> tuple[Slates, pl.DataFrame]:
    """Puts shards that were joined end to end back in time order, so that nothing depends on their size."""
    log = shards.log.with_columns(start=shards.pools.groups.starts).sort(LOG_ORDER)
    slates = Slates(log.drop("start"), shards.catalogue)
    rows = slates.pools.groups.spread(log["start"].to_numpy()) + slates.pools.groups.place
    return slates, signals[rows] if signals.width else signals


def click(slates: Slates, signals: pl.DataFrame, calibration: Calibration, seed: int) -> pl.DataFrame:
    """The log with a `probability` for each candidate, and `clicked` sampled from it."""
    probabilities = calibration.probabilities(slates, signals[slates.in_pools])
    clicked = slates.uniform("click", seed) < probabilities
    return slates.log.with_columns(probability=slates.groups.nest(probabilities), clicked=slates.groups.nest(clicked))

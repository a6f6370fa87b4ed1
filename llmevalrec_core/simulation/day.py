"""From an agent's signals to simulated clicks."""

import polars as pl

from llmevalrec_core.agents.calibration import Calibration, select
from llmevalrec_core.data.slates import Slates
from llmevalrec_core.data.tables import LOG_ORDER


def answered(slates: Slates, signals: pl.DataFrame) -> tuple[Slates, pl.DataFrame]:
    """Leaves out the slates that the agent or the profiler failed on. A failure is never a slate without a click."""
    failed = signals.select(pl.any_horizontal(pl.all().is_null())).to_series().to_numpy()
    return select(slates, signals, slates.log["topics"].is_not_null() & pl.Series(slates.groups.sum(failed) == 0))


def merged(shards: Slates, signals: pl.DataFrame) -> tuple[Slates, pl.DataFrame]:
    """Puts shards that were joined end to end back in time order, so that nothing depends on their size."""
    log = shards.log.with_columns(start=shards.groups.starts).sort(LOG_ORDER)
    slates = Slates(log.drop("start"), shards.catalogue)
    rows = slates.groups.spread(log["start"].to_numpy()) + slates.groups.place
    return slates, signals[rows] if signals.width else signals


def click(slates: Slates, signals: pl.DataFrame, calibration: Calibration, seed: int) -> pl.DataFrame:
    """The log with a `probability` for each candidate, and `clicked` sampled from it."""
    probabilities = calibration.probabilities(slates, signals)
    clicked = slates.uniform("click", seed) < probabilities
    return slates.log.with_columns(probability=slates.groups.nest(probabilities), clicked=slates.groups.nest(clicked))

"""The newest real clicks and their articles, as two plain files that any command can read."""

from datetime import date

import polars as pl

from llmevalrec_core.data.tables import DAY, article_ids
from llmevalrec_core.errors import InputError
from llmevalrec_core.nights.archive import Archive, DailyLog
from llmevalrec_core.nights.dumps import Dumps
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.settings.optimize import RelearnSettings
from llmevalrec_core.store.results import keep


def window_files(settings: RelearnSettings, day: date) -> dict[str, str]:
    """The paths of `news` and `clicks`, as of the start of `day`."""
    store, layout = settings.store, Layout.within(settings)
    real = DailyLog(store, Dumps(settings.clicks), layout, labelled=True).window(day, settings.window)
    if real.is_empty():
        raise InputError(f"{settings.clicks} has no real clicks before {day}.")
    clicks = real.select(
        pl.format("{}/{}", DAY, "impression_id").alias("impression_id"),
        *("user_id", "time", "candidates"),
        *(name for name in ("history", "positions") if not real[name].has_nulls()),
        clicks=pl.col("candidates").list.gather(pl.col("clicked").list.eval(pl.element().arg_true())),
    )
    tables = {"news": Archive(store, Dumps(settings.news), layout, day).articles(article_ids(real)), "clicks": clicks}
    kept = {name: keep(store, "results/window", table, pl.DataFrame) for name, table in tables.items()}
    return {name: f"{store.rstrip('/')}/{own.folder}/value.parquet" for name, own in kept.items()}

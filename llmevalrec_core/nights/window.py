"""The newest real clicks and their articles, as two plain files that any command can read."""

import time
from datetime import date, timedelta

import polars as pl

from llmevalrec_core.data.tables import DAY, article_ids
from llmevalrec_core.errors import InputError
from llmevalrec_core.nights.archive import Archive, DailyLog
from llmevalrec_core.nights.dumps import GROWING, Dumps, dated
from llmevalrec_core.nights.series import read_records
from llmevalrec_core.settings.inputs import Layout
from llmevalrec_core.settings.optimize import RelearnSettings
from llmevalrec_core.store.results import keep


def window_files(settings: RelearnSettings, day: date) -> dict[str, str]:
    """The paths of `news` and `clicks`, as of the start of `day`."""
    store, layout = settings.store, Layout.within(settings)
    unfinished = _unfinished(settings, day)
    skipped = {*settings.skip, *(record.day for record in read_records(store) if record.state == "skipped")}
    log = DailyLog(store, Dumps(settings.clicks), layout, labelled=True)
    if (real := log.window(day, settings.window, skipped | unfinished.keys())).is_empty():
        cause = f" {unfinished[max(unfinished)]}" if unfinished else ""
        raise InputError(f"{settings.clicks} has no real clicks before {day}.{cause}")
    archive = Archive(store, Dumps(settings.news), layout, real.select(DAY.max()).item())
    clicks = real.select(
        pl.format("{}/{}", DAY, "impression_id").alias("impression_id"),
        *("user_id", "time", "candidates"),
        *(name for name in ("history", "positions") if not real[name].has_nulls()),
        clicks=pl.col("candidates").list.gather(pl.col("clicked").list.eval(pl.element().arg_true())),
    )
    tables = {"news": archive.articles(article_ids(real)), "clicks": clicks}
    kept = {name: keep(store, "results/window", table, pl.DataFrame) for name, table in tables.items()}
    return {name: f"{store.rstrip('/')}/{own.folder}/value.parquet" for name, own in kept.items()}


def _unfinished(settings: RelearnSettings, day: date) -> dict[date, str]:
    """The earlier days with a dump that a night would wait for, and why. A search goes on without them."""
    found = {}
    for first in map(Dumps, (settings.news, settings.clicks)):
        days = first.until(day - timedelta(1)) if first.are_daily else {}
        time.sleep(max([0, *(settings.settle - first.age(own) for own in days)]))
        now = Dumps(first.pattern)
        for own, dump in days.items():
            if fault := now.fault(own, settings.marker) if now.on(own) == dump else GROWING:
                found[own] = f"{dated(first.pattern, own)} {fault}."
    return found

"""Reads a log of impressions in any of its formats."""

import polars as pl

from llmevalrec_core.data import ebnerd, mind, own
from llmevalrec_core.data.files import read_files
from llmevalrec_core.data.histories import histories_from
from llmevalrec_core.data.rows import read_table, reject
from llmevalrec_core.data.tables import LOG_COLUMNS, LOG_ORDER, MAX_CANDIDATES, has_pools
from llmevalrec_core.errors import InputError
from llmevalrec_core.settings.inputs import Layout


def read_log(path: str, layout: Layout, *, histories: bool = True) -> pl.DataFrame:
    """The log at `path`, checked and in time order. Leaving out `histories` saves time."""
    log = _read_parts(path, layout, histories)
    _check(log, path)
    # A log counts from 0 or from 1 throughout. A slate may well start further down the page.
    from_zero = log["positions"].list.min().min() == 0
    log = log.with_columns((pl.col("positions") + int(from_zero)).cast(pl.List(pl.Int32)))
    order = log.select(pl.arg_sort_by(LOG_ORDER)).to_series()
    # Column by column, so that a large log is never held twice.
    return pl.DataFrame([log.drop_in_place(name).gather(order) for name in LOG_COLUMNS])


def read_clicks(path: str, layout: Layout, *, histories: bool = True) -> pl.DataFrame:
    """Like `read_log`, for a log that must have labels."""
    log = read_log(path, layout, histories=histories)
    if log["clicked"].has_nulls():
        raise InputError(
            f"{path}: {log['clicked'].null_count():,} impressions have no labels. Real clicks need a "
            "`clicked` column (or --columns clicked=NAME), or MIND's -0 and -1."
        )
    return log


def _read_parts(path: str, layout: Layout, histories: bool) -> pl.DataFrame:
    parts, items, is_ebnerd = [], [], False
    for file in read_files(path):
        if (part := mind.read_behaviors(file, layout, histories=histories)) is not None:
            parts.append(part)
            continue
        rows = read_table(file, [*own.COLUMNS, *ebnerd.LOG_NAMES], layout.columns)
        is_ebnerd = "article_ids_inview" in rows
        rows = ebnerd.renamed(rows, ebnerd.LOG_NAMES) if is_ebnerd else rows
        if "candidates" in rows:
            parts.append(own.read_impressions(file, rows, layout))
        else:
            items.append(own.read_items(file, rows, layout))
    if items:
        parts.append(own.gather_items(pl.concat(items)))
    log = pl.concat(parts, how="diagonal_relaxed")
    log = log.with_columns(shuffled=pl.col("shuffled").fill_null(is_ebnerd) if "shuffled" in log else is_ebnerd)
    past = ebnerd.read_history(path, layout) if is_ebnerd and histories else None
    return log if past is None else log.with_columns(histories_from(past, log))


def _check(log: pl.DataFrame, path: str) -> None:
    if log.is_empty():
        raise InputError(f"{path}: no impressions.")
    size = pl.col("candidates").list.len()
    reject(log, pl.col("time").is_null(), "time is empty")
    reject(log, ~pl.col("impression_id").is_first_distinct(), "impression id {impression_id} is repeated")
    reject(log, size == 0, "impression {impression_id} has no candidates")
    reject(log, size > MAX_CANDIDATES, f"impression {{impression_id}} has over {MAX_CANDIDATES:,} candidates")
    item, pool = pl.element(), pl.col("pool").list
    for name, fits, kind in [
        ("positions", (item >= 0) & (item < 2**30) & (item % 1 == 0), "a whole number from 0 or 1"),
        ("propensities", (item > 0) & (item <= 1), "a chance above 0 and at most 1"),
    ]:
        given = pl.col(name).list
        wrong = (given.len() != size) | ~given.eval(fits.fill_null(False)).list.all()
        reject(log, wrong, f"impression {{impression_id}} has the {name} {{{name}}}. Each shown article needs {kind}")
    if has_pools(log):
        reject(log, pool.n_unique() < pool.len(), "the pool of impression {impression_id} holds an article twice")
        outside = pl.col("candidates").list.set_difference("pool").list.first().alias("outside")
        cause = "the pool lacks article {outside}, which was shown. A pool includes the candidates"
        reject(log.with_columns(outside), pl.col("outside").is_not_null(), cause)
    elif log.select(size.max()).item() == 1:
        raise InputError(f"{path}: every impression has one candidate. Rows shown together share an impression_id.")

"""Reads a log: a team's own, with a row per item or per impression, MIND's (Wu et al. 2020) or EB-NeRD's (Kruse
et al. 2024)."""

from dataclasses import replace
from functools import partial

import polars as pl

from llmevalrec_core.arrays import Groups
from llmevalrec_core.data.columns import ITEM, Column
from llmevalrec_core.data.files import find_files, history_path
from llmevalrec_core.data.histories import histories_from
from llmevalrec_core.data.reader import Table, read_table
from llmevalrec_core.data.rows import ORIGIN, note, note_rows, reject
from llmevalrec_core.data.tables import HISTORY, IDS, LOG_COLUMNS, LOG_ORDER, MAX_CANDIDATES, as_log, history_columns
from llmevalrec_core.data.times import times
from llmevalrec_core.errors import InputError
from llmevalrec_core.settings.inputs import Layout

NOBODY = ["anonymous", "guest", "unknown", "-", "-1", "?", "[object object]", "00000000-0000-0000-0000-000000000000"]
UNSHOWN = (
    "An article that was never shown is no non-click: add a column `shown`, and write false there. "
    "One that was shown needs its label, 0 or 1"
)


def _history_once(column: Column) -> pl.Series:
    """It stands on every row of its impression, and splitting it is most of the work."""
    given = pl.col("impression_id", "history")
    first = pl.when(pl.any_horizontal(given.ne_missing(given.shift()))).then("history")
    return column.holding(column.rows.select(first).to_series()).id_lists()


def _never_beside_candidates(column: Column) -> pl.Series:
    cause = "stands beside `candidates`, which are what was shown. Pass --columns candidates=shown pool=candidates"
    column.reject(column.values.is_not_null(), f"{cause}, if it lists ids")
    return column.values


WHO = {"impression_id": Column.ids, "user_id": Column.ids}
ITEMS = Table(
    {"article_id": Column.ids, **WHO, "time": times},
    {"history": _history_once, "clicked": Column.flags, "shown": Column.flags}
    | {"position": Column.numbers, "propensity": Column.numbers},
)
IMPRESSIONS = Table(
    {"candidates": Column.id_lists, **WHO, "time": times},
    dict.fromkeys(["history", "clicks", "pool"], Column.id_lists)
    | dict.fromkeys(["positions", "propensities"], Column.number_lists)
    | {"shown": _never_beside_candidates},
    aliases={"positions": ["positions", "position"], "propensities": ["propensities", "propensity"]},
)
MIND = Table(
    {"impressions": lambda own: own.values.cast(pl.String), **WHO, "time": partial(times, month_first=True)},
    {"history": Column.id_lists},
    aliases={"impression_id": ["impression_id", "impid", "id"], "user_id": ["user_id", "uid", "user"]},
    unheaded={r"(?:[^\t]*\t){2}[^\t]*\d[^\t]*\t[^\t]*\t[^\t]*\S\s*$": [*WHO, "time", "history", "impressions"]},
)
EBNERD = Table(
    {"article_ids_inview": Column.id_lists, **WHO, "impression_time": times},
    {"article_ids_clicked": Column.id_lists, "is_beyond_accuracy": Column.flags},
)
EBNERD_HISTORY = Table(
    {"user_id": Column.ids, "article_id_fixed": Column.id_lists, "impression_time_fixed": lambda own: own.values}
)


def read_log(path: str, layout: Layout, *, histories: bool = True, labelled: bool = False) -> pl.DataFrame:
    """The log at `path`, checked and in time order. Leaving out `histories` saves time."""
    # ITEMS comes before MIND, whose `impressions` may be a count there, and last, as the one to complain by.
    tables = [EBNERD, IMPRESSIONS, ITEMS, MIND, ITEMS]
    if not histories:
        tables = [replace(own, optional={k: v for k, v in own.optional.items() if k != "history"}) for own in tables]
    # One --columns serves both logs, which need not hold the same.
    may_lack = ["history", "pool", "clicks", "clicked"] if labelled else [*ITEMS.optional, *IMPRESSIONS.optional]
    rows = read_table(path, layout, *tables, may_lack=may_lack)
    if rows.is_empty():
        raise InputError(f"{path}: no impressions.")
    if len(layouts := {next(iter(table.required)) for table in tables}.intersection(rows.columns)) > 1:
        raise InputError(f"{path}: some parts have {min(layouts)!r}, and some {max(layouts)!r}. Export all alike.")
    if "article_ids_inview" in rows:
        rows = _from_ebnerd(rows, history_path(path) if histories else None, layout)
    elif "impressions" in rows:
        rows = _from_mind(rows.sort(LOG_ORDER))  # Text is quicker to sort than lists.
    elif "article_id" in rows:
        rows = _from_items(rows)
    log = _checked(_with_lists(rows), path)
    if labelled and log["clicked"].has_nulls():
        raise InputError(
            f"{path}: {log['clicked'].null_count():,} impressions have no labels. Real clicks need a column `clicked` "
            "or, beside `candidates`, `clicks` (--columns maps other names), or MIND's -0 and -1."
        )
    del rows
    order = log.select(pl.arg_sort_by(LOG_ORDER)).to_series()
    # Column by column, so that a large log is never held twice.
    columns = map(log.drop_in_place, LOG_COLUMNS)
    return pl.DataFrame([column if order.is_sorted() else column.gather(order) for column in columns])


read_clicks = partial(read_log, labelled=True)


def _from_ebnerd(rows: pl.DataFrame, history: str | None, layout: Layout) -> pl.DataFrame:
    if "is_beyond_accuracy" in rows:
        note_rows(rows, pl.col("is_beyond_accuracy"), "a beyond-accuracy row is no impression, and is left out")
        rows = rows.remove(pl.col("is_beyond_accuracy"))
    names = {"impression_time": "time", "article_ids_inview": "candidates", "article_ids_clicked": "clicks"}
    rows = rows.rename(names, strict=False).with_columns(shuffled=True)
    if history is None or not any(find_files(history)):
        return rows
    past = read_table(history, layout, EBNERD_HISTORY).rename({"article_id_fixed": "article_id"})
    past = past.explode("article_id", "impression_time_fixed", keep_nulls=False)
    past = past.select("user_id", "article_id", time=times(Column(past, "impression_time_fixed", layout)))
    return rows.with_columns(histories_from(past, rows))


def _from_mind(rows: pl.DataFrame) -> pl.DataFrame:
    words = rows["impressions"].str.split(" ").list.filter(ITEM != "")
    rows = rows.with_columns(candidates=words, shuffled=True).drop("impressions")
    clicked, skipped = (words.list.eval(ITEM.str.ends_with(label)) for label in ("-1", "-0"))
    if not (labels := clicked.list.sum() + skipped.list.sum()).sum():
        return rows
    reject(rows, labels < words.list.len(), "a candidate lacks the -0 or -1 that others have")
    return rows.with_columns(candidates=words.list.eval(ITEM.str.head(-2)), clicked=clicked)


def _from_items(items: pl.DataFrame) -> pl.DataFrame:
    """From a row per item to a row per impression, which may span several files."""
    items = items.with_row_index("start").with_columns(pl.col("start").first().over("impression_id"))
    user, time = pl.col("user_id"), pl.col("time")
    apart = (user != user.gather("start")) | ((time - time.gather("start")).abs() > pl.duration(hours=1))
    reject(items, apart, "impression id {impression_id} is repeated, for another user or time. Give each its own id")
    reject(items, time.is_null(), "time is empty")
    again = ~pl.struct("start", "article_id").is_first_distinct()
    reject(items, again, "impression {impression_id} shows article {article_id} twice. Keep one row for it")
    names = {"candidates": "article_id", "clicked": "clicked", "positions": "position", "propensities": "propensity"}
    lists = {name: pl.col(item) for name, item in names.items() if item in items}
    known = [pl.when(pl.col(name).list.drop_nulls().list.len() > 0).then(name) for name in lists]
    if not (shown := _shown(items)).all():
        lists = {name: item.filter("shown") for name, item in lists.items()} | {"pool": pl.col("article_id")}
    if "history" in items:
        lists["history"] = pl.col("history").get(pl.col("history").list.len().fill_null(0).arg_max())
    impressions = items.with_columns(shown=shown).group_by("start", maintain_order=True)
    return impressions.agg(pl.col(*ORIGIN, *WHO).first(), time.min(), **lists).with_columns(known)


def _shown(items: pl.DataFrame) -> pl.Series:
    """`shown` where it is given. Otherwise a row was not shown if it lacks the position or label that others have."""
    lacking = (pl.lit(None, pl.Boolean).alias(name) for name in ("shown", "clicked", "position") if name not in items)
    items, unsaid = items.with_columns(lacking), pl.col("shown").is_null()
    placed, labelled = pl.col("position").is_not_null(), pl.col("clicked").is_not_null()
    cause = f"it has a click label, but no position as other rows of its impression have. {UNSHOWN}"
    reject(items, unsaid & labelled & ~placed & placed.any().over("start"), cause)
    inferred = placed | labelled | ~(placed | labelled).any().over("start")
    shown = items.select(pl.col("shown").fill_null(inferred)).to_series()
    reject(items, pl.col("clicked") & ~shown, "article {article_id} was clicked, but `shown` is false")
    if items["clicked"].count():
        # Where no row says 0, a blank may as well be a non-click that a join left empty.
        doubtful = unsaid & ~placed.any() & pl.col("clicked").all()
        reject(items, ~labelled & (doubtful | shown), f"clicked is empty. {UNSHOWN}")
    note_rows(items, unsaid & ~shown, "with no position and no label, the article counts as not shown")
    return shown


def _with_lists(rows: pl.DataFrame) -> pl.DataFrame:
    """Gives the rows a log's columns. In a file that has `history` or `clicks`, an empty value means none."""
    rows = rows.with_columns(pl.col("^(candidates|clicks|history)$").fill_null([]))
    if "history_length" not in rows:
        rows = rows.with_columns(history_columns(pl.col("history") if "history" in rows else pl.lit(None, IDS)))
    note_rows(rows, pl.col("history_length") > HISTORY, f"of {{history_length}} earlier clicks, {HISTORY} are kept")
    if "pool" in rows:
        rows = rows.with_columns(pl.when(pl.col("pool").list.len() > 0).then("pool"))
    if "clicks" in rows:
        cause = "clicked article {lacking} is not a candidate. `clicks` lists article ids, not a 0 or 1 for each"
        _require_among(rows, "clicks", "candidates", cause)
        shown = rows.select("candidates", "clicks").explode("candidates", empty_as_null=False)
        clicked = shown.select(pl.col("candidates").is_in("clicks")).to_series()
        rows = rows.with_columns(clicked=Groups.of(rows["candidates"]).nest(clicked))
    return as_log(rows).hstack(rows.select(ORIGIN))


def _checked(log: pl.DataFrame, path: str) -> pl.DataFrame:
    size = pl.col("candidates").list.len()
    reject(log, pl.col("time").is_null(), "time is empty")
    reject(log, ~pl.col("impression_id").is_first_distinct(), "impression id {impression_id} is repeated")
    cause = "user_id {user_id!r} stands for many people. Give each visitor an id, such as the session's"
    reject(log, pl.col("user_id").str.to_lowercase().is_in(NOBODY), cause)
    reject(log, size == 0, "impression {impression_id} has no candidates")
    reject(log, size > MAX_CANDIDATES, f"impression {{impression_id}} has over {MAX_CANDIDATES:,} candidates")
    for name in ("candidates", "pool"):
        cause = f"an article stands twice in the {name} of impression {{impression_id}}. Drop repeats and padding"
        reject(log, log[name].list.n_unique() < log[name].list.len(), cause)
    for name, fits, kind in [
        ("positions", ITEM.is_between(0, 2**30) & (ITEM % 1 == 0), "a whole number from 0 or 1"),
        ("propensities", ITEM.is_between(0, 1, "right"), "a chance above 0 and at most 1"),
    ]:
        wrong = (pl.col(name).list.len() != size) | ~pl.col(name).list.eval(fits.fill_null(False)).list.all()
        reject(log, wrong, f"impression {{impression_id}} has the {name} {{{name}}}. Each shown article needs {kind}")
    cause = "impression {impression_id} has the positions {positions}. Number each slot, and no unshown article"
    reject(log, pl.col("positions").list.n_unique() < size, cause)
    if log["pool"].count():
        _require_among(log, "candidates", "pool", "the pool lacks article {lacking}. A pool includes the candidates")
    elif log.select(size.max()).item() == 1:
        raise InputError(
            f"{path}: every impression has one candidate. Rows shown together share an impression_id. "
            "If there is only one slot, log its pool."
        )
    # A log counts from 0 or from 1 throughout. A slate may well start further down the page.
    if from_zero := log["positions"].list.min().min() == 0:
        note(f"{path}: positions count from 0, so 1 is added to all.")
    return log.with_columns((pl.col("positions") + int(from_zero)).cast(pl.List(pl.Int32)))


def _require_among(log: pl.DataFrame, some: str, others: str, cause: str) -> None:
    log = log.with_columns(lacking=pl.col(some).list.set_difference(others).list.first())
    reject(log, pl.col("lacking").is_not_null(), cause)

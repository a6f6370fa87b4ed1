"""Times, as logs and spreadsheets spell them."""

from collections.abc import Sequence
from datetime import datetime
from itertools import product

import polars as pl

from llmevalrec_core.data.rows import reject
from llmevalrec_core.data.values import as_value
from llmevalrec_core.settings.inputs import Layout

PLAIN_DATES = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d.%m.%Y", "%d.%m.%y"]
NAMED_DATES = ["%d %B %Y", "%B %d %Y", "%d-%B-%Y", "%d-%B-%y", "%a %d %B %Y"]
MONTH_FIRST = ["%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y"]
DAY_FIRST = ["%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y"]
CLOCKS = [
    " %H:%M:%S%.f",
    " %I:%M:%S %p",
    " %H:%M",
    " %I:%M %p",
    " %H.%M.%S",
    " %H:%M:%S%.f%#z",
    " %H:%M%#z",
    "",
]


def times(rows: pl.DataFrame, name: str, layout: Layout, *, month_first: bool = False) -> pl.Series:
    """The column in the layout's time zone; null where it is empty."""
    if name in rows.columns and rows.schema[name].is_temporal():
        column = rows[name]
        parsed = _in_zone(column if column.dtype == pl.Datetime else column.cast(pl.Datetime), layout.timezone)
    else:
        column = rows.with_columns(as_value(rows, name))[name]
        parsed = _from_text(rows, column, layout, month_first)
    cause = f"{name} {{{name}!r}} is not a time in {layout.timezone}. Write 2024-04-03 09:30:00, or set --time-format"
    reject(rows, column.is_not_null() & parsed.is_null(), cause)
    return parsed.alias(name)


def before(column: pl.Series, moment: datetime) -> pl.Series:
    """A moment with no offset is in the column's time zone."""
    return column < _in_zone(pl.Series([moment]), getattr(column.dtype, "time_zone", "UTC"))


def _from_text(rows: pl.DataFrame, text: pl.Series, layout: Layout, month_first: bool) -> pl.Series:
    zone = layout.timezone
    if layout.time_format and (given := _parse(text, layout.time_format, zone)).count():
        return given
    if text.str.contains(r"^\d{10,19}(\.\d*)?$").all():
        return _from_epoch(text, zone)
    text = text.str.replace_many([",", " UTC", " GMT", "Z", " +", " -0"], ["", "+00", "+00", "+00", "+", "-0"])
    text = text.str.replace(r"(\d)T(\d)", "$1 $2")
    american = _parse_any(text, [*MONTH_FIRST, *PLAIN_DATES, *NAMED_DATES], zone)
    complete = american.count() == text.count()
    if complete and (month_first or not text.str.contains(r"^\d\d?[/-]\d").any()):
        return american
    european = _parse_any(text, [*DAY_FIRST, *PLAIN_DATES, *NAMED_DATES], zone)
    if complete and european.count() == text.count():
        cause = "may be day first or month first. Say which with --time-format, such as '%d/%m/%Y %H:%M'"
        reject(rows, american != european, f"{text.name} {{{text.name}!r}} {cause}")
    return max(american, european, key=pl.Series.count)


def _parse_any(text: pl.Series, dates: Sequence[str], zone: str) -> pl.Series:
    """Finds the pattern of the first value still unread, reads all it can with it, and goes on."""
    parsed = pl.Series(dtype=pl.Datetime("us", zone)).extend_constant(None, len(text))
    while len(first := text.filter(parsed.is_null()).drop_nulls().head(1)):
        patterns = (date + clock for date, clock in product(dates, CLOCKS))
        pattern = next((pattern for pattern in patterns if _parse(first, pattern, zone).count()), None)
        if pattern is None:
            break
        parsed = parsed.fill_null(_parse(text, pattern, zone))
    return parsed


def _parse(text: pl.Series, pattern: str, zone: str) -> pl.Series:
    parsed = text.str.to_datetime(pattern, time_unit="us", strict=False)
    # %Y would read the year 24 as it stands.
    return _in_zone(parsed.set(~parsed.dt.year().is_between(1800, 2200).fill_null(False), None), zone)


def _from_epoch(text: pl.Series, zone: str) -> pl.Series:
    """Seconds since 1970 have ten digits, milliseconds thirteen, and so on."""
    digits = text.str.replace(".", "", literal=True).str.pad_end(16, "0").str.head(16)
    return digits.cast(pl.Int64).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)


def _in_zone(column: pl.Series, zone: str) -> pl.Series:
    column = column.dt.cast_time_unit("us")
    if getattr(column.dtype, "time_zone", None):
        return column.dt.convert_time_zone(zone)
    return column.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")

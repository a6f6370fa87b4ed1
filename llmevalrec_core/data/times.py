"""Times, as logs and spreadsheets spell them."""

from collections.abc import Sequence
from datetime import datetime
from itertools import product

import polars as pl

from llmevalrec_core.data.columns import Column

OTHER_DATES = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d.%m.%Y", "%d.%m.%y"),
    *("%d %B %Y", "%B %d %Y", "%d-%B-%Y", "%d-%B-%y", "%a %d %B %Y"),
]
MONTH_FIRST = ["%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y"]
DAY_FIRST = ["%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y"]
CLOCKS = [" %H:%M:%S%.f", " %I:%M:%S %p", " %H:%M", " %I:%M %p", " %H.%M.%S", " %H:%M:%S%.f%#z", " %H:%M%#z", ""]
COMPACT = r"^(199|20\d)\d(0[1-9]|1[0-2])([0-2]\d|3[01])(\d\d){0,3}$"


def times(column: Column, *, month_first: bool = False) -> pl.Series:
    """The column in the layout's time zone; null where it is empty."""
    zone, given = column.layout.timezone, column.values
    if given.dtype.is_temporal():
        parsed = _in_zone(given if given.dtype == pl.Datetime else given.cast(pl.Datetime), zone)
    else:
        given = column.text()
        parsed = _from_text(column, given, month_first)
    cause = f"{{value!r}} is not a time in {zone}. Write 2024-04-03 09:30:00, or set --time-format"
    column.reject(given.is_not_null() & parsed.is_null(), cause)
    return parsed


def before(column: pl.Series, moment: datetime) -> pl.Series:
    """A moment with no offset is in the column's time zone."""
    return column < _in_zone(pl.Series([moment]), getattr(column.dtype, "time_zone", "UTC"))


def _from_text(column: Column, given: pl.Series, month_first: bool) -> pl.Series:
    # The rows of an impression repeat its time, so each run of them is parsed once.
    zone, run = column.layout.timezone, given.rle_id()
    text = given.filter(run.diff().fill_null(1) > 0)
    if column.layout.time_format and (parsed := _parse(text, column.layout.time_format, zone)).count():
        return parsed.gather(run)
    if text.str.contains(COMPACT).all():
        column.note(given.is_not_null(), "{value} is read as year, month, day and time of day")
        return _parse(text.str.pad_end(14, "0"), "%Y%m%d%H%M%S", zone).gather(run)
    if text.cast(pl.Float64, strict=False).count() == text.count():
        column.note(given.is_not_null(), "{value} is read as time since 1970")
        return _from_epoch(text.cast(pl.Float64), zone).gather(run)
    text = text.str.replace_many([",", " UTC", " GMT", "Z", " +", " -0"], ["", "+00", "+00", "+00", "+", "-0"])
    text = text.str.replace(r"(\d)T(\d)", "$1 $2")
    slashed = text.str.contains(r"^\d\d?[/-]\d")
    parsed = _parse_any(text, [*MONTH_FIRST, *OTHER_DATES] if slashed.any() else OTHER_DATES, zone)
    if slashed.any() and not (month_first and parsed.count() == text.count()):
        european = _parse_any(text, [*DAY_FIRST, *OTHER_DATES], zone)
        if parsed.count() == european.count() == text.count():
            cause = "{value!r} may be day first or month first. Say which with --time-format, such as '%d/%m/%Y %H:%M'"
            column.reject((parsed != european).gather(run), cause)
        parsed = max(parsed, european, key=pl.Series.count)
        column.note(slashed.gather(run), f"{{value}} is read {'day' if parsed is european else 'month'} first")
    return parsed.gather(run)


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


def _from_epoch(counts: pl.Series, zone: str) -> pl.Series:
    """Seconds, or milli-, micro- or nanoseconds: whichever gives a time from 1980 to 2100. At most one does."""
    readings = [pl.lit(counts) * scale for scale in (1e6, 1e3, 1, 1e-3)]
    micros = pl.coalesce(pl.when(own.is_between(3.16e14, 4.1e15)).then(own.round()) for own in readings)
    return pl.select(micros.cast(pl.Int64).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)).to_series()


def _in_zone(column: pl.Series, zone: str) -> pl.Series:
    column = column.dt.cast_time_unit("us")
    if getattr(column.dtype, "time_zone", None):
        return column.dt.convert_time_zone(zone)
    return column.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")

"""Ids, flags, numbers and lists, as the tools that write logs spell them."""

import polars as pl

from llmevalrec_core.data.rows import reject
from llmevalrec_core.data.tables import IDS

ABSENT = ["", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"]
FLAGS = {"true": 1, "t": 1, "yes": 1, "y": 1, "false": 0, "f": 0, "no": 0, "n": 0}
WHOLE = r"^(\d+)\.0$"
"""pandas writes whole numbers as 12.0 once a column has a gap."""


def as_text(rows: pl.DataFrame, name: str) -> pl.Expr:
    """The column without padding; null where it is blank or missing. Of a list, its first item."""
    if name not in rows.columns:
        return pl.lit(None, pl.String).alias(name)
    column = pl.col(name).list.first() if rows.schema[name] == pl.List else pl.col(name)
    return column.cast(pl.String).str.strip_chars().replace("", None)


def as_value(rows: pl.DataFrame, name: str) -> pl.Expr:
    """Like `as_text`, for a column in which words such as NULL mean that there is no value."""
    text = as_text(rows, name)
    return pl.when(~text.str.to_lowercase().is_in(ABSENT)).then(text).alias(name)


def ids(rows: pl.DataFrame, name: str) -> pl.Series:
    """Ids are text: 007 keeps its zeros, and 12 is the same id in every file."""
    column = rows.select(_whole(as_text(rows, name))).to_series()
    reject(rows, column.is_null(), f"{name} is empty")
    cause = f"{name} {{{name}}} has lost digits, as in a spreadsheet. Export ids as text"
    reject(rows, column.str.contains(r"^\d[.,]\d+[eE]\+\d+$"), cause)
    return column


def id_lists(rows: pl.DataFrame, name: str) -> pl.Series:
    """A list column, or text such as `a b`, `a,b` or `["a", "b"]`."""
    if rows.schema[name] in (pl.List, pl.Array):
        lists = pl.col(name).cast(IDS)
    else:
        lists = as_value(rows, name).str.extract_all(r"""[^\s,;|\[\]{}"']+""")
    return rows.select(lists.list.eval(_whole(pl.element()).drop_nulls()).fill_null([])).to_series()


def flags(rows: pl.DataFrame, name: str) -> pl.Series:
    text = as_value(rows, name)
    digits = text.str.replace(",", ".").cast(pl.Float64, strict=False)
    value = rows.select(digits.fill_null(text.str.to_lowercase().replace_strict(FLAGS, default=None))).to_series()
    reject(rows, text.is_not_null() & ~value.is_in([0.0, 1.0]).fill_null(False), f"{name} is {{{name}!r}}, not 0 or 1")
    return value == 1


def numbers(rows: pl.DataFrame, name: str) -> pl.Series:
    if rows.schema[name].is_numeric():
        return rows[name].cast(pl.Float64).fill_nan(None)
    if rows.schema[name] == pl.String:
        plain = rows[name].cast(pl.Float64, strict=False)
        if plain.is_finite().all(ignore_nulls=False):
            return plain
    text = as_value(rows, name)
    # A comma is a decimal mark only where it cannot be a thousands mark.
    grouped = text.str.contains(r"^-?[1-9]\d{0,2},\d{3}$")
    if not rows.select((text.str.contains(",") & ~grouped).any()).item():
        reject(rows, grouped, f"{name} {{{name}}} is ambiguous. Write it with a decimal point")
    column = rows.select(text.str.replace(",", ".").cast(pl.Float64, strict=False)).to_series()
    reject(rows, text.is_not_null() & column.is_null(), f"{name} is {{{name}!r}}, not a number")
    return column


def _whole(text: pl.Expr) -> pl.Expr:
    return text.str.replace(WHOLE, "$1")

"""The values of a column, as the tools that write logs spell them: ids, text, flags, numbers and lists."""

from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from llmevalrec_core.arrays import flat
from llmevalrec_core.data.rows import ORIGIN, note_rows, reject
from llmevalrec_core.data.tables import IDS
from llmevalrec_core.settings.inputs import Layout

ABSENT = [
    *("NULL", "Null", "null", "(null)", "\\N", "nil", "<nil>"),
    *("None", "none", "NONE", "(none)", "undefined", "(not set)"),
    *("NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT", "__HIVE_DEFAULT_PARTITION__"),
    *("0000-00-00", "0000-00-00 00:00:00", "1970-01-01 00:00:00", "1970-01-01T00:00:00Z"),
]
FLAGS = {"true": 1, "t": 1, "yes": 1, "y": 1, "false": 0, "f": 0, "no": 0, "n": 0}
WHOLE = r"^(\d+)\.0+$"
"""pandas writes whole numbers as 12.0 once a column has a gap, and a warehouse's decimals have nine places."""
ROUNDED = r"^\d([.,]\d+)?[eE]\+\d+$|^\d{16,}\.0$"
STRING = r'"(?:[^"\\]|\\.)*"' r"|'(?:[^'\\]|\\.)*'"
ITEM = pl.element()


@dataclass(frozen=True)
class Column:
    """Each public method gives the column as one kind of value, or refuses its first row that is none."""

    rows: pl.DataFrame
    name: str
    layout: Layout

    def text(self) -> pl.Series:
        """Null where it is blank, or a word such as NULL."""
        if self.values.dtype.is_nested():
            self.reject(self.values.is_not_null(), "is a list or an object. Export one plain value")
            return pl.Series(dtype=pl.String).extend_constant(None, len(self.values))
        text = self.values.cast(pl.String)
        if self.values.dtype.is_integer():
            return text
        text = text.str.strip_chars()
        self.note(absent := text.is_in(ABSENT), "is {value!r}, which is read as empty")
        absent |= text == ""
        return text.set(absent, None) if absent.any() else text

    def prose(self) -> pl.Series:
        """One line of text. Of a list, such as EB-NeRD's subcategories, its first item."""
        column = self
        if self.values.dtype == pl.List:
            self.note(self.values.list.len() > 1, "is a list, of which the first item is kept")
            column = self.holding(self.values.list.first())
        return self.rows.select(_one_line(pl.lit(column.text()))).to_series()

    def ids(self) -> pl.Series:
        """Ids are text: 007 keeps its zeros, and 12 is the same id in every file."""
        if self.values.dtype == pl.String:  # Millions of rows hold few ids, and as a rule all of them are plain.
            distinct = self.values.unique()
            if (distinct.str.contains(r"^[\w:/-]+$") & ~distinct.is_in(ABSENT)).fill_null(False).all():
                return self.values
        text = self.text()
        self.reject(text.is_null(), "is empty, or a word such as NULL. Give the row an id, or leave it out")
        if self.values.dtype.is_integer() or not text.str.contains(r"""[.+"']""").any():
            return text
        rounded = self.values >= 2**24 if self.values.dtype == pl.Float32 else text.str.contains(ROUNDED)
        self.reject(rounded, "{value} has lost digits, as in a spreadsheet. Export ids as text")
        self.reject(text.str.contains(r"""^([\[{]|b|\w+\()["']"""), "{value} is a printed object. Export the id alone")
        self.note(text.str.contains(WHOLE), "{value} is read as a whole number")
        return text.str.replace(WHOLE, "$1")

    def flags(self) -> pl.Series:
        if self.values.dtype == pl.Boolean:
            return self.values
        text = self.text()
        value = text.cast(pl.Float64, strict=False)
        if value.count() < text.count():
            words = text.str.to_lowercase().replace_strict(FLAGS, default=None, return_dtype=pl.Float64)
            value = text.str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(words)
        self.reject(text.is_not_null() & ~value.is_in([0.0, 1.0]).fill_null(False), "is {value!r}, not 0 or 1")
        return value == 1

    def numbers(self) -> pl.Series:
        if self.values.dtype.is_numeric():
            return self.values.cast(pl.Float64).fill_nan(None)
        if self.values.dtype == pl.String:
            plain = self.values.cast(pl.Float64, strict=False).fill_nan(None)
            if plain.count() == self.values.count():
                return plain
        text = self.text()
        # A comma is a decimal mark only where it cannot be a thousands mark.
        commas, grouped = text.str.contains(","), text.str.contains(r"^-?[1-9]\d{0,2},\d{3}$")
        if not (commas & ~grouped).any():
            self.reject(grouped, "{value} is ambiguous. Write it with a decimal point")
        self.note(commas, "{value} is read with a decimal comma")
        value = text.str.replace(",", ".").cast(pl.Float64, strict=False)
        self.reject(text.is_not_null() & value.is_null(), "is {value!r}, not a number. Write it as -1234.5")
        return value

    def id_lists(self) -> pl.Series:
        """A list column, or text such as `a b`, `a,b` or `["a", "b"]`."""
        if self.values.dtype == pl.String:
            text = self.text()
            if not (text.str.contains(r"[^0-9A-Za-z_ -]|  ").any() or text.str.contains_any(ABSENT).any()):
                return text.str.split(" ")
        lists = self._lists(r"\s,;|")
        if isinstance(kind := self.values.dtype, pl.List) and kind.inner.is_integer():
            return lists
        if lists.explode().str.contains(r"[.+'(\[{…]").any():
            for pattern, cause in [
                (r"(\.\.\.|…)$", "is cut short with '...', as numpy and pandas print a long list"),
                (r"^[\w.]*[(\[{]|^b'", "is no plain list. Write it as a JSON list, or with spaces between the items"),
                (ROUNDED, "has lost digits, as in a spreadsheet. Export ids as text"),
            ]:
                self.reject(lists.list.eval(ITEM.str.contains(pattern)).list.any(), cause)
            lists = lists.list.eval(ITEM.str.replace(WHOLE, "$1"))
        return lists

    def number_lists(self) -> pl.Series:
        """An item that is no number is null, and so is an empty list."""
        lists = self._lists(r"\s,;|").cast(pl.List(pl.Float64), strict=False)
        return self.rows.select(pl.when(lists.list.len() > 0).then(lists)).to_series()

    def phrases(self) -> pl.Series:
        """A list column, a printed list, or text with `;` or `|` between the phrases."""
        return self._lists(";|").list.eval(_one_line(ITEM))

    @cached_property
    def values(self) -> pl.Series:
        """Without the wrappers of MongoDB (`$oid`, `$date`) and BigQuery (`list`, `element`)."""
        return self.rows.select(_unwrapped(pl.col(self.name), self.rows.schema[self.name])).to_series()

    def holding(self, values: pl.Series) -> Column:
        return replace(self, rows=self.rows.with_columns(values.alias(self.name)))

    def reject(self, wrong: pl.Series, cause: str) -> None:
        if wrong.any():
            reject(self.rows.select(*ORIGIN, value=self.values), wrong, f"{self.name} {cause}")

    def note(self, changed: pl.Series, what: str) -> None:
        note_rows(self.rows.select(*ORIGIN, value=self.values), changed, f"{self.name} {what}")

    def _lists(self, marks: str) -> pl.Series:
        if isinstance(kind := self.values.dtype, pl.List | pl.Array):
            self.reject(
                self.values.is_not_null() & kind.inner.is_nested(), "holds lists or objects. Export a flat list"
            )
            lists = self.values.cast(IDS)
        else:
            lists = self.text().to_frame("text").select(_split(pl.col("text"), marks)).to_series()
        if not flat(lists).fill_null("").is_in([*ABSENT, ""]).any():
            return lists
        kept = lists.list.filter(~ITEM.is_in([*ABSENT, ""]))
        self.note(kept.list.len() < lists.list.len(), "holds empty items, which are left out")
        return kept


def _one_line(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(r"[\s\x00]{2,}|[\s\x00&&[^ ]]", " ").str.strip_chars().str.normalize()


def _split(text: pl.Expr, marks: str) -> pl.Expr:
    """In brackets, as JSON, Python and PostgreSQL print a list, commas part the items and quotes guard them."""
    bracketed = text.str.contains(r"(?s)^[\[({].*[\])}]$")
    inside = pl.when(bracketed).then(text.str.slice(1).str.head(-1).str.replace_all(r"np\.\w+\(([^()]*)\)", "$1"))
    listed = inside.str.extract_all(rf"{STRING}|[^\s,{marks}][^,{marks}]*")
    bare = pl.when(~bracketed).then(text).str.extract_all(rf"[^\s{marks}][^{marks}]*")
    quoted = pl.when(ITEM.str.contains(f"^(?:{STRING})$")).then(ITEM)
    item = pl.coalesce(quoted.str.json_path_match("$"), quoted.str.slice(1).str.head(-1), ITEM.str.strip_chars())
    return pl.coalesce(listed, bare).list.eval(item)


def _unwrapped(values: pl.Expr, kind: object) -> pl.Expr:
    if isinstance(kind, pl.Struct) and len(kind.fields) == 1:
        return _unwrapped(values.struct[0], kind.fields[0].dtype)
    if isinstance(kind, pl.List) and kind.inner == pl.Struct:
        return values.list.eval(_unwrapped(ITEM, kind.inner))
    return values

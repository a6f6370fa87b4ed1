"""From a file to rows that remember where they came from, so that a refusal or a note can point at one."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import Any

import polars as pl

from llmevalrec_core.data.files import File
from llmevalrec_core.errors import InputError

ORIGIN = ["_file", "_row"]
SEPARATORS = ",;\t|"
LINES_ABOVE_HEADER = 20
BLOCK = 2**24
QUOTED = r'"(?:[^"]|"")*"'

_notes: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def reject(rows: pl.DataFrame, wrong: pl.Expr | pl.Series, cause: str) -> None:
    """Raises for the first row that is `wrong`. `cause` may quote its values, as `{column}`."""
    if found := _first(rows, wrong, cause):
        raise InputError(found)


def note_rows(rows: pl.DataFrame, changed: pl.Expr | pl.Series, what: str) -> None:
    if _notes.get() is not None and (found := _first(rows, changed, what)):
        note(found)


def note(text: str) -> None:
    if (notes := _notes.get()) is not None and text not in notes:
        notes.append(text)


@contextmanager
def noting() -> Iterator[list[str]]:
    """Collects what the readers drop or reinterpret. Elsewhere they spare the time to look for it."""
    with _notes.set(notes := list[str]()):
        yield notes


def plain_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", re.sub(r"(?<=[a-z])(?=I[dD]$)", "_", name.strip())).lower()


def opening_lines(file: File) -> list[str]:
    """Enough of a text file to tell its format by."""
    return [] if file.is_parquet else [line.decode() for line in islice(io.BytesIO(file.utf8), LINES_ABOVE_HEADER)]


def is_json(file: File) -> bool:
    return not file.is_parquet and bool(re.match(rb"\s*(\[\s*)?\{", file.utf8))


def read_rows(file: File, known: Collection[str], fewest: int, unheaded: Mapping[str, Sequence[str]]) -> pl.DataFrame:
    """Reads Parquet, JSON or delimited text, whose values stay text.

    A header is the first line with `fewest` of the `known` names. `unheaded` has the names of the fields of
    tab-separated files that have none, by a pattern that their rows match.
    """
    if file.is_parquet:
        return located(file, pl.read_parquet(file.data))
    if is_json(file):
        return _read_json(file)
    lines = opening_lines(file)
    for skip, line in enumerate(lines):
        for separator in SEPARATORS:
            header = next(csv.reader([line[:50_000].rstrip(f" {separator}\n")], delimiter=separator))
            if len(set(known).intersection(map(plain_name, header))) >= fewest:
                # Under a lone name, a comma is text.
                return _read_delimited(file, skip, header, separator if len(header) > 1 else "\t", headed=True)
        for pattern, names in unheaded.items():
            # A header that we do not know, or a damaged first row, is no title to pass over.
            if re.match(pattern, line) and not re.search(r"(?m)(\S\t+){2}\S|^\w*\d\t\S", "".join(lines[:skip])):
                width = max(line.rstrip().count("\t") + 1, min(line.count("\t") + 1, len(names)))
                return _read_delimited(file, skip, names[:width], "\t", headed=False)
    if not (first := next((line.strip() for line in lines if line.strip()), None)):
        raise InputError(f"{file.name}: the file is empty.")
    raise InputError(
        f"{file.name}, row 1: {first[:60]!r} is no header that we know, nor the start of JSON, nor a row of MIND's "
        "with tabs between all its fields. Start the file with the columns' names, and map yours with --columns."
    )


def read_lines(file: File) -> pl.DataFrame:
    """The column `line`, without blank lines and the backticks around a pasted code block."""
    return located(file, pl.read_lines(file.utf8)).filter(~pl.col("line").str.contains(r"^\s*(```\w*)?$"))


def decoded(file: File, first_row: int = 1) -> Any:
    """JSON that nests too deeply for a table."""
    try:
        return json.loads(file.utf8.decode())
    except json.JSONDecodeError as error:
        row = first_row + error.lineno - 1
        raise InputError(f"{file.name}, row {row}: not JSON ({error.msg}, column {error.colno}).") from error


def located(file: File, rows: pl.DataFrame, first: int = 1) -> pl.DataFrame:
    return rows.with_row_index("_row", offset=first).with_columns(_file=pl.lit(file.name, pl.Categorical))


def _first(rows: pl.DataFrame, chosen: pl.Expr | pl.Series, text: str) -> str | None:
    chosen = chosen if isinstance(chosen, pl.Series) else rows.select(chosen).to_series()
    if not chosen.any():
        return None
    found = rows.filter(chosen)
    row, others = found.row(0, named=True), f" ({found.height - 1:,} more like it)" * (found.height > 1)
    return f"{row['_file']}, row {row['_row']}: {text.format_map(row)}{others}."


def _read_json(file: File) -> pl.DataFrame:
    if re.match(rb"\s*\[", file.utf8):
        try:
            return located(file, pl.read_json(file.utf8, infer_schema_length=None))
        except pl.exceptions.ComputeError:
            decoded(file)  # Names the row, unless Python takes what JSON does not.
            reject(read_lines(file), pl.col("line").str.contains(r"\b(NaN|Infinity)\b"), "JSON has null for NaN")
            raise
    try:
        return located(file, pl.read_ndjson(file.utf8, infer_schema_length=None))
    except pl.exceptions.ComputeError:
        unreadable = pl.col("line").str.json_path_match("$").is_null()
        reject(read_lines(file), unreadable, "not valid JSON. Each line holds one object, with null in place of NaN")
        raise


def _read_delimited(file: File, skip: int, header: Sequence[str], separator: str, *, headed: bool) -> pl.DataFrame:
    """Polars fills short rows and mends stray quotation marks without a word, so every row is checked first."""
    if skip:
        note(f"{file.name}: the text above row {skip + 1} is passed over.")
    text, skip, mark, width = file.utf8, skip + headed, re.escape(separator), len(header)
    start = sum(map(len, islice(io.BytesIO(text), skip)))
    # A tab and a line break in one quoted field are two rows of an unquoted file, run together.
    quoted = r'"(?:[^"\t]|"")*"|"(?:[^"\n]|"")*"' if separator == "\t" else QUOTED
    # Most large files have no quotation mark, and the same separators in each line.
    marks = text.translate(None, bytes(set(range(256)) - {*b'"\n', ord(separator)}))
    is_plain = text.endswith(b"\n") and not marks.replace((separator * (width - 1) + "\n").encode(), b"")
    fault, quote = None if is_plain else _first_fault(text, start, rf'{quoted}|[^"{mark}\n]*', mark, width), True
    if fault is not None:
        if escaped := re.search(rf'"(?<![^{mark}\n]")[^"\t\n]*\\"'.encode(), text):
            row = text.count(b"\n", 0, escaped.start()) + 1
            raise InputError(
                f"{file.name}, row {row}: a backslash escapes a quotation mark. Double the mark instead "
                "(in Spark, escape='\"'), or export Parquet."
            )
        if separator == "\t":  # Such exports seldom quote, and MIND never does.
            fault, quote = _first_fault(text, start, r"[^\t\n]*", mark, width), False
        else:
            text = text[:start] + _requoted(text[start:], mark)
            fault = _first_fault(text, start, rf'{QUOTED}|[^"{mark}\n]*', mark, width)
    if fault is not None:
        row = text.count(b"\n", 0, fault) + 1
        raise InputError(f"{file.name}, row {row}: {_cause(text[fault : fault + BLOCK], separator, quote, width)}.")
    names = [name if header.count(name) == 1 else name + " " * number for number, name in enumerate(header)]
    rows = pl.read_csv(
        text,
        has_header=False,
        skip_lines=skip,
        separator=separator,
        quote_char='"' if quote else None,
        schema=dict.fromkeys(names, pl.String),
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
        raise_if_empty=False,
    )
    filled = pl.any_horizontal(pl.exclude(ORIGIN).str.contains(r"[^ \t`]"))
    return located(file, rows, first=skip + 1).filter(filled)


def _first_fault(text: bytes, start: int, field: str, mark: str, width: int) -> int | None:
    """Where the first row begins that is neither `width` such fields nor blank. Backticks close a pasted block."""
    row = rf'(?:{field})(?:{mark}(?:{field})){{{width - 1}}}(?:{mark}(?:""| *))*|[ \t`{mark}]*'
    while start < len(text):
        block = text[start : text.find(b"\n", start + BLOCK) + 1 or None]
        rest = pl.Series([block]).cast(pl.String).str.replace(rf"\A(?:(?:{row})(?:\n|\z))*", "").str.len_bytes()[0]
        if rest == len(block):
            return start
        start += len(block) - rest
    return None


def _requoted(text: bytes, mark: str) -> bytes:
    """People type a quotation mark bare inside a field, and spaces around a quoted one. Polars takes neither."""
    field = rf'(?<![^{mark}\n])(?: *({QUOTED}) *|([^"{mark}\n]+"[^{mark}\n]*))'
    return re.sub(field.encode(), lambda found: found[1] or b'"%s"' % found[2].replace(b'"', b'""'), text)


def _cause(text: bytes, separator: str, quote: bool, width: int) -> str:
    lines = io.StringIO(text.decode(errors="ignore"))
    try:
        fields = next(csv.reader(lines, delimiter=separator, strict=True)) if quote else next(lines).split(separator)
    except csv.Error:
        return "a stray quotation mark. Put the field in quotes, and double those inside it"
    if len(fields) < width:
        return f"{len(fields)} of {width} fields. Mend the row, or put text that holds a line break in quotes"
    return f"more fields than {width}. Put text that holds {separator!r} in quotes"

"""From a file to rows that remember where they came from, so that a complaint can point at one."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Literal

import polars as pl

from llmevalrec_core.data.files import File
from llmevalrec_core.errors import InputError

ORIGIN = ["_file", "_row"]
SEPARATORS = ",;\t|"
LINES_ABOVE_HEADER = 20
BLOCK = 2**26


def reject(rows: pl.DataFrame, wrong: pl.Expr | pl.Series, cause: str) -> None:
    """Raises for the first row that is `wrong`. `cause` may quote its values, as `{column}`."""
    bad = rows.filter(wrong)
    if bad.height:
        row = bad.row(0, named=True)
        others = f" ({bad.height - 1:,} more like it)" if bad.height > 1 else ""
        raise InputError(f"{row['_file']}, row {row['_row']}: {cause.format_map(row)}{others}.")


def require(file: File, rows: pl.DataFrame, *columns: str) -> None:
    if missing := [name for name in columns if name not in rows.columns]:
        found = ", ".join(name for name in rows.columns if name not in ORIGIN)
        raise InputError(
            f"{file.name}: no column {missing[0]!r} among {found}. "
            f"If it has another name, pass --columns {missing[0]}=NAME."
        )


def opening_lines(file: File) -> list[str]:
    """Enough of a text file to tell its format by."""
    return [] if file.is_parquet else [line.decode() for line in islice(io.BytesIO(file.utf8), LINES_ABOVE_HEADER)]


def read_table(file: File, known: Collection[str], columns: Mapping[str, str], fewest: int = 2) -> pl.DataFrame:
    """Reads Parquet, JSON Lines or CSV. `columns` maps our names to the file's; letter case does not count.

    A CSV's header is the first line with `fewest` of the `known` names, and its values stay text.
    """
    ours = {_plain(theirs): name for name, theirs in columns.items() if name in known}
    with _reading(file):
        if file.is_parquet:
            rows = _located(file, pl.read_parquet(file.data))
        elif re.match(rb"\s*(\[\s*)?\{", file.utf8):
            rows = _read_json(file)
        else:
            rows = _read_csv(file, [*known, *ours], fewest)
    found = {_plain(name): name for name in rows.columns if name not in ORIGIN}
    chosen = found | {name: found[theirs] for theirs, name in ours.items() if theirs in found}
    return rows.select(*ORIGIN, *(pl.nth(rows.columns.index(old)).alias(new) for new, old in chosen.items()))


def read_lines(file: File, skip: int = 0) -> pl.DataFrame:
    """The lines that are not blank, as the column `line`."""
    return pl.concat(line_blocks(file, skip))


def line_blocks(file: File, skip: int = 0) -> Iterator[pl.DataFrame]:
    """The same in blocks, so that a large file's text and the tables made from it are never all held at once."""
    text, start, first = file.utf8, 0, 1
    while start < len(text):
        end = text.find(b"\n", start + BLOCK) + 1 or len(text)
        with _reading(file):
            lines = _located(file, pl.read_lines(text[start:end]), first)
        yield lines.filter(pl.col("_row") > skip, pl.col("line").str.contains(r"\S"))
        start, first = end, first + lines.height


def split_fields(lines: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Splits lines at tabs. Quotes are text, as in MIND, unless a spreadsheet has plainly put them there."""
    fields = pl.col("line").str.split_exact("\t", len(names) - 1).struct.rename_fields(names)
    rows = lines.select(*ORIGIN, fields.alias("fields")).unnest("fields")
    if not lines["line"].str.contains('"', literal=True).any():
        return rows
    field = pl.col(names)
    quoted = field.str.contains(r'^"(?:[^"]|"")*"$')
    stray = pl.any_horizontal(field.str.contains('"', literal=True) & ~quoted).any()
    telling = lines["line"].str.contains(r'^"|[^\t]""|""[^\t]').any()
    if rows.select(stray).item() or not telling:
        return rows
    return rows.with_columns(field.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"'))


def _read_json(file: File) -> pl.DataFrame:
    if re.match(rb"\s*\[", file.utf8):
        return _located(file, pl.read_json(file.utf8, infer_schema_length=None))
    try:
        return _located(file, pl.read_ndjson(file.utf8, infer_schema_length=None))
    except pl.exceptions.ComputeError:
        unreadable = pl.col("line").str.json_path_match("$").is_null()
        reject(read_lines(file), unreadable, "not valid JSON. Each line holds one object, with null in place of NaN")
        raise


def _read_csv(file: File, known: list[str], fewest: int) -> pl.DataFrame:
    skip, separator, header = _find_header(file, known, fewest)
    names = [name if name.strip() else f"column {number}" for number, name in enumerate(header, 1)]
    if repeated := [name for name in known if [*map(_plain, names)].count(name) > 1]:
        raise InputError(f"{file.name}, row {skip + 1}: two columns are called {repeated[0]!r}.")
    names = [name if names.count(name) == 1 else f"{name} {number}" for number, name in enumerate(names, 1)]
    read = partial(
        pl.read_csv,
        has_header=False,
        separator=separator,
        schema=dict.fromkeys([*names, "_overflow"], pl.String),
        truncate_ragged_lines=True,
        missing_columns="insert",
        raise_if_empty=False,
    )
    try:
        rows = read(file.utf8, skip_lines=skip + 1)
    except pl.exceptions.ComputeError:
        rows = read(_requoted(file, skip + 1, separator))
    rows = _located(file, rows, first=skip + 2)
    cause = f"more fields than the header's {len(names)}. Put text that holds {separator!r} in quotes"
    reject(rows, pl.col("_overflow").str.contains(r"\S"), cause)
    filled = pl.any_horizontal(pl.exclude(ORIGIN).str.contains(r"[^\s`]"))  # Backticks close a pasted code block.
    return rows.drop("_overflow").filter(filled)


def _requoted(file: File, skip: int, separator: str) -> bytes:
    """Polars wants every quotation mark escaped. People type them bare, and tab-separated exports never quote."""
    quoting: Literal[0, 3] = csv.QUOTE_NONE if separator == "\t" else csv.QUOTE_MINIMAL
    lines = islice(io.StringIO(file.utf8.decode()), skip, None)
    records, text = csv.reader(lines, delimiter=separator, quoting=quoting, strict=True), io.StringIO()
    row = skip
    try:
        for record in records:
            csv.writer(text, delimiter=separator, lineterminator="\n").writerow(record)
            row += 1
    except csv.Error as error:
        cause = "a stray quotation mark. Put the field in quotes, and double those inside it"
        raise InputError(f"{file.name}, row {row + 1}: {cause}.") from error
    return text.getvalue().encode()


def _find_header(file: File, known: list[str], fewest: int) -> tuple[int, str, list[str]]:
    lines = opening_lines(file)
    for skip, line in enumerate(lines):
        for separator in SEPARATORS:
            header = next(csv.reader([line[:50_000].strip("\n")], delimiter=separator))
            if len(set(known).intersection(map(_plain, header))) >= fewest:
                # Under a lone name, a comma is text.
                return skip, separator if len(header) > 1 else "\t", header
    first = next((line.strip() for line in lines if line.strip()), None)
    if first is None:
        raise InputError(f"{file.name}: the file is empty.")
    raise InputError(
        f"{file.name}, row 1: {first[:60]!r} is no header that we know, nor a row of MIND's, which has tabs between "
        f"its fields. Name the columns ({', '.join(known[:5])}, ...), or pass --columns OURS=YOURS."
    )


def _plain(name: str) -> str:
    return re.sub(r"[\s-]+", "_", re.sub(r"(?<=[a-z])(?=I[dD]$)", "_", name.strip())).lower()


def _located(file: File, rows: pl.DataFrame, first: int = 1) -> pl.DataFrame:
    return rows.with_row_index("_row", offset=first).with_columns(_file=pl.lit(file.name, pl.Categorical))


@contextmanager
def _reading(file: File) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, csv.Error) as error:
        raise InputError(f"{file.name}: cannot be read: {str(error).splitlines()[0]}") from error

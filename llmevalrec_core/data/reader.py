"""The one place that turns a table, in any format, into our columns."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

import polars as pl

from llmevalrec_core.data.columns import Column
from llmevalrec_core.data.files import File, partitions, read_files
from llmevalrec_core.data.rows import ORIGIN, is_json, note, plain_name, read_rows
from llmevalrec_core.errors import InputError
from llmevalrec_core.settings.inputs import Layout

type Kind = Callable[[Column], pl.Series]


@dataclass(frozen=True)
class Table:
    """Our columns, each with the kind of value that it holds. A file is told by the first."""

    required: Mapping[str, Kind]
    optional: Mapping[str, Kind] = field(default_factory=dict)
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The names under which public data sets have a column, the surest first."""
    unheaded: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a file with no header: a pattern that its rows match, and the names of their fields."""

    @property
    def kinds(self) -> dict[str, Kind]:
        return {**self.required, **self.optional}

    def names_of(self, ours: str, layout: Layout) -> list[str]:
        mapped = [plain_name(layout.columns[ours])] if ours in layout.columns else []
        return [*mapped, *self.aliases.get(ours, [ours])]


def read_table(
    path: str,
    layout: Layout,
    *tables: Table,
    may_lack: Collection[str] = (),
    special: Callable[[File], pl.DataFrame | None] = lambda file: None,
) -> pl.DataFrame:
    """The rows of all parts, with those columns of the first fitting table that any part has.

    It is no fault that a file lacks what `layout` maps to a column in `may_lack`. `special` reads files of a format
    that is no table, and gives None for the others.
    """
    names = [name for table in tables for ours in table.kinds for name in table.names_of(ours, layout)]
    known, fewest = dict.fromkeys(names), min(2, *(len(table.required) for table in tables))
    unheaded = {pattern: fields for table in tables for pattern, fields in table.unheaded.items()}
    parts: dict[tuple[str, bool], pl.DataFrame] = {}
    for file in read_files(path):
        try:
            rows = special(file)
            rows = read_rows(file, known, fewest, unheaded) if rows is None else rows
            parts[file.name, is_json(file)] = _in_our_columns(file, rows, layout, tables, may_lack)
        except pl.exceptions.PolarsError as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{file.name}: cannot be read ({cause}). Export it again, in plain types.") from error
    whole = pl.concat(parts.values(), how="diagonal_relaxed")
    for (name, omits_empty), part in parts.items():
        for lacking in whole.drop(part.columns).columns:
            # An empty list of clicks is a statement, which a table without the column has not made.
            if lacking in ("clicks", "history") and not omits_empty:
                raise InputError(f"{name} has no column {lacking!r}, as other parts have. Export all parts alike.")
            note(f"{name} has no column {lacking!r}, as other parts have, so it is read as empty.")
    return whole


def _in_our_columns(
    file: File, rows: pl.DataFrame, layout: Layout, tables: Sequence[Table], may_lack: Collection[str]
) -> pl.DataFrame:
    own = [name for name in rows.columns if name not in ORIGIN]
    folders = {name: pl.lit(unquote(value)) for name, value in partitions(file) if name not in own}
    rows, found = rows.with_columns(**folders), {plain_name(name): name for name in [*folders, *own]}

    def source(table: Table, ours: str) -> str | None:
        taken = [plain_name(name) for other, name in layout.columns.items() if other != ours and ours in table.optional]
        return next((name for name in table.names_of(ours, layout) if name in found and name not in taken), None)

    table = next((table for table in tables if source(table, next(iter(table.required)))), tables[-1])
    sources = {ours: name for ours in table.kinds if (name := source(table, ours))}
    for ours in table.kinds:
        if ours not in sources and (ours in table.required or (ours in layout.columns and ours not in may_lack)):
            raise InputError(
                f"{file.name}: no column {layout.columns.get(ours, ours)!r} among {', '.join(own)}. "
                f"If it has another name, pass --columns {ours}=NAME."
            )
    for ours, name in sources.items():
        if [*map(plain_name, own)].count(name) > 1:
            raise InputError(f"{file.name}: two columns are called {name!r}. Rename one.")
        if found[name] in folders or name not in (ours, plain_name(layout.columns.get(ours, ""))):
            note(f"{file.name}: {ours} is read from {found[name]!r}{' in the path' * (found[name] in folders)}.")
    if unused := [name for name in own if name.strip() and plain_name(name) not in sources.values()]:
        note(f"{file.name}: these columns are not used: {', '.join(unused)}.")
    rows = rows.select(*ORIGIN, **{ours: rows[found[name]] for ours, name in sources.items()})
    return rows.with_columns(table.kinds[ours](Column(rows, ours, layout)).alias(ours) for ours in sources)

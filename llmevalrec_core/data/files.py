"""Input files: local or on S3, gzipped or not, whole or as a folder of parts."""

import gzip
import hashlib
import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from llmevalrec_core.errors import InputError
from llmevalrec_core.store import open_store

ARCHIVES = (b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh9", b"7z\xbc\xaf")
LAKE_TABLE = re.compile(r"(^|/)(_delta_log/|\.hoodie/|metadata/.*\.metadata\.json$)")
"""The log of such a table says which of the files beside it still count."""


@dataclass(frozen=True)
class File:
    name: str
    data: bytes

    @property
    def is_parquet(self) -> bool:
        return self.data.startswith(b"PAR1")

    @cached_property
    def utf8(self) -> bytes:
        """The text, checked, with no byte-order mark and with `\\n` between lines."""
        if self.data.startswith(ARCHIVES):
            raise InputError(f"{self.name} is an archive or a workbook. Unpack it, or save the sheet as CSV.")
        if self.data.isascii() and b"\r" not in self.data:  # Spares a large log two copies.
            return self.data
        try:
            return io.TextIOWrapper(io.BytesIO(self.data), encoding="utf-8-sig").read().encode()
        except UnicodeDecodeError as error:
            row = self.data.count(b"\n", 0, error.start) + 1
            raise InputError(f"{self.name}, row {row}: the text is not UTF-8. Save it as UTF-8.") from error


def find_files(path: str) -> Iterator[File]:
    """The file at `path`, or the parts in the folder there, or nothing."""
    folder, slash, name = path.rpartition("/")
    if name and folder != "s3:/" and (data := open_store(folder + slash).get(name)) is not None:
        yield _unpacked(path, data)
        return
    store, table = open_store(path), re.sub(r"(/[^/=]+=[^/]*)+/?$", "", path)
    keys = store.listing()
    if any(map(LAKE_TABLE.search, keys)) or (table != path and open_store(table).listing("_delta_log")):
        raise InputError(
            f"{table} is a Delta, Iceberg or Hudi table, whose folder still holds deleted rows. Export its current "
            "rows, as with polars.read_delta(PATH).write_parquet(FILE)."
        )
    for key in keys:
        # Spark and its kin leave markers such as _SUCCESS among the parts.
        if not any(step.startswith(("_", ".")) for step in key.split("/")) and (data := store.get(key)):
            yield _unpacked(f"{path.rstrip('/')}/{key}", data)


def read_files(path: str) -> Iterator[File]:
    found = False
    for file in find_files(path):
        found = True
        yield file
    if not found:
        raise InputError(f"{path}: no such file.")


def beside(path: str, name: str) -> str:
    folder, slash, _ = path.rstrip("/").rpartition("/")
    return folder + slash + name


def history_path(behaviors: str) -> str:
    """Where EB-NeRD keeps the histories of a log."""
    return beside(behaviors, "history.parquet")


def fingerprint(*paths: str) -> str:
    """Changes when the bytes at the paths do, or the partition that a part stands in."""
    digest = hashlib.sha256()
    for path in paths:
        digest.update(b"|")
        for file in find_files(path):
            digest.update(hashlib.sha256(file.data).digest() + "".join(map("=".join, partitions(file))).encode())
    return digest.hexdigest()


def partitions(file: File) -> list[tuple[str, str]]:
    """The columns that Hive and Spark write as folders, such as `category=sport/`."""
    return re.findall(r"([^/=]+)=([^/]*)/", file.name)


def _unpacked(name: str, data: bytes) -> File:
    try:
        return File(name, gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name}: not a whole gzip file ({error}).") from error

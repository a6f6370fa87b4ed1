"""One store of named bytes, on a folder or an S3-compatible bucket."""

import glob
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Protocol

from llmevalrec_core.errors import StoreError

WRITE_ATTEMPTS = 10


@dataclass(frozen=True, order=True)
class Entry:
    key: str
    size: int
    modified: datetime
    stamp: str
    """Changes when the file does."""


class Store(Protocol):
    """Keys are paths with `/`. A write is whole or absent."""

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, data: bytes) -> None: ...

    def create(self, key: str, data: bytes) -> bool:
        """Writes unless the key exists, and says whether it did. Of several writers at once, one wins."""

    def entries(self, path: str) -> list[Entry]:
        """The file at `path`, or those in the folder there, sorted. A `?` stands for any character."""

    def listing(self, folder: str = "") -> list[str]:
        """Every key under `folder`, sorted."""

    def delete(self, key: str) -> None: ...


def open_store(address: str) -> Store:
    return _open_bucket(address) if is_remote(address) else FolderStore(Path(address).expanduser())


def is_remote(address: str) -> bool:
    return address.startswith("s3://")


def whole_path(address: str) -> str:
    return address.rstrip("/") if is_remote(address) else str(Path(address).expanduser().resolve())


@cache
def _open_bucket(address: str) -> Store:
    from llmevalrec_core.store.s3 import S3Store  # boto3 is slow to import

    return S3Store(address)


@dataclass(frozen=True)
class FolderStore:
    root: Path

    def get(self, key: str) -> bytes | None:
        try:
            return (self.root / key).read_bytes()
        except FileNotFoundError, IsADirectoryError, NotADirectoryError:
            return None
        except OSError as error:
            raise StoreError(f"Cannot read {self.root / key}: {error.strerror}.") from error

    def put(self, key: str, data: bytes) -> None:
        self._write(key, data, Path.replace)

    def create(self, key: str, data: bytes) -> bool:
        def link(draft: Path, path: Path) -> bool:
            with suppress(FileExistsError):
                path.hardlink_to(draft)
                return True
            return False

        return bool(self._write(key, data, link))

    def entries(self, path: str) -> list[Entry]:
        found = []
        for match in self.root.glob(glob.escape(path).replace("[?]", "?")):
            for file in [match] if match.is_file() else _files_in(match):
                with suppress(FileNotFoundError):  # It may be gone by now.
                    facts = file.stat()
                    modified = datetime.fromtimestamp(facts.st_mtime, UTC)
                    # A copy can keep its size and its old time of modification, but not its ctime.
                    found.append(Entry(self._key(file), facts.st_size, modified, str(facts.st_ctime_ns)))
        return sorted(found)

    def listing(self, folder: str = "") -> list[str]:
        return sorted(map(self._key, _files_in(self.root / folder)))

    def delete(self, key: str) -> None:
        (self.root / key).unlink(missing_ok=True)
        with suppress(OSError):  # Unless the folder holds more.
            (self.root / key).parent.rmdir()

    def _write(self, key: str, data: bytes, place: Callable[[Path, Path], object]) -> object:
        path = self.root / key
        draft = path.with_name(f".{uuid.uuid4().hex}")
        try:
            _write_with_folder(draft, data)
            return place(draft, path)
        except OSError as error:
            raise StoreError(f"Cannot write {path}: {error.strerror}.") from error
        finally:
            with suppress(OSError):
                draft.unlink()

    def _key(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()


def _write_with_folder(path: Path, data: bytes, attempts: int = WRITE_ATTEMPTS) -> None:
    """Until the file is in it, the folder may go with another's `delete`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    except FileNotFoundError, FileExistsError:
        if attempts == 1:
            raise
        _write_with_folder(path, data, attempts - 1)


def _files_in(folder: Path) -> Iterator[Path]:
    """From one reading of each folder. A second look at a file would miss both it and the one that replaced it."""
    return (Path(parent, name) for parent, _, names in os.walk(folder) for name in names if not name.startswith("."))

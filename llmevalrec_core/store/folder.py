"""The store on a local folder."""

import glob
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from llmevalrec_core.errors import StoreError
from llmevalrec_core.store.entries import Entry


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
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(data)
            return place(draft, path)
        except OSError as error:
            raise StoreError(f"Cannot write {path}: {error.strerror}.") from error
        finally:
            with suppress(OSError):
                draft.unlink()

    def _key(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()


def _files_in(folder: Path) -> Iterator[Path]:
    return (path for path in folder.rglob("[!.]*") if path.is_file())

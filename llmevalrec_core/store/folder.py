"""The store on a local folder."""

import uuid
from dataclasses import dataclass
from pathlib import Path

from llmevalrec_core.errors import StoreError


@dataclass(frozen=True)
class FolderStore:
    root: Path

    def get(self, key: str) -> bytes | None:
        try:
            return (self.root / key).read_bytes()
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            return None
        except OSError as error:
            raise StoreError(f"Cannot read {self.root / key}: {error.strerror}.") from error

    def put(self, key: str, data: bytes) -> None:
        path = self.root / key
        draft = path.with_name(f".{uuid.uuid4().hex}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(data)
            draft.replace(path)
        except OSError as error:
            raise StoreError(f"Cannot write {path}: {error.strerror}.") from error

    def listing(self, folder: str = "") -> list[str]:
        paths = (self.root / folder).rglob("[!.]*")
        return sorted(path.relative_to(self.root).as_posix() for path in paths if path.is_file())

    def delete(self, key: str) -> None:
        (self.root / key).unlink(missing_ok=True)

"""One store of named bytes, on a folder or an S3-compatible bucket."""

from functools import cache
from pathlib import Path
from typing import Protocol

from llmevalrec_core.store.entries import Entry
from llmevalrec_core.store.folder import FolderStore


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


@cache
def _open_bucket(address: str) -> Store:
    from llmevalrec_core.store.s3 import S3Store  # boto3 is slow to import

    return S3Store(address)

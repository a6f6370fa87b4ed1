"""The store on an S3-compatible bucket. boto3's own variables choose the endpoint and the credentials."""

from collections.abc import Iterator
from contextlib import contextmanager

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from llmevalrec_core.errors import StoreError

CONFIG = Config(retries={"mode": "standard", "max_attempts": 5}, connect_timeout=10, max_pool_connections=64)


class S3Store:
    def __init__(self, address: str) -> None:
        self._bucket, _, folder = address.removeprefix("s3://").partition("/")
        self._prefix = _as_prefix(folder)
        with self._reporting("open", ""):
            self._client = boto3.Session().client("s3", config=CONFIG)

    def get(self, key: str) -> bytes | None:
        with self._reporting("read", key):
            try:
                return self._client.get_object(Bucket=self._bucket, Key=self._prefix + key)["Body"].read()
            except self._client.exceptions.NoSuchKey:
                return None

    def put(self, key: str, data: bytes) -> None:
        with self._reporting("write", key):
            self._client.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=data)

    def listing(self, folder: str = "") -> list[str]:
        with self._reporting("list", folder):
            paginator = self._client.get_paginator("list_objects_v2")
            pages = paginator.paginate(Bucket=self._bucket, Prefix=self._prefix + _as_prefix(folder))
            names = [item["Key"] for page in pages for item in page.get("Contents", [])]
        return sorted(name.removeprefix(self._prefix) for name in names if not name.endswith("/"))

    def delete(self, key: str) -> None:
        with self._reporting("delete", key):
            self._client.delete_object(Bucket=self._bucket, Key=self._prefix + key)

    @contextmanager
    def _reporting(self, action: str, key: str) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError) as error:
            raise StoreError(f"Cannot {action} s3://{self._bucket}/{self._prefix}{key}: {error}") from error


def _as_prefix(folder: str) -> str:
    return f"{folder.strip('/')}/".lstrip("/")

"""The store on an S3-compatible bucket. boto3's own variables choose the endpoint and the credentials."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError, IncompleteReadError
from botocore.exceptions import ConnectionError as NoConnection
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from llmevalrec_core.errors import StoreError, StoreOutage
from llmevalrec_core.store import Entry

SILENCE = 60
"""Seconds without a byte, after which a transfer counts as broken."""
ATTEMPTS = 8
"""Their pauses come to a minute on average in boto3's legacy mode, and to three seconds in its standard one."""
TRANSIENT = (NoConnection, HTTPClientError, IncompleteReadError)
TAKEN = ("PreconditionFailed", "ConditionalRequestConflict")


class S3Store:
    def __init__(self, address: str) -> None:
        self._bucket, _, folder = address.removeprefix("s3://").partition("/")
        self._prefix = _as_prefix(folder)
        config = Config(
            retries={"mode": "legacy", "total_max_attempts": int(os.environ.get("AWS_MAX_ATTEMPTS", ATTEMPTS))},
            connect_timeout=10,
            read_timeout=SILENCE,
            max_pool_connections=64,
        )
        with self._reporting("open", ""):
            self._client = boto3.Session().client("s3", config=config)

    def get(self, key: str) -> bytes | None:
        with self._reporting("read", key):
            try:
                return self._download(key)
            except self._client.exceptions.NoSuchKey:
                return None

    def put(self, key: str, data: bytes) -> None:
        kind = "text/html" if key.endswith(".html") else "application/octet-stream"  # So that a browser shows it.
        with self._reporting("write", key):
            self._client.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=data, ContentType=kind)

    def create(self, key: str, data: bytes) -> bool:
        with self._reporting("write", key):
            try:
                self._client.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=data, IfNoneMatch="*")
            except ClientError as error:
                if error.response["Error"]["Code"] in TAKEN:
                    return False
                raise
        return True

    def entries(self, path: str) -> list[Entry]:
        pattern = re.compile(re.escape(path).replace(r"\?", "[^/]") + "(/.+)?")
        return [entry for entry in self._starting(path.partition("?")[0]) if pattern.fullmatch(entry.key)]

    def listing(self, folder: str = "") -> list[str]:
        return [entry.key for entry in self._starting(_as_prefix(folder))]

    def delete(self, key: str) -> None:
        with self._reporting("delete", key):
            self._client.delete_object(Bucket=self._bucket, Key=self._prefix + key)

    # boto3 retries a request, but not a body that breaks off or stalls.
    @retry(retry=retry_if_exception_type(StoreOutage), stop=stop_after_attempt(3), reraise=True)
    def _download(self, key: str) -> bytes:
        body = self._client.get_object(Bucket=self._bucket, Key=self._prefix + key)["Body"]
        with self._reporting("read", key):
            return body.read()

    def _starting(self, start: str) -> list[Entry]:
        with self._reporting("list", start):
            paginator = self._client.get_paginator("list_objects_v2")
            pages = paginator.paginate(Bucket=self._bucket, Prefix=self._prefix + start)
            return sorted(
                Entry(item["Key"].removeprefix(self._prefix), item["Size"], item["LastModified"], item["ETag"])
                for page in pages
                for item in page.get("Contents", [])
                if not item["Key"].endswith("/")
            )

    @contextmanager
    def _reporting(self, action: str, key: str) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError) as error:
            kind = StoreOutage if isinstance(error, TRANSIENT) else StoreError
            raise kind(f"Cannot {action} s3://{self._bucket}/{self._prefix}{key}: {error}") from error


def _as_prefix(folder: str) -> str:
    return f"{folder.strip('/')}/".lstrip("/")

"""Temporal's own S3 driver, on a client that the standard `AWS_*` settings configure."""

import asyncio
from typing import Any
from urllib.parse import urlsplit

import boto3
from botocore.config import Config
from temporalio.contrib.aws.s3driver import S3StorageDriver, S3StorageDriverClient

from flowdrop_temporal.core.limits import MAX_STORED_BYTES


def s3_driver(address: str) -> S3StorageDriver:
    parts = urlsplit(address)
    client = _Client(prefix=f"{parts.path.strip('/')}/".removeprefix("/"))
    return S3StorageDriver(client, parts.netloc, max_payload_size=2 * MAX_STORED_BYTES)


class _Client(S3StorageDriverClient):
    """Calls boto3 in threads. Unlike an async client, it does not have to be opened and closed."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._s3: Any = boto3.client("s3", config=Config(max_pool_connections=32))

    async def object_exists(self, *, bucket: str, key: str) -> bool:
        # A rewrite renews the object's age for lifecycle rules, and needs no right to list.
        return False

    async def put_object(self, *, bucket: str, key: str, data: bytes) -> None:
        await asyncio.to_thread(
            self._s3.put_object, Bucket=bucket, Key=self._prefix + key, Body=data
        )

    async def get_object(self, *, bucket: str, key: str) -> bytes:
        found = await asyncio.to_thread(self._s3.get_object, Bucket=bucket, Key=self._prefix + key)
        return bytes(await asyncio.to_thread(found["Body"].read))

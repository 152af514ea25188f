"""Temporal's own S3 driver, on a client that the standard `AWS_*` settings configure.

Its keys say whose a blob is: `v0/ns/NAMESPACE/wt/TYPE/wi/WORKFLOW/ri/EXECUTION/d/sha256/DIGEST`.

S3 cannot delete an object only if it is old, so no writer may need a key that `gc` could take. `gc`
leaves the keys of open executions. A key that has no execution has the hour instead, and is never
written after that hour.
"""

import asyncio
import hashlib
import re
import time
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlsplit

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from temporalio.api.common.v1 import Payload
from temporalio.contrib.aws.s3driver import S3StorageDriver, S3StorageDriverClient
from temporalio.converter import StorageDriverClaim, StorageDriverStoreContext

from flowdrop_temporal.client.erasing.store import MIN_AGE, Blob, BlobStore
from flowdrop_temporal.core.limits import MAX_STORED_BYTES
from flowdrop_temporal.protocol.names import is_our_type

_KEY = re.compile(r"v0/ns/([^/]+)(?:/wt/([^/]+)/wi/.+/ri/([^/]+)|/.+)?/d/sha256/([0-9a-f]{64})")


class S3Driver(S3StorageDriver, BlobStore):
    """`address` is `s3://bucket/prefix`."""

    def __init__(self, address: str) -> None:
        parts = urlsplit(address)
        self._name, self._prefix = parts.netloc, f"{parts.path.strip('/')}/".removeprefix("/")
        self._s3: Any = boto3.client("s3", config=Config(max_pool_connections=32))
        client = _Client(self._s3, self._prefix)
        super().__init__(client, self._name, max_payload_size=2 * MAX_STORED_BYTES)

    async def store(
        self, context: StorageDriverStoreContext, payloads: Sequence[Payload]
    ) -> list[StorageDriverClaim]:
        if target := context.target:
            execution = target.run_id or f"hour-{int(time.time() // MIN_AGE)}"
            target = replace(target, id=target.id and _fitting(target.id), run_id=execution)
        return await super().store(replace(context, target=target), payloads)

    def blobs(self, namespace: str) -> list[Blob]:
        return self._listed(namespace, "v0/")

    def blobs_of(self, namespace: str, type: str, workflow_id: str) -> list[Blob]:
        # The target of a signal or of a child's result has no type.
        start, id = f"v0/ns/{_segment(namespace)}/wt", _segment(_fitting(workflow_id))
        prefixes = (f"{start}/{each}/wi/{id}/" for each in (_segment(type), "null"))
        return [blob for each in prefixes for blob in self._listed(namespace, each)]

    def shared(self, digests: Collection[str]) -> list[Blob]:
        return []

    def read(self, blob: Blob) -> Payload:
        return Payload.FromString(_get(self._s3, self._name, blob.key))

    def remove(self, blobs: Collection[Blob]) -> list[Blob]:
        def remove_one(blob: Blob) -> Blob | None:
            with suppress(FileNotFoundError), _as_os_errors():
                # A writer of the first release does write an old key again.
                found = self._s3.head_object(Bucket=self._name, Key=blob.key)
                if int(found["LastModified"].timestamp()) <= blob.written:
                    self._s3.delete_object(Bucket=self._name, Key=blob.key)
                    return blob
            return None

        with ThreadPoolExecutor(8) as pool:
            return list(filter(None, pool.map(remove_one, blobs)))

    def register(self, namespace: str, id: str) -> None:
        with _as_os_errors():
            key = f"{self._prefix}users/{_segment(namespace)}/{id}"
            self._s3.put_object(Bucket=self._name, Key=key, Body=b"")

    def users(self, namespace: str) -> dict[str, str]:
        keys = (each["Key"] for each in self._objects(f"users/{_segment(namespace)}/"))
        return {key.rpartition("/")[2]: f"s3://{self._name}/{key}" for key in keys}

    def _listed(self, namespace: str, prefix: str) -> list[Blob]:
        found = []
        for each in self._objects(prefix):
            if parts := _KEY.fullmatch(each["Key"].removeprefix(self._prefix)):
                its_namespace, type, execution, digest = parts.groups("")
                is_own = its_namespace == _segment(namespace) and (
                    type == "null" or is_our_type(type)
                )
                key, written = each["Key"], each["LastModified"].timestamp()
                blob = Blob(digest, key, each["Size"], written, "own", execution)
                found.append(blob if is_own else replace(blob, kind="foreign"))
        return found

    def _objects(self, prefix: str) -> list[dict[str, Any]]:
        with _as_os_errors():
            listing = self._s3.get_paginator("list_objects_v2")
            pages = listing.paginate(Bucket=self._name, Prefix=self._prefix + prefix)
            return [each for page in pages for each in page.get("Contents", ())]


class _Client(S3StorageDriverClient):
    """Calls boto3 in threads. Unlike an async client, it does not have to be opened and closed."""

    def __init__(self, s3: Any, prefix: str) -> None:
        self._s3, self._prefix = s3, prefix

    async def object_exists(self, *, bucket: str, key: str) -> bool:
        # A rewrite renews the object's age, and needs no right to list.
        return False

    async def put_object(self, *, bucket: str, key: str, data: bytes) -> None:
        await asyncio.to_thread(
            self._s3.put_object, Bucket=bucket, Key=self._prefix + key, Body=data
        )

    async def get_object(self, *, bucket: str, key: str) -> bytes:
        return await asyncio.to_thread(_get, self._s3, bucket, self._prefix + key)


def _get(s3: Any, bucket: str, key: str) -> bytes:
    with _as_os_errors():
        return bytes(s3.get_object(Bucket=bucket, Key=key)["Body"].read())


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        is_missing = error.response.get("Error", {}).get("Code") in ("NoSuchKey", "404")
        raise (FileNotFoundError if is_missing else OSError)(str(error)) from error
    except BotoCoreError as error:
        raise OSError(str(error)) from error


def _segment(name: str) -> str:
    """A name as the SDK writes it in a key."""
    return quote(name, safe="!*'()").replace("~", "%7E")


def _fitting(id: str) -> str:
    """The SDK leaves the workflow out of a key that would be too long."""
    return id if len(_segment(id)) <= 600 else hashlib.sha256(id.encode()).hexdigest()

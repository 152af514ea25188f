"""Keeps values that are too big for Temporal in a folder or in S3, by its external storage.

The SDK applies the team's codec first, so a blob is as encrypted as the history that names it.
"""

import asyncio
import hashlib
import os
import re
import uuid
from collections.abc import Sequence
from pathlib import Path

from temporalio.api.common.v1 import Payload
from temporalio.converter import (
    ExternalStorage,
    StorageDriver,
    StorageDriverClaim,
    StorageDriverRetrieveContext,
    StorageDriverSelectContext,
    StorageDriverStoreContext,
)

from flowdrop_temporal.core.errors import SettingsError
from flowdrop_temporal.core.limits import STORED_ABOVE_BYTES, TEMPORALS_LIMIT_BYTES


def blob_storage(address: str) -> ExternalStorage:
    """`address` is a folder, or `s3://bucket/prefix`."""
    driver = _s3_driver(address) if address.startswith("s3://") else FolderDriver(address)

    def select(context: StorageDriverSelectContext, payload: Payload) -> StorageDriver | None:
        """Store the team's payloads only if Temporal would refuse them for their size.

        Programs that have no blob store may need to read them.
        """
        is_ours = ((context.target and context.target.type) or "").lower().startswith("flowdrop")
        return driver if is_ours or payload.ByteSize() > TEMPORALS_LIMIT_BYTES else None

    return ExternalStorage([driver], select, payload_size_threshold=STORED_ABOVE_BYTES)


def _s3_driver(address: str) -> StorageDriver:
    try:
        from flowdrop_temporal.worker.s3 import s3_driver
    except ModuleNotFoundError:
        raise SettingsError("an s3:// FLOWDROP_BLOB_STORE needs the extra `s3`") from None
    return s3_driver(address)


class FolderDriver(StorageDriver):
    """Keeps each blob in a file named by its SHA-256. Storing it again renews the file's time."""

    def __init__(self, folder: str) -> None:
        if "://" in folder:
            raise SettingsError("FLOWDROP_BLOB_STORE must be a folder, or an s3:// address")
        self._folder = Path(folder).expanduser().absolute()

    def name(self) -> str:
        return "flowdrop.folder"

    async def store(
        self, context: StorageDriverStoreContext, payloads: Sequence[Payload]
    ) -> list[StorageDriverClaim]:
        digests = await asyncio.to_thread(lambda: [self._write(each) for each in payloads])
        return [StorageDriverClaim({"sha256": digest}) for digest in digests]

    async def retrieve(
        self, context: StorageDriverRetrieveContext, claims: Sequence[StorageDriverClaim]
    ) -> list[Payload]:
        return await asyncio.to_thread(lambda: [self._read(c.claim_data["sha256"]) for c in claims])

    def _write(self, payload: Payload) -> str:
        data = payload.SerializeToString(deterministic=True)
        path = self._path(digest := hashlib.sha256(data).hexdigest())
        if path.exists():
            path.touch()
            return digest
        path.parent.mkdir(parents=True, exist_ok=True)
        with (draft := path.with_name(f".{uuid.uuid4()}")).open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())  # the blob must be on disk before a history refers to it
        draft.replace(path)
        return digest

    def _read(self, digest: str) -> Payload:
        data = self._path(digest).read_bytes()
        if hashlib.sha256(data).hexdigest() != digest:
            raise ValueError(f"the blob {self._path(digest)} is damaged")
        return Payload.FromString(data)

    def _path(self, digest: str) -> Path:
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise ValueError(f"{digest!r} names no blob")
        return self._folder / digest[:2] / digest

"""A blob store in a folder.

ab/abc123…                           a blob, named by its SHA-256
owners/NAMESPACE/WORKFLOW/abc123…    an empty file, which says whose that blob is
users/NAMESPACE/UUID/                a namespace that uses the store

A blob's file ends with the name of its owner, so the same value is another blob for another
workflow. A blob of the first release has no owner, and is shared by all that stored its value.
"""

import asyncio
import hashlib
import os
import re
import time
import uuid
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from temporalio.api.common.v1 import Payload
from temporalio.converter import (
    StorageDriver,
    StorageDriverClaim,
    StorageDriverRetrieveContext,
    StorageDriverStoreContext,
    StorageDriverWorkflowInfo,
)

from flowdrop_temporal.client.erasing.store import Blob, BlobStore
from flowdrop_temporal.core.errors import SettingsError
from flowdrop_temporal.protocol.names import is_our_type

_DIGEST = re.compile("[0-9a-f]{64}")
_OTHERS = "others"
_OWNER_FIELD = b"\xc2\x3e"
"""Opens protobuf's field 1000, which a `Payload` does not have, so that any reader skips it."""

_ASIDE = ".going"
"""The suffix of a blob while `remove` checks that nobody has just stored it again."""

OLDER_WRITERS_PAUSE = 0.2


class FolderDriver(StorageDriver, BlobStore):
    """Storing a blob again renews its file's time."""

    def __init__(self, folder: str) -> None:
        if "://" in folder:
            raise SettingsError("FLOWDROP_BLOB_STORE must be a folder, or an s3:// address")
        self._folder = Path(folder).expanduser().absolute()

    def name(self) -> str:
        return "flowdrop.folder"

    async def store(
        self, context: StorageDriverStoreContext, payloads: Sequence[Payload]
    ) -> list[StorageDriverClaim]:
        target, id = context.target, None
        # The target of a signal or of a child's result has no type.
        if isinstance(target, StorageDriverWorkflowInfo) and is_our_type(target.type or "flowdrop"):
            id = target.id
        owner = _owner(target.namespace if target else "", id)
        digests = await asyncio.to_thread(lambda: [self._write(each, owner) for each in payloads])
        return [StorageDriverClaim({"sha256": digest}) for digest in digests]

    async def retrieve(
        self, context: StorageDriverRetrieveContext, claims: Sequence[StorageDriverClaim]
    ) -> list[Payload]:
        return await asyncio.to_thread(lambda: [self._read(c.claim_data["sha256"]) for c in claims])

    def blobs(self, namespace: str) -> list[Blob]:
        notes = {each.name: each for each in self._folder.glob("owners/*/*/*")}
        digests = {each.name.removesuffix(_ASIDE) for each in self._folder.glob("??/*")}
        found = []
        for digest in filter(_DIGEST.fullmatch, sorted(digests)):
            if not (note := notes.get(digest)):
                found += self.shared([digest])
            else:
                is_own = note.parts[-3] == _hashed(namespace) and note.parts[-2] != _OTHERS
                found += self._found(digest, str(note), "own" if is_own else "foreign")
        return found

    def blobs_of(self, namespace: str, type: str, workflow_id: str) -> list[Blob]:
        notes = (self._folder / _owner(namespace, workflow_id)).glob("*")
        return [blob for each in notes for blob in self._found(each.name, str(each), "own")]

    def shared(self, digests: Collection[str]) -> list[Blob]:
        found = [blob for each in digests for blob in self._found(each, "", "shared")]
        return [each for each in found if not self._has_owner(each)]

    def read(self, blob: Blob) -> Payload:
        return self._read(blob.digest)

    def remove(self, blobs: Collection[Blob]) -> list[Blob]:
        """Set each blob aside before looking at its time.

        A writer that came earlier has renewed that time. One that comes later finds no file, and
        writes it anew.
        """
        aside, gone = [], []
        for blob in blobs:
            path = self._path(blob.digest)
            with suppress(FileNotFoundError):
                path.replace(path.with_suffix(_ASIDE))
            aside.append((blob, path, path.with_suffix(_ASIDE)))
        if any(each.kind == "shared" for each in blobs):
            # A writer of the first release that has just seen the file leaves an empty one.
            time.sleep(OLDER_WRITERS_PAUSE)
        for blob, path, going in aside:
            with suppress(FileNotFoundError):  # another process has dealt with it
                if path.exists() or going.stat().st_mtime > blob.written:
                    os.utime(going)
                    going.replace(path)
                    continue
                going.unlink()
                gone.append(blob)
            if blob.key:
                self._forget_owner(Path(blob.key), path)
        return gone

    def register(self, namespace: str, id: str) -> None:
        (self._folder / "users" / _hashed(namespace) / id).mkdir(parents=True, exist_ok=True)

    def users(self, namespace: str) -> dict[str, str]:
        return {k.name: str(k) for k in (self._folder / "users" / _hashed(namespace)).glob("*")}

    def _write(self, payload: Payload, owner: str) -> str:
        ending = _OWNER_FIELD + bytes([len(owner)]) + owner.encode()
        data = payload.SerializeToString(deterministic=True) + ending
        path = self._path(digest := hashlib.sha256(data).hexdigest())
        try:
            os.utime(path)
        except FileNotFoundError:
            path.parent.mkdir(parents=True, exist_ok=True)
            with (draft := path.with_name(f".{uuid.uuid4()}")).open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())  # the blob must be on disk before a history refers to it
            draft.replace(path)
        _note(self._folder / owner / digest)
        return digest

    def _read(self, digest: str) -> Payload:
        path = self._path(digest)
        try:
            data = path.read_bytes()
        except FileNotFoundError:
            if not (going := path.with_suffix(_ASIDE)).exists():
                raise
            data = going.read_bytes()
        if hashlib.sha256(data).hexdigest() != digest:
            raise ValueError(f"the blob {path} is damaged")
        payload = Payload.FromString(data)
        payload.DiscardUnknownFields()
        return payload

    def _found(
        self, digest: str, key: str, kind: Literal["own", "shared", "foreign"]
    ) -> list[Blob]:
        for path in (self._path(digest), self._path(digest).with_suffix(_ASIDE)):
            with suppress(FileNotFoundError):
                found = path.stat()
                return [Blob(digest, key, found.st_size, found.st_mtime, kind)]
        return []

    def _has_owner(self, blob: Blob) -> bool:
        with suppress(FileNotFoundError), self._path(blob.digest).open("rb") as file:
            file.seek(max(blob.size - 100, 0))
            return bool(re.search(_OWNER_FIELD + rb".owners/\w+/\w+\Z", file.read(), re.DOTALL))
        return False

    def _forget_owner(self, note: Path, blob: Path) -> None:
        note.unlink(missing_ok=True)
        if blob.exists():  # it has just been stored again
            _note(note)
        with suppress(OSError):  # the workflow has other blobs
            note.parent.rmdir()

    def _path(self, digest: str) -> Path:
        if not _DIGEST.fullmatch(digest):
            raise ValueError(f"{digest!r} names no blob")
        return self._folder / digest[:2] / digest


def _owner(namespace: str, workflow_id: str | None) -> str:
    return f"owners/{_hashed(namespace)}/{_hashed(workflow_id) if workflow_id else _OTHERS}"


def _hashed(name: str) -> str:
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:32]


def _note(path: Path) -> None:
    while True:
        with suppress(FileNotFoundError):  # `remove` has just taken the empty folder away
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
            return

"""Keeps values that are too big for Temporal in a folder or in S3, by its external storage.

The SDK applies the team's codec first, so a blob is as encrypted as the history that names it.
"""

import asyncio
import logging

from temporalio.api.common.v1 import Payload
from temporalio.client import Client
from temporalio.converter import ExternalStorage, StorageDriver, StorageDriverSelectContext

from flowdrop_temporal.client.erasing.store import described_namespace, store_of
from flowdrop_temporal.core.errors import FlowDropError, SettingsError
from flowdrop_temporal.core.limits import STORED_ABOVE_BYTES, TEMPORALS_LIMIT_BYTES
from flowdrop_temporal.protocol.names import is_our_type
from flowdrop_temporal.worker.blob_folder import FolderDriver

logger = logging.getLogger(__name__)


def blob_storage(address: str) -> ExternalStorage:
    """`address` is a folder, or `s3://bucket/prefix`."""
    driver = _s3_driver(address) if address.startswith("s3://") else FolderDriver(address)

    def select(context: StorageDriverSelectContext, payload: Payload) -> StorageDriver | None:
        """Store the team's payloads only if Temporal would refuse them for their size.

        Programs that have no blob store may need to read them.
        """
        is_ours = is_our_type((context.target and context.target.type) or "")
        return driver if is_ours or payload.ByteSize() > TEMPORALS_LIMIT_BYTES else None

    return ExternalStorage([driver], select, payload_size_threshold=STORED_ABOVE_BYTES)


async def register_with_store(client: Client) -> None:
    """Note in the store which namespace uses it, so that `gc` on another server deletes nothing."""
    if store := store_of(client):
        try:
            namespace = (await described_namespace(client)).namespace_info
            await asyncio.to_thread(store.register, namespace.name, namespace.id)
        except (FlowDropError, OSError) as error:
            logger.warning("The worker could not register with the blob store: %s", error)


def _s3_driver(address: str) -> StorageDriver:
    try:
        from flowdrop_temporal.worker.s3 import S3Driver
    except ModuleNotFoundError:
        raise SettingsError("an s3:// FLOWDROP_BLOB_STORE needs the extra `s3`") from None
    return S3Driver(address)

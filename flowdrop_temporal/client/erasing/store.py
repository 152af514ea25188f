"""What erasing needs of a blob store, beyond the SDK's storing and retrieving.

A blob belongs to the one workflow for which it was stored, though Temporal may copy its name into
the history of another. Only a folder of the first release has blobs that many workflows share.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from temporalio.api.common.v1 import Payload
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, DescribeNamespaceResponse
from temporalio.client import Client

from flowdrop_temporal.client import rpc
from flowdrop_temporal.core.errors import ConflictError, SettingsError

MIN_AGE = 3600.0
"""A blob is stored before a history names it, so `gc` keeps a younger one. It is in seconds."""


@dataclass(frozen=True)
class Blob:
    """One stored value, as one namespace sees it.

    It is `foreign` if it was stored for another namespace or for the team's own code, and `shared`
    if the store does not say for whom.
    """

    digest: str
    key: str  # where the store has it
    size: int
    written: float  # when it was last stored
    kind: Literal["own", "shared", "foreign"]
    execution: str = ""  # if the store needs it kept for as long as this one is open


class BlobStore(ABC):
    """The methods block, and raise `OSError` if the store fails."""

    @abstractmethod
    def blobs(self, namespace: str) -> list[Blob]:
        """All that the store has."""

    @abstractmethod
    def blobs_of(self, namespace: str, type: str, workflow_id: str) -> list[Blob]:
        """Those of one workflow. No history names some of them, such as the answers to queries."""

    @abstractmethod
    def shared(self, digests: Collection[str]) -> list[Blob]:
        """The shared ones among these."""

    @abstractmethod
    def read(self, blob: Blob) -> Payload: ...

    @abstractmethod
    def remove(self, blobs: Collection[Blob]) -> list[Blob]:
        """Remove and return the blobs, except any that was stored again after it was listed."""

    @abstractmethod
    def register(self, namespace: str, id: str) -> None:
        """Note that the namespace with this UUID uses the store."""

    @abstractmethod
    def users(self, namespace: str) -> dict[str, str]:
        """The UUIDs that are registered for this name, each with the place of its note."""


def store_of(client: Client) -> BlobStore | None:
    """None if the client has no blob store, or has one of the team's own making."""
    storage = client.data_converter.external_storage
    return next((k for k in storage.drivers if isinstance(k, BlobStore)), None) if storage else None


@contextmanager
def using_the_store() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "Check FLOWDROP_BLOB_STORE, and the rights to list it and to delete from it."
        raise SettingsError(f"The blob store failed: {error}. {advice}") from error


def is_missing(error: BaseException | None) -> bool:
    """Whether the cause of an error is a blob that is not there."""
    while error and not isinstance(error, FileNotFoundError):
        error = error.__cause__
    return error is not None


async def described_namespace(client: Client) -> DescribeNamespaceResponse:
    request = DescribeNamespaceRequest(namespace=client.namespace)
    with rpc.translated():
        return await client.workflow_service.describe_namespace(request, timeout=rpc.TIMEOUT)


def refuse_a_namesake(users: dict[str, str], namespace: DescribeNamespaceResponse) -> None:
    """Blobs are kept by the name of a namespace, which another Temporal service may have too."""
    info = namespace.namespace_info
    if notes := [place for id, place in users.items() if id != info.id]:
        raise ConflictError(
            f"The blob store is also used by a namespace {info.name!r} of another Temporal service,"
            " whose blobs cannot be told from this one's. Check TEMPORAL_ADDRESS. If that namespace"
            f" is gone for good, delete {' and '.join(notes)}.",
            code="STORE_IS_SHARED",
        )

"""Calls to the Temporal server, with its errors told in our terms."""

import logging
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import TypeVar

from temporalio.api.common.v1 import Payload
from temporalio.client import Client, WorkflowExecutionDescription, WorkflowHandle
from temporalio.common import RawValue
from temporalio.converter import WorkflowSerializationContext
from temporalio.service import RPCError, RPCStatusCode

from flowdrop_temporal.durable.wire import unpack_known
from flowdrop_temporal.errors import NotFoundError, SettingsError, UnavailableError

T = TypeVar("T")
Handle = WorkflowHandle[object, RawValue]

TIMEOUT = timedelta(seconds=10)
WORKER_PATIENCE = timedelta(seconds=5)
"""How long we wait for something that only a worker can tell us."""

MAX_ID_LENGTH = 255


@contextmanager
def translated(missing: str | None = None) -> Iterator[None]:
    """`missing` is the message for a workflow that does not exist."""
    try:
        yield
    except RPCError as error:
        is_namespace = error.message.startswith("Namespace ")
        if missing and error.status == RPCStatusCode.NOT_FOUND and not is_namespace:
            raise NotFoundError(missing) from None
        raise UnavailableError(f"Temporal did not take the request: {error.message}") from error
    except RuntimeError as error:  # how a lazy client says that it could not connect
        if not str(error).startswith("Failed client connect"):
            raise
        raise UnavailableError(f"Temporal cannot be reached: {error}") from error


def new_id(workflow_id: str) -> str:
    stem = re.sub(r"[^\w.-]", "-", workflow_id[:100])
    return f"{stem}-{secrets.token_hex(8)}"


def is_valid_id(id: object) -> bool:
    """A run's id is one segment of a URL's path."""
    if not isinstance(id, str) or len(id) > MAX_ID_LENGTH:
        return False
    return id.isprintable() and "/" not in id and bool(id.strip(". "))


def handle(client: Client, id: str, execution: str | None = None) -> Handle:
    return client.get_workflow_handle(id, run_id=execution, result_type=RawValue)


async def describe(
    workflow: Handle, types: tuple[str, ...], missing: str
) -> WorkflowExecutionDescription:
    """We are a guest in the namespace: a workflow of any other type does not exist for us."""
    if not (0 < len(workflow.id) <= 2 * MAX_ID_LENGTH and workflow.id.isprintable()):
        raise NotFoundError(missing)
    with translated(missing):
        description = await workflow.describe(rpc_timeout=TIMEOUT)
    if description.workflow_type not in types:
        raise NotFoundError(missing)
    return description


async def argument(client: Client, workflow: Handle, kind: type[T]) -> T:
    """What the execution was started with. Needs no worker."""
    with translated(f"{workflow.id} is past the namespace's retention"):
        first = await anext(workflow.fetch_history_events(page_size=1, rpc_timeout=TIMEOUT))
    payloads = first.workflow_execution_started_event_attributes.input.payloads
    [raw] = await through_codec(client, workflow.id, payloads, RawValue)
    return decoded(raw, kind)


async def through_codec(
    client: Client, workflow_id: str, payloads: Sequence[Payload], kind: type[T]
) -> list[T]:
    context = WorkflowSerializationContext(namespace=client.namespace, workflow_id=workflow_id)
    with decoding():
        return await client.data_converter.with_context(context).decode(payloads, [kind])


def decoded(raw: RawValue, kind: type[T]) -> T:
    """The first of a workflow's messages that we read, which shows whether we have its codec."""
    if raw.payload.metadata.get("encoding") != b"json/plain":
        raise SettingsError(
            "It was written through a codec that this client lacks: set FLOWDROP_CLIENT.",
            code="UNKNOWN_CODEC",
        )
    return unpack_known(raw, kind)


@contextmanager
def decoding() -> Iterator[None]:
    """A team's codec raises what it likes, as when it has the wrong key."""
    try:
        yield
    except Exception as error:
        if is_from_the_blob_store(error):
            raise
        message = f"This client cannot decode it ({type(error).__name__}): check FLOWDROP_CLIENT."
        raise SettingsError(message, code="UNKNOWN_CODEC") from error


def is_from_the_blob_store(error: Exception) -> bool:
    return type(error).__name__ == "ExternalStorageError"  # the SDK keeps the class private


@contextmanager
def unless_undecodable() -> Iterator[None]:
    """For one item of a list, as teams with different codecs may share a namespace."""
    try:
        yield
    except SettingsError:
        _warn_of_codec()


@cache
def _warn_of_codec() -> None:
    message = "Lists leave out what this client has no codec or no key for. See FLOWDROP_CLIENT."
    logging.getLogger(__name__).warning(message)

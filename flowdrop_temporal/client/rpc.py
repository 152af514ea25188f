"""Calls the Temporal server, and translates its errors into `FlowDropError`s."""

import asyncio
import logging
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import TypeVar

from temporalio.api.common.v1 import Payload
from temporalio.client import (
    Client,
    WorkflowContinuedAsNewError,
    WorkflowExecutionDescription,
    WorkflowFailureError,
    WorkflowHandle,
)
from temporalio.common import RawValue
from temporalio.converter import WorkflowSerializationContext
from temporalio.exceptions import CancelledError
from temporalio.service import RPCError, RPCStatusCode

from flowdrop_temporal.core.errors import (
    ConflictError,
    FlowDropError,
    InputError,
    NotFoundError,
    SettingsError,
    TooLargeError,
    UnavailableError,
)
from flowdrop_temporal.protocol.payloads import pack, unpack_known

T = TypeVar("T")
Handle = WorkflowHandle[object, RawValue]

TIMEOUT = timedelta(seconds=10)
WORKER_PATIENCE = timedelta(seconds=5)
"""How long we wait for something that only a worker can tell us."""

MAX_ID_LENGTH = 255

TOO_MANY_SIGNALS = "TOO_MANY_SIGNALS"
DENIED = "TEMPORAL_DENIED"

_TOO_LARGE = re.compile(
    "size exceeds|exceeds size limit|exceeded the error limit"
    "|larger than max|message length too large"
)
"""The server, the SDK and gRPC each word this error differently, under several statuses."""


@contextmanager
def translated(missing: str | None = None) -> Iterator[None]:
    """Translate Temporal's errors. `missing` is the message for a workflow that does not exist."""
    try:
        yield
    except RPCError as error:
        raise in_our_terms(error, missing) from error
    except RuntimeError as error:  # how a lazy client says that it could not connect
        if not str(error).startswith("Failed client connect"):
            raise
        if is_denied_connection(error):
            raise SettingsError(f"Temporal denies access: {error}", code=DENIED) from error
        raise UnavailableError(f"Temporal cannot be reached: {error}") from error


def in_our_terms(error: RPCError, missing: str | None = None) -> FlowDropError:
    """Our error for one of Temporal's, whose own message is quoted after the colon.

    Of these errors, only an `UnavailableError` is worth a retry.
    """
    said, status = error.message.rstrip("."), error.status
    kinds = {each.TypeName().rpartition(".")[2] for each in error.grpc_status.details}
    if status in (RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED):
        advice = "Check TEMPORAL_API_KEY or the client certificate, and its rights."
        return SettingsError(f"Temporal denies access: {said}. {advice}", code=DENIED)
    is_unknown = status == RPCStatusCode.NOT_FOUND and said.startswith("Namespace ")
    if is_unknown or "NamespaceInvalidStateFailure" in kinds:
        message = f"Temporal has no such namespace in use: {said}. Check TEMPORAL_NAMESPACE."
        return SettingsError(message, code="NO_NAMESPACE")
    if status == RPCStatusCode.UNIMPLEMENTED:
        return SettingsError(f"This Temporal server cannot do that: {said}.", code="UNSUPPORTED")
    if status == RPCStatusCode.NOT_FOUND:
        return NotFoundError(missing or f"Temporal did not find it: {said}.")
    if "limit for signal events" in said:
        message = "It has reached Temporal's limit on signals, so this was not stored."
        advice = "Try again when a worker has continued it as new."
        return UnavailableError(f"{message} {advice}", code=TOO_MANY_SIGNALS)
    if _TOO_LARGE.search(said) and status != RPCStatusCode.UNAVAILABLE:
        return TooLargeError(f"It is too large for this Temporal server: {said}.")
    if status == RPCStatusCode.INVALID_ARGUMENT:
        return InputError(f"Temporal refuses the request: {said}.")
    is_transient = kinds & {"NamespaceNotActiveFailure", "WorkflowNotReadyFailure"}
    is_conflict = status in (RPCStatusCode.FAILED_PRECONDITION, RPCStatusCode.ALREADY_EXISTS)
    if is_conflict and not is_transient:
        return ConflictError(f"Temporal is in no state to take the request: {said}.")
    return UnavailableError(f"Temporal did not take the request: {said}")


def is_denied_connection(error: Exception) -> bool:
    """Search the error's text, since the SDK gives a failed connection no status code."""
    return bool(re.search("Unauthenticated|PermissionDenied", str(error)))


def new_id(workflow_id: str, unique: str = "") -> str:
    stem = re.sub(r"[^\w.-]", "-", workflow_id[:100])
    return f"{stem}-{unique or secrets.token_hex(8)}"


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
    """Describe a workflow of one of `types`.

    Any other counts as missing, because the namespace is shared with the team's own workflows.
    """
    if not (0 < len(workflow.id) <= 2 * MAX_ID_LENGTH and workflow.id.isprintable()):
        raise NotFoundError(missing)
    with translated(missing):
        description = await workflow.describe(rpc_timeout=TIMEOUT)
    if description.workflow_type not in types:
        raise NotFoundError(missing)
    return description


async def result(workflow: Handle, *, or_canceled: bool = False) -> RawValue:
    """Wait for a workflow's result, polling while Temporal has it paused and so refuses to wait.

    With `or_canceled`, the details of a workflow that closed as Canceled count as its result.
    """
    while True:
        try:
            # The SDK would follow a continue-as-new by itself, but then spin on a pause.
            return await workflow.result(follow_runs=False)
        except WorkflowContinuedAsNewError:
            pass
        except WorkflowFailureError as error:
            if or_canceled and isinstance(error.cause, CancelledError) and error.cause.details:
                return pack(error.cause.details[0])
            raise
        except RuntimeError as error:
            if str(error) != "No completion event found":
                raise
            await asyncio.sleep(1)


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
    """Unpack the first message that we read of a workflow, checking that we have its codec."""
    if raw.payload.metadata.get("encoding") != b"json/plain":
        raise SettingsError(
            "It was written through a codec that this client lacks: set FLOWDROP_CLIENT.",
            code="UNKNOWN_CODEC",
        )
    return unpack_known(raw, kind)


@contextmanager
def decoding() -> Iterator[None]:
    """Turn any error of the team's codec, such as for a wrong key, into a `SettingsError`."""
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
    """Skip a list's item that we cannot decode: teams with other codecs may share a namespace."""
    try:
        yield
    except SettingsError:
        _warn_of_codec()


@cache
def _warn_of_codec() -> None:
    message = "Lists leave out what this client has no codec or no key for. See FLOWDROP_CLIENT."
    logging.getLogger(__name__).warning(message)

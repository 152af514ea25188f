"""Finds the blobs that a history, a schedule or another blob still names.

Any 64 hexadecimal digits count as a name, wherever they stand. That may keep a blob too many, but
misses none, whatever wrote it.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import suppress
from typing import Any

from google.protobuf.message import Message
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice import v1 as api
from temporalio.client import Client
from temporalio.converter import WorkflowSerializationContext

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.erasing.histories import for_each, payloads_in
from flowdrop_temporal.client.erasing.store import Blob, BlobStore
from flowdrop_temporal.core.errors import InputError, NotFoundError, SettingsError

_DIGEST = re.compile(rb"(?<![0-9a-f])[0-9a-f]{64}(?![0-9a-f])")

_SCHEDULERS = "TemporalNamespaceDivision = 'TemporalScheduler'"
"""A list hides the workflows behind schedules, which keep a result for the next run."""


def digests_in(*texts: bytes) -> set[str]:
    return {found.decode() for text in texts for found in _DIGEST.findall(text)}


class Mentions:
    """Collects which of a store's blobs are named. The executions in `ignored` do not count."""

    def __init__(
        self, client: Client, store: BlobStore, blobs: list[Blob], ignored: Collection[str] = ()
    ) -> None:
        self.named: set[str] = set()
        self.open_executions: set[str] = set()
        self.histories = 0
        self._client, self._store, self._seen = client, store, set(ignored)
        self._blobs: dict[str, list[Blob]] = {}
        for blob in blobs:
            self._blobs.setdefault(blob.digest, []).append(blob)
        self._unread: list[tuple[str, str]] = []  # each digest, with a workflow that names it

    async def search(self, namespace: str) -> None:
        """Schedules come first, since one that goes meanwhile leaves its names in its runs.

        Workflows are listed twice, to find those that a reset or a continue-as-new made meanwhile.
        """
        service = self._client.workflow_service
        async for page in _pages(service.list_schedules, api.ListSchedulesRequest, namespace):
            await for_each(page.schedules, lambda k: self._schedule(namespace, k.schedule_id))
        with suppress(InputError):  # this server keeps its schedules in no workflows
            await self._workflows(namespace, _SCHEDULERS)
        for _ in range(2):
            await self._workflows(namespace, "")
        await self._read_blobs(namespace)

    async def search_the_other_namespaces(self) -> bool:
        """Return False if this client may not, as in Temporal Cloud."""
        with suppress(SettingsError):
            listing = self._client.workflow_service.list_namespaces
            async for page in _pages(listing, api.ListNamespacesRequest):
                for name in (each.namespace_info.name for each in page.namespaces):
                    if name not in (self._client.namespace, "temporal-system"):
                        await self.search(name)
            return True
        return False

    async def holds(self, blob: Blob, texts: Collection[bytes], workflow_id: str) -> bool:
        """Whether the blob has any of these texts in it."""
        with suppress(FileNotFoundError):
            payload = await asyncio.to_thread(self._store.read, blob)
            forms = await self._forms(payload, self._client.namespace, workflow_id)
            return any(text in form for form in forms for text in texts)
        return False

    async def _schedule(self, namespace: str, id: str) -> None:
        request = api.DescribeScheduleRequest(namespace=namespace, schedule_id=id)
        with suppress(NotFoundError):
            found = await _call(self._client.workflow_service.describe_schedule, request)
            await self._note(found, namespace, found.schedule.action.start_workflow.workflow_id)

    async def _workflows(self, namespace: str, query: str) -> None:
        listing = self._client.workflow_service.list_workflow_executions
        request = api.ListWorkflowExecutionsRequest
        async for page in _pages(listing, request, namespace, query=query, page_size=500):
            fresh = [k for k in page.executions if k.execution.run_id not in self._seen]
            self._seen.update(each.execution.run_id for each in fresh)
            await for_each(
                fresh, lambda k: self._history(namespace, k.execution, k.HasField("close_time"))
            )

    async def _history(self, namespace: str, execution: WorkflowExecution, is_closed: bool) -> None:
        service, id = self._client.workflow_service, execution.workflow_id
        with suppress(NotFoundError):
            if not is_closed:  # only its description has the heartbeats of its activities
                self.open_executions.add(execution.run_id)
                asked = api.DescribeWorkflowExecutionRequest(
                    namespace=namespace, execution=execution
                )
                await self._note(
                    await _call(service.describe_workflow_execution, asked), namespace, id
                )
            reading, request = (
                service.get_workflow_execution_history,
                api.GetWorkflowExecutionHistoryRequest,
            )
            async for page in _pages(reading, request, namespace, execution=execution):
                await self._note(page, namespace, id)
            self.histories += 1

    async def _read_blobs(self, namespace: str) -> None:
        async def read(each: tuple[str, str]) -> None:
            with suppress(FileNotFoundError):
                payload = await asyncio.to_thread(self._store.read, self._blobs[each[0]][0])
                await self._note(payload, namespace, each[1])

        while self._unread:
            unread, self._unread = self._unread, []
            await for_each(unread, read)

    async def _forms(self, message: Message, namespace: str, workflow_id: str) -> list[bytes]:
        """The message as it is stored, and each of its payloads as the codec decodes it."""
        texts = [message.SerializeToString()]
        context = WorkflowSerializationContext(namespace=namespace, workflow_id=workflow_id)
        if codec := self._client.data_converter.with_context(context).payload_codec:
            for payload in payloads_in(message):
                # The SDK puts no name under a codec, so another team's payload hides none of ours.
                with suppress(Exception):
                    texts += [each.SerializeToString() for each in await codec.decode([payload])]
        return texts

    async def _note(self, message: Message, namespace: str, workflow_id: str) -> None:
        texts = await self._forms(message, namespace, workflow_id)
        found = await asyncio.to_thread(digests_in, *texts)
        for digest in (each for each in found - self.named if each in self._blobs):
            self.named.add(digest)
            self._unread.append((digest, workflow_id))


async def _call(method: Callable[..., Awaitable[Any]], request: Message) -> Any:
    with rpc.translated():
        return await method(request, retry=True, timeout=rpc.TIMEOUT)


async def _pages(
    method: Callable[..., Awaitable[Any]], kind: Any, namespace: str | None = None, **fields: Any
) -> AsyncIterator[Any]:
    request = kind(**fields, **({"namespace": namespace} if namespace else {}))
    while True:
        yield (page := await _call(method, request))
        if not page.next_page_token:
            return
        request.next_page_token = page.next_page_token

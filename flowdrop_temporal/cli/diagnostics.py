"""`doctor` checks a set-up, and `replay` checks that this release can take over its open runs."""

import asyncio
import os
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import httpx
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SpanExportResult
from temporalio.api.common.v1 import Payload
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import WorkflowHistory
from temporalio.common import RawValue
from temporalio.worker import Interceptor, Replayer

from flowdrop_temporal.cli.connection import connected
from flowdrop_temporal.cli.output import say, show, show_json, show_table
from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.core.errors import SettingsError, UnavailableError
from flowdrop_temporal.core.limits import MAX_INLINE_BYTES, TEMPORALS_LIMIT_BYTES
from flowdrop_temporal.exporter import exporter
from flowdrop_temporal.nodes.callback_address import API_PREFIX
from flowdrop_temporal.protocol.names import IS_OPEN
from flowdrop_temporal.worker.plugin import WORKFLOWS

Finding: TypeAlias = tuple[Literal["ok", "unset", "failed"], str]


@dataclass(frozen=True)
class Check:
    name: str
    status: str
    detail: str


async def doctor(as_json: bool) -> int:
    probes: dict[str, Callable[[FlowDrop], Awaitable[Finding]]] = {
        "server": _server,
        "workers": _workers,
        "public URL": _public_url,
        "blob store": _blob_store,
        "exporter": _exporter,
    }
    try:
        async with connected() as flowdrop:
            checks = [Check(name, *await probe(flowdrop)) for name, probe in probes.items()]
    except (UnavailableError, SettingsError) as error:
        if error.code == SettingsError.code:
            raise
        checks = [Check("server", "failed", str(error))]
    if as_json:
        show_json(checks)
    else:
        show_table(("CHECK", "STATUS", "DETAIL"), (list(vars(each).values()) for each in checks))
    return int(any(each.status == "failed" for each in checks))


async def _server(flowdrop: FlowDrop) -> Finding:
    client = flowdrop.client
    return "ok", f"{client.service_client.config.target_host}, namespace {client.namespace}"


async def _workers(flowdrop: FlowDrop) -> Finding:
    client, queue = flowdrop.client, flowdrop.task_queue
    counts = []
    for type in (TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW, TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY):
        request = DescribeTaskQueueRequest(
            namespace=client.namespace, task_queue=TaskQueue(name=queue), task_queue_type=type
        )
        with rpc.translated():
            counts.append(len((await client.workflow_service.describe_task_queue(request)).pollers))
    if all(counts):
        return "ok", f"{min(counts)} polled the task queue {queue} in the last five minutes"
    advice = "Start `flowdrop-temporal worker`, or set FLOWDROP_TASK_QUEUE to your workers' queue."
    return "failed", f"None polls the task queue {queue}. {advice}"


async def _public_url(flowdrop: FlowDrop) -> Finding:
    if not (url := flowdrop.public_url):
        return "unset", "Set FLOWDROP_PUBLIC_URL, so that other machines can call back."
    try:
        async with httpx.AsyncClient(timeout=5) as http:
            reply = await http.get(f"{url}{API_PREFIX}/health")
        if reply.status_code == 200 and "healthy" in reply.text:
            return "ok", f"{url} answers from here"
        cause = f"it replies with status {reply.status_code}, but not as our API"
    except httpx.HTTPError as error:
        cause = str(error) or type(error).__name__
    return "failed", f"{url}: {cause}. Start `serve`, and route FLOWDROP_PUBLIC_URL to it."


async def _blob_store(flowdrop: FlowDrop) -> Finding:
    converter = flowdrop.client.data_converter
    if not converter.external_storage:
        return "unset", f"Set FLOWDROP_BLOB_STORE for values over {MAX_INLINE_BYTES:,} bytes."
    probe = Payload(metadata={"encoding": b"binary/plain"}, data=os.urandom(TEMPORALS_LIMIT_BYTES))
    try:
        [back] = await converter.decode(await converter.encode([RawValue(probe)]), [RawValue])
    except Exception as error:
        while error.__cause__ and isinstance(error.__cause__, Exception):
            error = error.__cause__
        return "failed", f"{error}. Check FLOWDROP_BLOB_STORE, and the right to read and write it."
    if back.payload != probe:
        return "failed", "A value came back changed. Check the codec."
    return "ok", "a value was stored and read back"


async def _exporter(_: FlowDrop) -> Finding:
    if not (spans := exporter("TRACES", timeout=2)):
        return "unset", "Set OTEL_EXPORTER_OTLP_ENDPOINT to export traces and metrics."
    tracer = TracerProvider(shutdown_on_exit=False).get_tracer("flowdrop_temporal")
    (span := tracer.start_span(f"doctor {uuid.uuid4()}")).end()
    assert isinstance(span, ReadableSpan)
    if await asyncio.to_thread(spans.export, [span]) == SpanExportResult.SUCCESS:
        return "ok", "the collector took a span"
    return "failed", "No span arrived. Check OTEL_EXPORTER_OTLP_ENDPOINT, _PROTOCOL and _HEADERS."


def _has_a_task(history: WorkflowHistory) -> bool:
    """The SDK never finishes replaying one that has had no workflow task, such as a kept event."""
    return any(each.HasField("workflow_task_scheduled_event_attributes") for each in history.events)


async def replay(limit: int | None, as_json: bool) -> int:
    failures, count = {}, 0
    async with connected() as flowdrop:
        client, types = flowdrop.client, ", ".join(map(repr, WORKFLOWS))
        replayer = Replayer(
            workflows=list(WORKFLOWS.values()),
            namespace=client.namespace,
            data_converter=client.data_converter,
            interceptors=[i for i in client.config()["interceptors"] if isinstance(i, Interceptor)],
        )
        query = f"WorkflowType IN ({types}) AND {IS_OPEN}"
        with rpc.translated():
            listed = client.list_workflows(query, limit=limit).map_histories()
            histories = (each async for each in listed if _has_a_task(each))
            async with replayer.workflow_replay_iterator(histories) as results:
                async for result in results:
                    count += 1
                    if result.replay_failure:
                        failures[result.history.workflow_id] = str(result.replay_failure)
    if as_json:
        show_json({"replayed": count, "failures": failures})
    for id, failure in () if as_json else failures.items():
        show(f"{id}: {failure}")
    say(f"{count - len(failures)} of {count} open workflows replay on this release.")
    return int(bool(failures))

"""`doctor`: checks the server, its workers and its search, and the services around it."""

import asyncio
import os
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, TypeAlias

import httpx
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SpanExportResult
from temporalio.api.common.v1 import Payload
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.common import RawValue

from flowdrop_temporal.cli.connection import connected
from flowdrop_temporal.cli.hooks import hooks_in
from flowdrop_temporal.cli.output import show_json, show_table
from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.client.run_index import ATTRIBUTE, how_to_register
from flowdrop_temporal.core.errors import SettingsError, UnavailableError
from flowdrop_temporal.core.limits import MAX_INLINE_BYTES, TEMPORALS_LIMIT_BYTES
from flowdrop_temporal.exporter import exporter
from flowdrop_temporal.nodes.callback_address import API_PREFIX

Status: TypeAlias = Literal["ok", "unset", "failed"]
Finding: TypeAlias = tuple[Status, str]


@dataclass(frozen=True)
class Check:
    """One row of `doctor`'s report."""

    name: str
    status: Status
    detail: str


async def check_setup(as_json: bool, workflows: Path | None = None) -> int:
    probes: dict[str, Callable[[FlowDrop], Awaitable[Finding]]] = {
        "server": _server,
        "workers": _workers,
        "search": _search,
        "public URL": _public_url,
        "blob store": _blob_store,
        "exporter": _exporter,
    }
    if workflows:
        probes["webhook triggers"] = partial(_triggers, workflows)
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


async def _search(flowdrop: FlowDrop) -> Finding:
    if await flowdrop.index.exists():
        return "ok", f"Temporal finds runs by the search attribute {ATTRIBUTE}"
    advice = f"Register the search attribute with: {how_to_register(flowdrop.client)}"
    return "unset", f"A search for a label has to read each run. {advice}"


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


async def _triggers(folder: Path, flowdrop: FlowDrop) -> Finding:
    hooks, mistakes = hooks_in(folder, flowdrop.public_url)
    if faults := mistakes + [f"{each.workflow_id}: {each.fault}" for each in hooks if each.fault]:
        return "failed", " | ".join(faults)
    return ("ok", f"{len(hooks)} with a secret") if hooks else ("unset", "No workflow has one.")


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

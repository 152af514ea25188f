"""Routes that launch and read runs. On the wire, a run is a pipeline."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from typing import Annotated, get_args

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import BaseModel, Field
from sse_starlette import EventSourceResponse, ServerSentEvent

from flowdrop_temporal.api.access import Operator, Runs, Viewer
from flowdrop_temporal.api.envelope import MAX_VALUE_BODY_BYTES, body_of, success
from flowdrop_temporal.client.records import Event, JobRecord
from flowdrop_temporal.client.run import Run
from flowdrop_temporal.engine.state import JobStatus
from flowdrop_temporal.errors import FlowDropError
from flowdrop_temporal.values import Json, dumps

router = APIRouter()

MAX_EVENTS = 5000
MAX_JOBS = 1000


class Execute(BaseModel):
    inputs: dict[str, Json] | Annotated[list[Json], Field(max_length=0)] | None = None
    message: str | None = None
    id: str | None = None


@router.post("/workflows/{id}/execute", status_code=202)
async def execute(id: str, request: Request, flowdrop: Runs, _: Operator) -> Response:
    """Launch a run. The same `id` again starts nothing, and names the same run."""
    body = await body_of(request, Execute, MAX_VALUE_BODY_BYTES)
    plan = await asyncio.to_thread(request.app.state.folder.plan, id)
    run = await flowdrop.start(plan, dict(body.inputs or {}), id=body.id, message=body.message)
    return success({"execution_id": run.id, "status": "queued"}, 202)  # ORC-12


@router.get("/pipeline/{id}/status")
async def status(id: str, flowdrop: Runs, _: Viewer) -> Response:
    """The lightweight document of PIPE-1. Needs no worker."""
    summary = await flowdrop.run(id).summary()
    is_resting = summary.status == "paused"
    return success(
        {
            "id": id,
            "status": summary.status,
            "createdAt": summary.started,
            "lastExecuted": summary.finished,
            "pendingInterrupt": await flowdrop.pending_interrupt(id) if is_resting else None,
            "pausedReason": None,  # INT-12: only a budget's pause has one, and callers see none
        }
    )


@router.get("/pipeline/{id}")
async def pipeline(id: str, flowdrop: Runs, _: Viewer) -> Response:
    """The full document of PIPE-1. Of a long run it lists the newest jobs, and counts them all."""
    run = flowdrop.run(id)
    summary, plan = await run.summary(), (await run.launch()).plan
    jobs: list[JobRecord] = []
    nodes: dict[str, dict[str, Json]] = {}
    counts = Counter[str](dict.fromkeys(get_args(JobStatus), 0))
    async for job in run.jobs():
        counts[job.status] += 1
        _tally(nodes, job)
        jobs.append(job)
        del jobs[:-MAX_JOBS]
    return success(
        {
            "id": id,
            "name": plan.name,
            "description": "",
            "status": summary.status,
            "createdAt": summary.started,
            "lastExecuted": summary.finished,
            "executionCount": 1,
            "timestamp": summary.finished or summary.started,
            "node_statuses": nodes,
            "jobs": sorted(jobs, key=lambda job: int(job.id)),
            "job_status_summary": {"total": counts.total(), **counts},
            "execution_data": {"workflow_id": plan.workflow_id, "context": {}},
        }
    )


@router.get("/pipeline/{id}/result")
async def result(id: str, flowdrop: Runs, _: Viewer) -> Response:
    """The run's answer as it stands."""
    return success(await flowdrop.run(id).result_so_far())


@router.get("/pipeline/{id}/events")
async def events(
    id: str,
    flowdrop: Runs,
    _: Viewer,
    after: Annotated[int, Query(ge=0)] = 0,
    accept: Annotated[str, Header()] = "",
    last_event_id: Annotated[int, Header(ge=0)] = 0,
) -> Response:
    """A page of events, or all of them as they come for `Accept: text/event-stream`."""
    run = flowdrop.run(id)
    if "text/event-stream" in accept:
        await run.summary()  # a 404 must come before the stream begins
        return EventSourceResponse(_stream(run, max(after, last_event_id)))
    page: list[Event] = []
    async for event in run.events(after, follow=False):
        if len(page) == MAX_EVENTS:
            return success(page, has_more=True)
        page.append(event)
    is_cut = bool(page) and page[0].seq > after + 1  # older executions are past retention
    return success(page, has_more=False, **({"truncated": True} if is_cut else {}))


async def _stream(run: Run, after: int) -> AsyncIterator[ServerSentEvent]:
    try:
        async for event in run.events(after):
            yield ServerSentEvent(dumps(event).decode(), event=event.type, id=str(event.seq))
    except FlowDropError as error:
        yield ServerSentEvent(comment=error.code)  # the client reconnects, with Last-Event-ID


def _tally(nodes: dict[str, dict[str, Json]], job: JobRecord) -> None:
    """PIPE-4. A node's jobs come oldest first."""
    timing = dict.fromkeys(("last_executed", "execution_time", "execution_time_us"))
    entry = nodes.setdefault(job.node_id, {"executions": 0, "status_counts": {}, **timing})
    entry["status"] = job.status
    entry["status_counts"][job.status] = entry["status_counts"].get(job.status, 0) + 1
    if job.started or not entry["executions"]:
        entry["error"] = job.error_message
    if job.started:
        microseconds = job.execution_time_us
        entry["executions"] += 1
        entry["last_executed"] = job.started
        entry["execution_time_us"] = microseconds
        entry["execution_time"] = None if microseconds is None else microseconds / 1e6

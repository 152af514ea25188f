"""Routes that list and read runs. On the wire, a run is a pipeline, or an execution."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Query, Response

from flowdrop_temporal.api import replies
from flowdrop_temporal.api.access import Runs, Viewer
from flowdrop_temporal.api.console.drawing import drawing_of
from flowdrop_temporal.api.envelope import success
from flowdrop_temporal.api.openapi import described
from flowdrop_temporal.api.paging import Paging, truncation
from flowdrop_temporal.api.replies import Rows, RunRow, Success
from flowdrop_temporal.api.scope import InScope
from flowdrop_temporal.api.store.folder import Folder
from flowdrop_temporal.client.records import RunStatus, RunSummary, SignalRecord
from flowdrop_temporal.client.relatives import MapRecord, Relatives, find_map, origin_of
from flowdrop_temporal.client.ui_links import trace_link, ui_link
from flowdrop_temporal.engine.report import RunResult

router = APIRouter(tags=["Runs"])

MAX_SEARCHED = 5000
"""Temporal cannot filter by our workflow ids and statuses, so a list looks at the newest runs."""


@router.get("/executions", **described(Rows[RunRow]))
async def list_runs(
    _: Viewer,
    scope: InScope,
    flowdrop: Runs,
    page: Paging,
    workflow_id: str = "",
    status: RunStatus | None = None,
    held: Annotated[bool, Query(description="Only runs with a job that waits for retry.")] = False,
    parent: Annotated[str, Query(description="Only those that this run or map started.")] = "",
) -> Response:
    """Open runs first, then the newest. With `truncated`, older runs were not looked at."""
    is_filtered, searched = bool(workflow_id or status or held or parent or scope.is_limited), 0

    async def rows() -> AsyncIterator[RunRow]:
        nonlocal searched
        async for run in flowdrop.runs(status=status, held=held, parent=parent or None):
            if workflow_id in ("", run.workflow_id) and run.workflow_id in scope:
                yield _row(run)
            searched += 1
            if searched == MAX_SEARCHED or (not is_filtered and searched == page.end):
                return

    found, total = await page.taken_from(rows())
    if not is_filtered and searched in (page.end, MAX_SEARCHED):
        total = max(total, await flowdrop.count_runs())
    return page.reply(found, total, **truncation(searched == MAX_SEARCHED))


@router.get("/workflow/{id}/pipelines", **described(Rows[RunRow]))
async def list_runs_of_workflow(
    caller: Viewer,
    scope: InScope,
    id: str,
    flowdrop: Runs,
    page: Paging,
    status: RunStatus | None = None,
) -> Response:
    """Runs outlive their workflow, so an unknown one has an empty list."""
    return await list_runs(caller, scope, flowdrop, page, id, status)


@router.get("/pipeline/{id}/status", **described(Success[replies.PipelineStatus]))
async def run_status(_: Viewer, id: str, flowdrop: Runs) -> Response:
    """The lightweight document of PIPE-1. Needs no worker."""
    summary = await flowdrop.run(id).summary()
    is_paused = summary.status == "paused"
    return success(
        {
            "id": id,
            "status": summary.status,
            "createdAt": summary.started,
            "lastExecuted": summary.finished,
            "pendingInterrupt": await flowdrop.pending_interrupt(id) if is_paused else None,
            "pausedReason": None,  # INT-12: only a budget's pause has one, and callers see none
        }
    )


@router.get("/pipeline/{id}/result", **described(Success[RunResult]))
async def run_result(_: Viewer, id: str, flowdrop: Runs) -> Response:
    """The run's answer as it stands."""
    return success(await flowdrop.run(id).result_so_far())


@router.get("/pipeline/{id}/graph", **described(Success[replies.Graph]))
async def run_graph(_: Viewer, id: str, flowdrop: Runs, folder: Folder) -> Response:
    """The graph that the run carries, placed for drawing, and its links. Needs no worker."""
    launch, origin = await flowdrop.run(id).launch(), await origin_of(flowdrop.client, id)
    plan = launch.plan
    nodes, edges = await asyncio.to_thread(
        lambda: drawing_of(plan, folder.library().workflows.get(plan.workflow_id))
    )
    return success(
        replies.Graph(
            name=plan.name,
            workflow_id=plan.workflow_id,
            nodes=nodes,
            edges=edges,
            loops=[{"head": loop.head, "body": loop.body} for loop in plan.loops],
            owners={node.id: node.part_of for node in plan.nodes if node.part_of},
            links={
                "temporal": ui_link(flowdrop, id),
                "trace": trace_link(flowdrop, launch.traceparent),
            },
            parent=origin.parent,
            rerun_of=launch.rerun_of,
        )
    )


@router.get("/pipeline/{id}/signal", **described(Success[SignalRecord | None]))
async def run_signal(_: Viewer, id: str, flowdrop: Runs) -> Response:
    """The pause or the cancel that is pending or has taken effect, and who asked for it."""
    return success(await flowdrop.run(id).signal_in_force())


@router.get("/pipeline/{id}/relatives", **described(Success[Relatives]))
async def run_relatives(_: Viewer, id: str, flowdrop: Runs) -> Response:
    """The runs that this one comes from, and its compensation and reruns. Needs no worker."""
    return success(await flowdrop.run(id).relatives())


@router.get("/maps/{id}", **described(Success[MapRecord]))
async def read_map(_: Viewer, id: str, flowdrop: Runs) -> Response:
    """What a `map` job waits for. `GET /executions?parent=` lists the runs of its items."""
    return success(await find_map(flowdrop.client, id))


def _row(run: RunSummary) -> RunRow:
    return RunRow(
        id=run.id,
        workflow_id=run.workflow_id,
        status=run.status,
        paused_by=run.paused_by,
        pending_signal=run.pending_signal,
        is_held=run.is_held,
        created=run.started,
        updated=run.finished or run.started,
        finished=run.finished,
    )

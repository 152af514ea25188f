"""Routes that read runs. On the wire, a run is a pipeline, or an execution."""

import asyncio

from fastapi import APIRouter, Response

from flowdrop_temporal.api import replies
from flowdrop_temporal.api.access import Runs, Viewer
from flowdrop_temporal.api.console.drawing import drawing_of
from flowdrop_temporal.api.envelope import success
from flowdrop_temporal.api.openapi import described
from flowdrop_temporal.api.replies import Success
from flowdrop_temporal.api.routes.migrations import latest_version
from flowdrop_temporal.api.store.folder import Folder
from flowdrop_temporal.client.records import SignalRecord
from flowdrop_temporal.client.relatives import MapRecord, Relatives, find_map, origin_of
from flowdrop_temporal.client.ui_links import trace_link, ui_link
from flowdrop_temporal.engine.report import RunResult
from flowdrop_temporal.graph.versions import version_of

router = APIRouter(tags=["Runs"])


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
            "version": summary.version,
            "labels": summary.labels,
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
            version=version_of(plan),
            latest_version=await asyncio.to_thread(latest_version, folder, plan.workflow_id),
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

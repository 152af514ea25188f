"""The route that lists a run's jobs without their data, so that any part of a long run is quick."""

import math
from collections import deque
from typing import Annotated

from fastapi import APIRouter, Query, Response

from flowdrop_temporal.api.access import Runs, Viewer
from flowdrop_temporal.api.envelope import success
from flowdrop_temporal.api.openapi import described
from flowdrop_temporal.api.replies import JobRow, NodeRow, Success, Timeline
from flowdrop_temporal.client.records import JobRecord

router = APIRouter(tags=["Runs"])

ROWS = 1000
ERROR_CHARS = 200

Round = Annotated[
    str,
    Query(pattern=r"^(\d{1,9}(\.\d{1,9})*)?$", description="From 1. `3.12` is in a nested loop."),
]


@router.get("/pipeline/{id}/timeline", **described(Success[Timeline]))
async def read_timeline(
    _: Viewer,
    id: str,
    flowdrop: Runs,
    offset: Annotated[int | None, Query(ge=0)] = None,
    job_id: str = "",
    round: Round = "",
    troubled: bool = False,
) -> Response:
    """1,000 jobs in the order in which they ended: from `offset`, around `job_id`, or the last.

    `troubled` keeps the jobs that failed, were retried or lost a worker. `nodes`, `job_count` and
    `chosen`, which is the job of `job_id`, are of the whole run.
    """
    wanted = [int(number) for number in round.split(".") if number]
    rows, nodes = deque[JobRow](maxlen=ROWS), dict[str, NodeRow]()
    chosen, job_count, total = None, 0, 0
    end = math.inf if offset is None else offset + ROWS
    async for job in flowdrop.run(id).jobs(with_data=False):
        row, job_count = job_row(job), job_count + 1
        earlier = nodes[job.node_id]["executions"] if job.node_id in nodes else 0
        nodes[job.node_id] = NodeRow(executions=earlier + bool(job.started), last_job=row)
        if job.id == job_id:
            chosen = row
            end = max(ROWS, total + ROWS // 2) if offset is None else end
        if row["rounds"][: len(wanted)] == wanted and (not troubled or _is_troubled(row)):
            if (offset or 0) <= total < end:
                rows.append(row)
            total += 1
    return success(
        Timeline(
            rows=list(rows),
            offset=int(min(total, end)) - len(rows),
            total=total,
            job_count=job_count,
            nodes=nodes,
            chosen=chosen,
        )
    )


def job_row(job: JobRecord) -> JobRow:
    metadata = job.metadata
    error = job.error_message or metadata.get("last_error", {}).get("message")
    return JobRow(
        id=job.id,
        node_id=job.node_id,
        label=job.label,
        status=job.status,
        started=job.started,
        completed=job.completed,
        parent_id=metadata.get("parent_job_id"),
        call_id=metadata.get("call_id"),
        awaits_calls="awaits_calls" in metadata,
        loops=list(metadata["loops"]),
        rounds=[number + 1 for number in metadata["loops"].values()],
        retry_count=job.retry_count,
        next_try=metadata.get("next_try"),
        restarts=metadata.get("restarts", []),
        error=error and error[:ERROR_CHARS],
    )


def _is_troubled(row: JobRow) -> bool:
    return bool(row["status"] == "failed" or row["retry_count"] or row["restarts"])

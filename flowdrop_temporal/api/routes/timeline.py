"""Routes that read only the data that a view needs, so that any part of a long run is quick."""

import math
from collections import deque
from typing import Annotated

from fastapi import APIRouter, Query, Response

from flowdrop_temporal.api.access import Runs, Viewer
from flowdrop_temporal.api.console.conversation import conversation_in
from flowdrop_temporal.api.console.job_rows import job_row
from flowdrop_temporal.api.envelope import success
from flowdrop_temporal.api.openapi import described
from flowdrop_temporal.api.replies import Conversation, JobRow, NodeRow, Success, Timeline

router = APIRouter(tags=["Runs"])

ROWS = 1000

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


@router.get("/pipeline/{id}/conversation", **described(Success[Conversation | None]))
async def read_conversation(
    _: Viewer,
    id: str,
    flowdrop: Runs,
    job_id: str = "",
    offset: Annotated[int | None, Query(ge=0)] = None,
) -> Response:
    """25 model calls, with their tool calls: from `offset`, around `job_id`, or the last.

    They are of the conversation that `job_id` is part of, or else of the run's latest.
    """
    return success(await conversation_in(flowdrop.run(id), job_id, offset))


def _is_troubled(row: JobRow) -> bool:
    return bool(row["status"] == "failed" or row["retry_count"] or row["restarts"])

"""Routes that read a run's jobs, and the full document that sums them up (PIPE)."""

from collections import Counter, deque
from collections.abc import AsyncIterator
from typing import get_args

from fastapi import APIRouter, Response

from flowdrop_temporal.api import replies
from flowdrop_temporal.api.access import Runs, Viewer
from flowdrop_temporal.api.editor import statuses
from flowdrop_temporal.api.envelope import success
from flowdrop_temporal.api.openapi import described
from flowdrop_temporal.api.paging import Paging, truncation
from flowdrop_temporal.api.replies import NodeStatus, Success
from flowdrop_temporal.client.records import JobRecord
from flowdrop_temporal.core.errors import NotFoundError
from flowdrop_temporal.engine.state import JobStatus

router = APIRouter(tags=["Runs"])

MAX_JOBS = 1000


class JobCounts:
    """Counts jobs by status and by node. A node's jobs must be added oldest first."""

    def __init__(self) -> None:
        self.nodes: dict[str, NodeStatus] = {}
        self._counts = Counter[str](dict.fromkeys(get_args(JobStatus), 0))

    @property
    def summary(self) -> dict[str, int]:
        """The number of jobs in each status, and their total (PIPE-2)."""
        return {"total": self._counts.total(), **self._counts}

    def add(self, job: JobRecord) -> None:
        """Count a job, and update its node's status from it (PIPE-4)."""
        self._counts[job.status] += 1
        entry = self.nodes.setdefault(job.node_id, _idle_status())
        entry["status"] = job.status
        entry["status_counts"][job.status] = entry["status_counts"].get(job.status, 0) + 1
        if job.started or not entry["executions"]:
            entry["error"] = job.error_message
        if job.started:
            microseconds = job.execution_time_us
            entry["executions"] += 1
            entry["last_executed"] = job.started
            entry["execution_time_us"] = microseconds
            entry["execution_time"] = None if microseconds is None else round(microseconds / 1000)


@router.get("/executions/{id}", **described(replies.PipelineReply))
@router.get("/pipeline/{id}", **described(replies.PipelineReply))
async def read_run(_: Viewer, id: str, flowdrop: Runs) -> Response:
    """The full document of PIPE-1. Of a long run it lists the newest jobs, and counts them all."""
    run = flowdrop.run(id)
    summary, plan = await run.summary(), (await run.launch()).plan
    jobs, counts = deque[JobRecord](maxlen=MAX_JOBS), JobCounts()
    async for job in run.jobs():
        counts.add(job)
        jobs.append(job)
    return success(
        replies.Pipeline(
            id=id,
            name=plan.name,
            description="",
            status=summary.status,
            createdAt=summary.started,
            lastExecuted=summary.finished,
            version=summary.version,
            labels=summary.labels,
            executionCount=1,
            timestamp=summary.finished or summary.started,
            node_statuses=counts.nodes,
            jobs=sorted(jobs, key=lambda job: int(job.id)),
            job_status_summary=counts.summary,
            execution_data={"workflow_id": plan.workflow_id, "context": {}},  # PIPE-8
        ),
        jobs=statuses.of_nodes(counts.nodes, jobs),
        **truncation(len(jobs) < counts.summary["total"] or await run.is_truncated()),
    )


@router.get("/pipeline/{id}/jobs", **described(replies.Jobs))
async def list_jobs(
    _: Viewer,
    id: str,
    flowdrop: Runs,
    page: Paging,
    node_id: str = "",
    status: JobStatus | None = None,
) -> Response:
    """In the order in which they ended, then the rest. `status_summary` is of the whole run."""
    run, counts = flowdrop.run(id), JobCounts()

    async def matching() -> AsyncIterator[JobRecord]:
        async for job in run.jobs():
            counts.add(job)
            if node_id in ("", job.node_id) and status in (None, job.status):
                yield job

    jobs, total = await page.taken_from(matching())
    more = truncation(await run.is_truncated())
    return page.reply(jobs, total, status_summary=counts.summary, **more)


@router.get("/pipeline/{id}/jobs/{job_id}", **described(Success[JobRecord]))
async def read_job(_: Viewer, id: str, job_id: str, flowdrop: Runs) -> Response:
    async for job in flowdrop.run(id).jobs(with_data=[job_id]):
        if job.id == job_id:
            return success(job)
    raise NotFoundError(f"The run {id!r} has no job {job_id!r}.")


def _idle_status() -> NodeStatus:
    return NodeStatus(
        status="idle",
        executions=0,
        status_counts={},
        last_executed=None,
        execution_time=None,
        execution_time_us=None,
        error=None,
    )

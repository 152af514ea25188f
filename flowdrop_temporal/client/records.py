"""The records in which the client returns runs, events, signals and jobs."""

from dataclasses import dataclass, field
from typing import Literal, Self, TypeAlias

from temporalio.client import WorkflowExecution
from temporalio.client import WorkflowExecutionStatus as Temporal
from temporalio.common import RawValue

from flowdrop_temporal.client.rpc import decoded, decoding
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.engine.report import iso
from flowdrop_temporal.engine.state import Job, JobStatus, JournalEntry, Signal, SignalKind
from flowdrop_temporal.graph.plan import PlanNode
from flowdrop_temporal.protocol.names import MEMO_KEY
from flowdrop_temporal.protocol.runs import Memo

RunStatus: TypeAlias = Literal["pending", "running", "paused", "completed", "failed", "cancelled"]
PausedBy: TypeAlias = Literal["signal", "interrupt", "hold", "temporal"]

_CLOSED: dict[Temporal | None, RunStatus] = {
    Temporal.COMPLETED: "completed",
    Temporal.CANCELED: "cancelled",
    Temporal.FAILED: "failed",
    Temporal.TERMINATED: "failed",
    Temporal.TIMED_OUT: "failed",
}


@dataclass(frozen=True)
class RunSummary:
    """What is known of a run without a worker. Times are ISO 8601."""

    id: str
    workflow_id: str
    status: RunStatus
    paused_by: PausedBy | None
    task_queue: str
    started: str | None
    finished: str | None
    pending_signal: SignalKind | None = None
    is_held: bool = False  # a job waits for `retry`, whatever else the run does
    version: str | None = None  # a digest of its plan
    labels: dict[str, str] = field(default_factory=dict, hash=False)
    awaits_place: bool = False  # its workflow's `concurrency` has yet to let it begin

    @property
    def is_over(self) -> bool:
        return self.status in ("completed", "failed", "cancelled")

    @property
    def is_suspended(self) -> bool:
        """Whether an operator's pause is pending or in force, so that no job can start."""
        return self.pending_signal == "pause" or self.paused_by == "temporal"

    @classmethod
    def of(cls, execution: WorkflowExecution, memo: Memo) -> Self:
        status = _CLOSED.get(execution.status)
        paused_by: PausedBy | None = None
        rests_on_hold = bool(memo.interrupt and memo.interrupt.waiting.answered_by == "retry")
        awaits_place = bool(not status and memo.place and not memo.place.number)
        if status == "completed" and memo.status == "cancelled":
            status = "cancelled"
        elif execution.status == Temporal.PAUSED:
            status, paused_by = "paused", "temporal"
        elif not status and memo.status in ("paused", "interrupted"):
            status, paused_by = "paused", "hold" if rests_on_hold else "interrupt"
            paused_by = "signal" if memo.status == "paused" else paused_by
        elif not status:
            # Two events are the start and a scheduled task. A listing gives the length of any open
            # workflow as 0, which tells us nothing.
            is_untouched = 0 < execution.history_length <= 2 and not memo.previous
            status = "pending" if is_untouched or awaits_place else "running"
        closed = execution.close_time if execution.status in _CLOSED else None
        started = iso(memo.started or execution.start_time.timestamp())
        finished = iso(closed.timestamp()) if closed else None
        return cls(
            execution.id,
            memo.workflow_id,
            status,
            paused_by,
            execution.task_queue,
            started,
            finished,
            None if closed else memo.signal,
            not closed and (rests_on_hold or memo.is_held),
            memo.version,
            memo.labels,
            awaits_place=awaits_place,
        )


async def memo_of(execution: WorkflowExecution) -> Memo:
    with decoding():
        raw = await execution.memo_value(MEMO_KEY, None, type_hint=RawValue)
    return decoded(raw, Memo) if raw else Memo(workflow_id="")


@dataclass(frozen=True)
class Event:
    """Something that happened in a run. A run's events are numbered from 1, without gaps."""

    seq: int
    type: str
    time: str | None
    run_id: str
    data: dict[str, Json]

    @classmethod
    def of(cls, entry: JournalEntry, run_id: str) -> Self:
        return cls(entry.seq, entry.type, iso(entry.time), run_id, entry.data)


@dataclass(frozen=True)
class Delta:
    """More text of a model's reply. Unlike an `Event`, it has no number and is not kept.

    `data` has `node_id`, `job_id`, `text` and `offset`, the place of the text in the reply. An
    offset of 0 begins the reply, and replaces all that the job has said before.
    """

    type: Literal["job.delta"]
    time: str | None
    run_id: str
    data: dict[str, Json]


@dataclass(frozen=True)
class SignalReceipt:
    """`confirmed` is false if the signal is stored, but no worker has judged it yet."""

    signal_id: str
    confirmed: bool


@dataclass(frozen=True)
class SignalRecord:
    """A pause or a cancel, and who asked for it."""

    action: SignalKind
    reason: str | None = None
    by: str | None = None
    confirmed: bool = True  # as in `SignalReceipt`

    @classmethod
    def of(cls, signal: Signal, *, confirmed: bool) -> Self:
        return cls(signal.action, signal.reason, signal.by, confirmed)


@dataclass(frozen=True)
class JobRecord:
    """A job, with the 17 keys of PIPE-7."""

    id: str
    label: str
    status: JobStatus
    priority: int
    node_id: str
    pipeline_id: str
    created_at: str | None
    started: str | None
    completed: str | None
    execution_time_us: int | None
    retry_count: int
    max_retries: int
    error_message: str | None
    input_data: dict[str, Json]
    output_data: dict[str, Json] | None
    metadata: dict[str, Json]
    timestamp: str | None

    @classmethod
    def of(cls, job: Job, node: PlanNode, run_id: str) -> Self:
        metadata: dict[str, Json] = {"node_type_id": node.type, "loops": job.rounds}
        if job.parent:
            metadata |= {"parent_job_id": job.parent, "call_id": job.call_id}
        if job.is_kept:
            metadata["kept"] = True
        if job.tool:
            metadata["tool"] = job.tool
        if job.usage:
            metadata["usage"] = dict(vars(job.usage))
        if job.awaits_calls:
            metadata["awaits_calls"] = True
        if job.interrupt_id:
            metadata["interrupt_id"] = job.interrupt_id
        if job.error:
            metadata |= {"error_code": job.error.code, "error_routed": job.routed}
            metadata |= {"error_details": job.error.details} if job.error.details else {}
        metadata |= _setbacks(job)
        if job.status == "skipped":
            metadata["skip_reason"] = "branch_not_active"
        seconds = job.finished - job.started if job.started and job.finished else None
        return cls(
            id=job.id,
            label=node.label,
            status=job.status,
            priority=0,
            node_id=job.node,
            pipeline_id=run_id,
            created_at=iso(job.created),
            started=iso(job.started),
            completed=iso(job.finished),
            execution_time_us=None if seconds is None else round(seconds * 1e6),
            retry_count=job.attempt - 1,
            max_retries=node.max_retries,
            error_message=job.error.message if job.error else None,
            input_data=job.inputs,
            output_data=job.outputs,
            metadata=metadata,
            timestamp=iso(job.finished or job.started or job.created),
        )


def _setbacks(job: Job) -> dict[str, Json]:
    """The part of a job's metadata that says why it ran more than once, or is about to."""
    found: dict[str, Json] = {}
    if failure := job.last_failure:
        found["last_error"] = {"message": failure.message, "code": failure.code}
        found["last_error"] |= {"details": failure.details} if failure.details else {}
    if job.not_before and job.status == "pending":
        found["next_try"] = iso(job.not_before)
    if job.restarts:
        found["restarts"] = [
            {"since": iso(each.since), "at": iso(each.at), "lost_workers": each.lost_workers}
            for each in job.restarts
        ]
    return found

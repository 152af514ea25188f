"""A run as callers see it: its result so far, and its interrupts in their published form."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, TypeAlias

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from flowdrop_temporal.core.ids import InterruptId, JobId, NodeId, RunId
from flowdrop_temporal.core.limits import too_large
from flowdrop_temporal.core.values import Json, dumps
from flowdrop_temporal.engine.state import Interrupt, State
from flowdrop_temporal.graph.manifest import collect_outputs
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.jobs.children import CANCELLED_BELOW, ChildReport
from flowdrop_temporal.jobs.usage import without_usage
from flowdrop_temporal.jobs.verdicts import InterruptStatus

ResultStatus: TypeAlias = Literal[
    "queued",
    "running",
    "interrupted",
    "paused",
    "completed",
    "failed",
    "cancelled",
    "max_iterations_exceeded",
]


@dataclass(frozen=True)
class RunResult:
    """A run's result so far. `results` holds each job's outputs, under its SG-8 key."""

    execution_id: str
    status: ResultStatus
    outputs: dict[str, Json] = field(default_factory=dict)
    replies: list[Json] = field(default_factory=list)
    results: dict[str, Json] = field(default_factory=dict)
    metadata: dict[str, Json] = field(default_factory=dict)


def result(run_id: RunId, plan: Plan, state: State) -> RunResult:
    is_queued = state.awaits_place and state.standing == "running"
    status: ResultStatus = "queued" if is_queued else state.standing
    metadata: dict[str, Json] = {"engine": plan.strategy, "workflow_id": plan.workflow_id}
    if state.ending and state.finished is not None:
        status = state.ending.outcome
        metadata |= state.ending.metadata
        metadata["execution_time"] = round(state.finished - state.started, 6)
        metadata |= {"nodes_skipped": len(state.skipped), "skipped_node_ids": state.skipped}
    elif state.signal and status == "paused":
        metadata |= {"signal_id": state.signal.id, "reason": state.signal.reason}
    if waiting := [each for each in state.interrupts.values() if each.phase == "waiting"]:
        metadata["interrupt"] = published(waiting[0], run_id, plan.workflow_id)  # INT-1
    if state.awaits_place and state.finished is None:
        metadata["awaits_place"] = True
    if state.rerun_of:
        metadata["rerun_of"] = state.rerun_of
    if state.artifacts:
        metadata["tool_artifacts"] = state.artifacts
    if state.usage:
        metadata["usage"] = state.usage.counts()
    if state.warnings:
        metadata["warnings"] = state.warnings
    if state.earlier is None:
        metadata["results_truncated"] = True
    if "max_iterations" in metadata:  # SG-14
        return RunResult(run_id, "max_iterations_exceeded", metadata=metadata)

    node_results = sorted([*(state.earlier or ()), *state.latest.values()], key=lambda e: e.order)
    produced = {node_id: each.outputs for node_id, each in state.latest.items()}
    for node_id, foreach in state.iterations.items():
        if not foreach.done and node_id in produced:
            produced[node_id] = {
                k: v for k, v in produced[node_id].items() if k != "collected_results"
            }
    outputs = collect_outputs(plan.outputs, produced) if status != "cancelled" else {}  # ORC-15
    results = {each.key: each.outputs for each in node_results}
    return RunResult(run_id, status, outputs, state.replies, results, metadata)


def to_parent(ended: RunResult, limit: int, *, tells_cause: bool = False) -> ChildReport:
    """The report that a run which has ended sends to its parent.

    `tells_cause` adds `CANCELLED_BELOW`. It is off for a parent of the first release, which would
    take that key for one of the child's outputs.
    """
    status = ended.status if ended.status in ("completed", "cancelled") else "failed"
    error = ended.metadata.get("error", {}).get(
        "message", ended.status if status == "failed" else None
    )
    run_id, seconds = RunId(ended.execution_id), ended.metadata["execution_time"]
    outputs = ended.outputs
    if tells_cause and ended.metadata.get("error", {}).get("code") == "sub_workflow_cancelled":
        outputs = outputs | {CANCELLED_BELOW: True}
    report = ChildReport(run_id, status, outputs, ended.replies, error, seconds)
    if (size := len(dumps(without_usage(report)))) > limit:
        return ChildReport(run_id, "failed", error=too_large("its result", size, limit))
    return report


class PublishedInterrupt(TypedDict):
    """An interrupt as callers see it, which always has these 24 keys (INT-22).

    Times are in ISO 8601. The keys that are always None belong to features of FlowDrop that this
    runtime does not have.

    The public API returns this as a plain `dict`, since mypy would not let a user's program add a
    key to a `TypedDict`, or pass one where a `dict` is wanted.
    """

    id: InterruptId
    type: str
    status: InterruptStatus
    message: str | None
    nodeId: NodeId
    workflowId: str
    pipelineId: RunId
    sessionId: None
    schema: Json
    options: Json
    context: Json
    defaultValue: Json
    responseData: Json
    createdAt: str
    expiresAt: str | None
    scheduledAt: str | None
    resolvedAt: str | None
    resolvedBy: str | None
    direction: Literal["outward"]
    jobId: JobId
    targetPipelineId: RunId | None
    initiatorUid: None
    reason: None
    linkedInterruptId: None


def published(interrupt: Interrupt, run_id: RunId, workflow_id: str) -> PublishedInterrupt:
    """The interrupt as callers see it."""
    waiting, verdict = interrupt.waiting, interrupt.verdict
    shown = waiting.shown()
    answer = verdict if verdict and verdict.status == "resolved" else None
    context = shown.context
    if decisions := (verdict.decisions if verdict else []) or interrupt.decisions:
        context = (context or {}) | {"decisions": [each.shown() for each in decisions]}
    return {
        "id": waiting.id,
        "type": waiting.type,
        "status": verdict.status if verdict else "pending",
        "message": shown.message,
        "nodeId": interrupt.node,
        "workflowId": workflow_id,
        "pipelineId": run_id,
        "sessionId": None,
        "schema": shown.schema,
        "options": shown.options,
        "context": context,
        "defaultValue": shown.default,
        "responseData": answer.value if answer else None,
        "createdAt": _iso(interrupt.created),
        "expiresAt": iso(interrupt.expires_at),
        "scheduledAt": iso(shown.until),
        "resolvedAt": iso(answer.at if answer else None),
        "resolvedBy": answer.by if answer else None,
        "direction": "outward",
        "jobId": interrupt.job_id,
        "targetPipelineId": shown.child_run_id,
        "initiatorUid": None,
        "reason": None,
        "linkedInterruptId": None,
    }


def iso(moment: float | None) -> str | None:
    return None if moment is None else _iso(moment)


def _iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")

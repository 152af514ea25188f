"""How a run that has ended leaves Temporal: its compensation, and its own result."""

import asyncio
from typing import Any

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, CancelledError

from flowdrop_temporal.core import secret_markers
from flowdrop_temporal.core.ids import RunId
from flowdrop_temporal.engine.report import RunResult
from flowdrop_temporal.engine.state import State
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.jobs.keys import key_under
from flowdrop_temporal.jobs.tasks import RunInfo
from flowdrop_temporal.protocol.names import RUN_WORKFLOW
from flowdrop_temporal.protocol.payloads import pack, size
from flowdrop_temporal.protocol.runs import Launch
from flowdrop_temporal.workflows.common.commands import Commands
from flowdrop_temporal.workflows.common.history_room import SMALL_BYTES
from flowdrop_temporal.workflows.common.signals import is_cancelled
from flowdrop_temporal.workflows.run import views

_FAILURES = ("failed", "max_iterations_exceeded")


async def own_result(result: RunResult, launch: Launch, commands: Commands) -> RawValue:
    """The result of the run's Temporal workflow, or the details of its failure or its cancel.

    Temporal copies a child's result into its parent's history without asking for room. So a child
    returns a small result, and a client gets the whole one by a query.
    """
    limit = SMALL_BYTES if launch.is_paced else launch.max_bytes
    answer = pack(views.fitted(secret_markers.shown(result, launch.mask_key), limit), complete=True)
    await commands.make_room(size(answer))
    if result.status == "cancelled" and is_cancelled():
        raise CancelledError
    if result.status == "cancelled" and workflow.patched("cancelled-is-canceled"):
        _close_as_canceled(answer)
        raise CancelledError
    if result.status in _FAILURES:
        # No codec encrypts a failure's message, so the message holds no data. The details have the
        # result.
        code = result.metadata.get("error", {}).get("code", result.status)
        why = f"The FlowDrop run failed: {code[:100]!a}"
        raise ApplicationError(why, answer, type="FlowDropRunFailed", non_retryable=True)
    return answer


def _close_as_canceled(details: RawValue) -> None:
    """Close the workflow as Canceled, although Temporal was never asked to cancel it.

    The server takes that command from any workflow. The SDK sends it only after a cancel request,
    which a workflow cannot make of itself, and never with details. So this adds the command to the
    SDK's own list, where the first command that closes a workflow is the one that counts.
    """
    instance: Any = asyncio.get_running_loop()
    instance._add_command().cancel_workflow_execution.details.payloads.append(details.payload)


def compensation(result: RunResult, plan: Plan, run: RunInfo) -> tuple[str, RunId] | None:
    """The workflow that this outcome starts, and the id of its run."""
    chosen = {"cancelled": plan.on_cancel, **dict.fromkeys(_FAILURES, plan.on_failure)}
    if workflow_id := chosen.get(result.status):
        return workflow_id, RunId(compensation_prefix(run.run_id) + run.key[-8:])
    return None


def compensation_prefix(run_id: str) -> str:
    return f"{run_id[:200]}-compensation-"


async def compensate(result: RunResult, state: State, launch: Launch, commands: Commands) -> None:
    """Start the workflow of `on_cancel` or `on_failure`, if this result calls for one."""
    if not (found := compensation(result, launch.plan, commands.run)):
        return
    workflow_id, id = found
    child = launch.of_child(
        workflow_id,
        inputs={},
        message=None,
        webhooks=launch.webhooks,
        key=launch.key and key_under(launch.key, f"compensation:{workflow_id!a}"),
        traceparent=commands.run.traceparent,
    )
    room = launch.max_bytes - size(pack(child)) - 5000
    inputs = state.inputs if size(pack(state.inputs)) < room / 2 else None
    fitted = views.fitted(result, room - size(pack(inputs)))
    # A run's id and the reason for its cancel come from outside, and no job has escaped them.
    metadata = {
        name: value if name == "error" else secret_markers.escaped(value, launch.mask_key)
        for name, value in fitted.metadata.items()
    }
    child.inputs.update(
        run_id=secret_markers.escaped(result.execution_id, launch.mask_key),
        status=result.status,
        inputs=inputs,
        results=fitted.results,
        metadata=metadata,
    )
    child = child.with_own_labels()
    await commands.start(RUN_WORKFLOW, id, pack(child), child.plan.name, child)

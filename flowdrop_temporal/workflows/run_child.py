"""Runs a FlowDrop workflow as a child of one of the team's own Temporal workflows."""

from collections.abc import Mapping
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, CancelledError, ChildWorkflowError

# A team's workflow imports this in the SDK's sandbox, which refuses some of our libraries.
with workflow.unsafe.imports_passed_through():
    from flowdrop_temporal.core.errors import InputError
    from flowdrop_temporal.core.ids import RunId
    from flowdrop_temporal.core.labels import checked_labels
    from flowdrop_temporal.core.values import Json
    from flowdrop_temporal.engine.report import RunResult
    from flowdrop_temporal.protocol.activities import LaunchRequest, as_failure, checked_inputs
    from flowdrop_temporal.protocol.names import (
        LAUNCH_ACTIVITY,
        MEMO_KEY,
        RESULT_ACTIVITY,
        RUN_WORKFLOW,
    )
    from flowdrop_temporal.protocol.payloads import pack, unpack_known
    from flowdrop_temporal.protocol.runs import Memo


async def run_child(
    workflow_id: str,
    inputs: Mapping[str, Json] | None = None,
    *,
    message: str | None = None,
    id: str | None = None,
    task_queue: str | None = None,
    by: str | None = None,
    labels: Mapping[str, Json] | None = None,
) -> RunResult:
    """In a Temporal workflow of yours: run a FlowDrop workflow as a child, and await its result.

    `workflow_id` is one of the `workflows` of the `FlowDropPlugin` on `task_queue`, by default
    your own. Cancelling your workflow cancels the run, whose jobs in flight finish first.
    `by` is the identity of whoever launches it, who then cannot vote on its approvals.
    """
    try:  # any other exception would fail the caller's workflow task, for ever
        if not (isinstance(workflow_id, str) and isinstance(id, str | None)):
            raise InputError("The ids of the workflow and of the run must be text.")
        if not isinstance(by, str | None):
            raise InputError("`by` must be text.")
        inputs, own_labels = checked_inputs(inputs or {}, message), checked_labels(labels or {})
    except InputError as error:
        raise as_failure(error) from None
    id = id or f"{workflow_id}-{workflow.uuid4().hex[:16]}"
    launch = await workflow.execute_activity(
        LAUNCH_ACTIVITY,
        pack(LaunchRequest(workflow_id, RunId(id), inputs, message, by, own_labels)),
        result_type=RawValue,
        task_queue=task_queue,
        start_to_close_timeout=timedelta(minutes=1),
    )
    try:
        answer = await workflow.execute_child_workflow(
            RUN_WORKFLOW,
            launch,
            id=id,
            result_type=RawValue,
            task_queue=task_queue,
            memo={MEMO_KEY: pack(Memo(workflow_id))},
            parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
        )
    except ChildWorkflowError as error:
        # A run that failed or was cancelled has a result too.
        if isinstance(error.cause, ApplicationError) and error.cause.details:
            return RunResult(**error.cause.details[0])
        if isinstance(error.cause, CancelledError) and (found := await _cancelled(id, task_queue)):
            return found
        raise
    return unpack_known(answer, RunResult)


async def _cancelled(id: str, task_queue: str | None) -> RunResult | None:
    """The result of a run that has expired, or was cancelled by our signal."""
    if workflow.cancellation_reason() is not None or not workflow.patched("flowdrop-canceled"):
        return None
    answer = await workflow.execute_activity(
        RESULT_ACTIVITY,
        pack(id),
        result_type=RawValue,
        task_queue=task_queue,
        start_to_close_timeout=timedelta(minutes=1),
    )
    return None if answer.payload.data == b"null" else unpack_known(answer, RunResult)

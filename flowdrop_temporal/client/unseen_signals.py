"""Reads the signals that Temporal has stored for a run, and that no worker has seen yet."""

from contextlib import suppress

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import GetWorkflowExecutionHistoryReverseRequest
from temporalio.client import Client
from temporalio.common import RawValue

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.executions import Execution
from flowdrop_temporal.engine.state import Signal

NEWEST_EVENTS = 100
"""How far back in the history they are looked for."""


async def unseen_signals(client: Client, execution: Execution) -> list[Signal]:
    """The cancels, pauses, resumes and retries since the last workflow task, oldest first."""
    described, run_id = execution.description.raw_description, execution.description.id
    if not (described.HasField("pending_workflow_task") or execution.is_paused):
        return []
    request = GetWorkflowExecutionHistoryReverseRequest(
        namespace=client.namespace,
        execution=WorkflowExecution(workflow_id=run_id, run_id=execution.id),
        maximum_page_size=NEWEST_EVENTS,
    )
    with rpc.translated():
        service = client.workflow_service
        newest = await service.get_workflow_execution_history_reverse(request, timeout=rpc.TIMEOUT)
    found: list[Signal] = []
    for event in newest.history.events:
        if event.HasField("workflow_task_completed_event_attributes"):
            break
        if (sent := event.workflow_execution_signaled_event_attributes).signal_name == "control":
            with suppress(ValueError):  # the run drops a malformed signal too
                [raw] = await rpc.through_codec(client, run_id, sent.input.payloads, RawValue)
                found.insert(0, rpc.decoded(raw, Signal))
    return found

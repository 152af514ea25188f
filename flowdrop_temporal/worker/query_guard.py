"""Keeps a query from running a workflow ahead of its workflow tasks.

A query can reach a worker with a history that ends in events which no workflow task has delivered
yet, for example if a signal overtook the query while it waited for a new worker. The SDK hands
those events to the workflow with the previous task's time, and sends the resulting commands with
the next task. A replay sees them with that next task's time, and together with later events, so it
can decide differently. The history would then never replay again.

Workflow code cannot ask to be evicted from the cache, but a failed activation evicts it. So the
guard fails such a query. That writes nothing to the history, and the client asks again.
"""

from typing import Any

from temporalio.bridge.proto.workflow_activation import WorkflowActivation
from temporalio.bridge.proto.workflow_completion import WorkflowActivationCompletion
from temporalio.worker import WorkflowInstance


class QueryGuard:
    """Wraps a workflow instance, and fails a query if the instance has run ahead of its tasks."""

    def __init__(self, instance: WorkflowInstance) -> None:
        self._instance = instance
        self._task: tuple[int, int] | None = None  # the last workflow task's time and history size
        self._length, self._is_ahead = 0, False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._instance, name)

    def activate(self, act: WorkflowActivation) -> WorkflowActivationCompletion:
        task = act.timestamp.ToNanoseconds(), act.history_size_bytes
        is_query = all(job.HasField("query_workflow") for job in act.jobs)
        if task != self._task:
            self._is_ahead = False
        elif not is_query and act.history_length > self._length:
            self._is_ahead = True
        self._task, self._length = task, act.history_length
        if is_query and self._is_ahead:
            failed = WorkflowActivationCompletion()
            failed.failed.failure.message = "The query was overtaken by new events. Ask again."
            return failed
        return self._instance.activate(act)

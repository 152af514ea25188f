"""Knows on which task queues a run may start eagerly.

An eager start hands a run's first task straight to a worker of the same process, which saves a
round trip. It bypasses Worker Versioning, though: that worker gets the run even if its version is
draining, or if it has none and the queue has moved on to versioned workers.
"""

import asyncio
from datetime import timedelta

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.service import RPCError
from temporalio.worker import Worker

CHECK_EVERY = 10


class EagerStart:
    """Tracks this process's workers, and whether each one may be handed a run directly."""

    def __init__(self) -> None:
        self._is_safe: dict[Worker, bool] = {}

    def is_safe(self, client: Client, task_queue: str) -> bool:
        """True if this process has workers on the queue, and Worker Versioning affects none."""
        of_workers = [
            is_safe
            for worker, is_safe in self._is_safe.copy().items()
            if (worker.client.namespace, worker.task_queue) == (client.namespace, task_queue)
        ]
        return bool(of_workers) and all(of_workers)

    async def watch(self, worker: Worker) -> None:
        """Check the versioning of the worker's queue again and again, until cancelled."""
        config = worker.config(active_config=True)
        deployment = config["deployment_config"]
        is_versioned = deployment.use_worker_versioning if deployment else False
        is_versioned |= config["use_worker_versioning"]
        self._is_safe[worker] = False
        try:
            while True:
                self._is_safe[worker] = not is_versioned and await _is_unversioned_queue(worker)
                await asyncio.sleep(CHECK_EVERY)
        finally:
            del self._is_safe[worker]


async def _is_unversioned_queue(worker: Worker) -> bool:
    request = DescribeTaskQueueRequest(
        namespace=worker.client.namespace,
        task_queue=TaskQueue(name=worker.task_queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    try:
        service, timeout = worker.client.workflow_service, timedelta(seconds=CHECK_EVERY)
        routing = (await service.describe_task_queue(request, timeout=timeout)).versioning_info
    except RPCError:
        return False
    has = routing.HasField
    return not (has("current_deployment_version") or has("ramping_deployment_version"))

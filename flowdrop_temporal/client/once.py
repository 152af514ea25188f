"""Signals that the server stores only once, however many are sent at the same time.

It drops a signal whose `request_id` an execution has seen. The SDK has no argument for that id, so
we set it below the SDK, where the team's interceptors and codec have already been applied.
"""

from typing import Any, cast

from temporalio.api.workflowservice.v1 import SignalWorkflowExecutionRequest
from temporalio.client import Client
from temporalio.service import ServiceClient


def signalling_once(client: Client) -> Client:
    """A client of which an execution gets only the first signal of each name."""
    config = client.config(active_config=True)
    config["plugins"] = []  # they are in the active configuration already
    config["service_client"] = cast(ServiceClient, _Service(client.service_client))
    return Client(**config)


class _Service:
    def __init__(self, real: ServiceClient) -> None:
        self._real, self.workflow_service = real, self

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    async def signal_workflow_execution(
        self, request: SignalWorkflowExecutionRequest, **options: Any
    ) -> Any:
        request.request_id = f"flowdrop-{request.signal_name}"
        return await self._real.workflow_service.signal_workflow_execution(request, **options)

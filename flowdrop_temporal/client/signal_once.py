"""Signals that the server stores only once, however many are sent at the same time.

The server drops a signal whose `request_id` the execution has already seen. The SDK has no argument
for that id, so we set it below the SDK, where the team's interceptors and codec have already been
applied.
"""

import hashlib
from typing import Any, cast

from temporalio.api.workflowservice.v1 import SignalWorkflowExecutionRequest
from temporalio.client import Client
from temporalio.service import ServiceClient


def signalling_once(client: Client, sender: str = "") -> Client:
    """A copy of the client that gets only its first signal of each name to an execution.

    With `sender`, each sender gets one through. It is hashed, since no codec encrypts the id.
    """
    suffix = sender and "-" + hashlib.sha256(sender.encode(errors="backslashreplace")).hexdigest()
    config = client.config(active_config=True)
    config["plugins"] = []  # they are in the active configuration already
    config["service_client"] = cast(ServiceClient, _Service(client.service_client, suffix))
    return Client(**config)


class _Service:
    """Wraps the service client, and gives all signals of one name the same request id."""

    def __init__(self, real: ServiceClient, suffix: str) -> None:
        self._real, self._suffix, self.workflow_service = real, suffix, self

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    async def signal_workflow_execution(
        self, request: SignalWorkflowExecutionRequest, **options: Any
    ) -> Any:
        request.request_id = f"flowdrop-{request.signal_name}{self._suffix}"
        return await self._real.workflow_service.signal_workflow_execution(request, **options)

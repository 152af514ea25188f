"""The activities of `run_child`, which compile a workflow and read a cancelled run's result."""

import dataclasses
from collections.abc import Callable
from contextlib import suppress

from temporalio import activity
from temporalio.client import WorkflowFailureError
from temporalio.common import RawValue

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.launches import labelled, launched_by, new_launch, packed
from flowdrop_temporal.client.run_index import RunIndex
from flowdrop_temporal.core.errors import FlowDropError, NotFoundError
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.protocol.activities import LaunchRequest, as_failure
from flowdrop_temporal.protocol.names import LAUNCH_ACTIVITY, RESULT_ACTIVITY
from flowdrop_temporal.protocol.payloads import pack, unpack
from flowdrop_temporal.settings import Settings
from flowdrop_temporal.telemetry import traces


class LaunchActivity:
    """Compiles in an activity, so that an edited workflow cannot break its parent's replay."""

    def __init__(self, plan_of: Callable[[str], Plan], settings: Settings) -> None:
        self._plan_of, self._settings = plan_of, settings

    @activity.defn(name=LAUNCH_ACTIVITY)
    async def launch(self, raw: RawValue) -> RawValue:
        request = unpack(raw, LaunchRequest)
        try:
            plan, client = self._plan_of(request.workflow_id), activity.client()
            launch = new_launch(plan, request.inputs, request.message, self._settings, client)
            launch = labelled(launch, request.labels)
            launch = dataclasses.replace(launch, is_indexed=await RunIndex(client).exists())
            with traces.run_span(plan, request.run_id, launch.labels):
                return packed(launched_by(launch, request.by))
        except FlowDropError as error:
            raise as_failure(error) from None


@activity.defn(name=RESULT_ACTIVITY)
async def cancelled_result(raw: RawValue) -> RawValue:
    """The result of a run that closed as Canceled, which the SDK does not show to its parent.

    It is null if Temporal's own cancel request ended the run, or if the run is gone.
    """
    with suppress(WorkflowFailureError, NotFoundError), rpc.translated():
        return await rpc.result(rpc.handle(activity.client(), unpack(raw, str)), or_canceled=True)
    return pack(None)

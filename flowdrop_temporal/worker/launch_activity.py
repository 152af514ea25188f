"""The activity that compiles a workflow for `run_child`."""

from collections.abc import Callable

from temporalio import activity
from temporalio.common import RawValue

from flowdrop_temporal.client.launches import launched_by, new_launch, packed
from flowdrop_temporal.core.errors import FlowDropError
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.protocol.activities import LaunchRequest, as_failure
from flowdrop_temporal.protocol.names import LAUNCH_ACTIVITY
from flowdrop_temporal.protocol.payloads import unpack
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
            with traces.run_span(plan, request.run_id):
                return packed(launched_by(launch, request.by))
        except FlowDropError as error:
            raise as_failure(error) from None

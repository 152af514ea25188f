"""Nodes that read what the run was started with."""

from typing import Annotated, TypedDict

from flowdrop_temporal.core.values import Json, LaunchInputs
from flowdrop_temporal.expressions import extract
from flowdrop_temporal.nodes.builtin.ports import Setting, internal, pure
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.decorator import node

LaunchPort = Annotated[Json, internal("__launch__")]
"""The run's `inputs` and `message`, which the engine supplies."""


class TriggerOutputs(TypedDict):
    data: LaunchInputs


@node(**pure("trigger", "inputs", "flowdrop_trigger"))
def trigger(launch: LaunchPort = None, variant: Setting[str] = "start") -> TriggerOutputs:
    """Starts a workflow, and gives the run's inputs as `data`."""
    return TriggerOutputs(data=_launch_inputs(launch))


class WorkflowDataOutputs(TypedDict):
    data: Json
    exists: bool
    initial_data: LaunchInputs
    path: str
    workflow_id: str
    pipeline_id: str
    execution_id: str


@node(**pure("get_workflow_data", "inputs"))
def get_workflow_data(
    context: Context,
    launch: LaunchPort = None,
    path: Setting[str] = "",
    default_value: Setting[Json] = None,
) -> WorkflowDataOutputs:
    """Gives the run's ids, and its inputs or what a path finds in them."""
    found = extract("property_path", path, _launch_inputs(launch))
    exists = found.matched or not path.strip()
    return WorkflowDataOutputs(
        data=found.value if exists else default_value,
        exists=exists,
        initial_data=_launch_inputs(launch),
        path=path,
        workflow_id=context.run.workflow_id,
        pipeline_id=context.run_id,
        execution_id=context.run_id,
    )


def _launch_inputs(launch: Json) -> LaunchInputs:
    message = {} if launch["message"] is None else {"message": launch["message"]}
    return {**message, **launch["inputs"]}

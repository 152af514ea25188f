"""Nodes that read what the run was started with."""

from typing import Annotated, TypedDict

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.expressions import extract
from flowdrop_temporal.nodes.builtin.ports import Setting, internal, pure
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.contract import node

Launch = Annotated[Json, internal("__launch__")]


class Event(TypedDict):
    data: dict[str, Json]


@node(**pure("trigger", "inputs", "flowdrop_trigger"))
def trigger(launch: Launch = None, variant: Setting[str] = "start") -> Event:
    """Starts a workflow, and gives the run's inputs as `data`."""
    return Event(data=_data(launch))


class WorkflowData(TypedDict):
    data: Json
    exists: bool
    initial_data: dict[str, Json]
    path: str
    workflow_id: str
    pipeline_id: str
    execution_id: str


@node(**pure("get_workflow_data", "inputs"))
def get_workflow_data(
    context: Context,
    launch: Launch = None,
    path: Setting[str] = "",
    default_value: Setting[Json] = None,
) -> WorkflowData:
    """Gives the run's ids, and its inputs or what a path finds in them."""
    found = extract("property_path", path, _data(launch))
    exists = found.matched or not path.strip()
    return WorkflowData(
        data=found.value if exists else default_value,
        exists=exists,
        initial_data=_data(launch),
        path=path,
        workflow_id=context.run.workflow_id,
        pipeline_id=context.run_id,
        execution_id=context.run_id,
    )


def _data(launch: Json) -> dict[str, Json]:
    message = {} if launch["message"] is None else {"message": launch["message"]}
    return {**message, **launch["inputs"]}

"""A workflow's declared inputs and outputs (MAN): what a caller may send, and what comes back."""

from collections.abc import Mapping, Sequence

from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.core.values import JsonObject, LaunchInputs, PortValues
from flowdrop_temporal.graph.plan import Contract, DeclaredInput, OutputBinding
from flowdrop_temporal.graph.workflow import ManifestEntry, Workflow


def is_well_formed(entry: ManifestEntry) -> bool:
    """Whether an entry has a name, and either both a node and a port or neither (MAN-8)."""
    given = ["name", *(("node_id", "port") if entry.keys() & {"node_id", "port"} else ())]
    return all(isinstance(entry.get(key), str) and entry[key] for key in given)


def declared_inputs(workflow: Workflow) -> list[DeclaredInput]:
    """The workflow's inputs, without their schemas.

    An input is required if its entry or the saved contract says so (MAN-15).
    """
    saved = workflow.document.get("parameter_schema")
    required = saved.get("required") if isinstance(saved, dict) else None
    return [
        DeclaredInput(
            entry["name"],
            entry.get("node_id"),
            entry.get("port"),
            entry.get("required") is True
            or (isinstance(required, list) and entry["name"] in required),
        )
        for entry in workflow.inputs
        if is_well_formed(entry)  # MAN-14
    ]


def bindings(workflow: Workflow) -> list[OutputBinding]:
    bound = (entry for entry in workflow.outputs if is_well_formed(entry) and "port" in entry)
    return [OutputBinding(entry["name"], entry["node_id"], entry["port"]) for entry in bound]


def initial_data(
    contract: Contract, inputs: LaunchInputs, message: str | None = None
) -> dict[NodeId, PortValues]:
    """Route a launch's inputs and message to their ports, by node id (MAN-11)."""
    data = {node: {"message": message} for node in contract.chat_nodes if message is not None}
    for each in contract.inputs:
        if each.node and each.port and each.name in inputs:
            data.setdefault(each.node, {})[each.port] = inputs[each.name]
    return data


def collect_outputs(
    outputs: Sequence[OutputBinding], produced: Mapping[NodeId, PortValues]
) -> JsonObject:
    """MAN-17: an output that was not produced is left out, never `null`."""
    return {
        each.name: produced[each.node][each.port]
        for each in outputs
        if each.port in produced.get(each.node, ())
    }


def fed_ports(workflow: Workflow, id: str) -> set[str]:
    """The node's ports that an edge or an input of the workflow fills."""
    wired = {edge.target_port for edge in workflow.edges if edge.target == id}
    return wired | {k.port for k in declared_inputs(workflow) if k.node == id and k.port}

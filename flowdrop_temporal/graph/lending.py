"""Gives a sub-workflow the tools that its parent wires to it.

The tools' nodes are copied into the child's plan, so their calls are the child's own jobs and need
no message to the parent.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.core.values import LaunchInputs, PortValues
from flowdrop_temporal.graph.plan import DeclaredInput, Plan, PlanEdge, PlanNode, Tool


def callable_from(plan: Plan, consumer: NodeId) -> list[NodeId]:
    """The consumer's tools, and those of each tool that has its own."""
    found: dict[NodeId, None] = {}
    unread = [consumer]
    while unread:
        for tool in plan.tools.get(unread.pop(), ()):
            if tool.node and tool.node not in found:
                found[tool.node] = None
                unread.append(tool.node)
    return list(found)


def unfed_ports(edges: Iterable[PlanEdge], fed: PortValues) -> list[str]:
    """The ports of a tool to which these edges have brought nothing.

    A call of that tool fails, as the port's default might be another customer.
    """
    return sorted({edge.target_port for edge in edges} - {"", "trigger", *fed})


def with_lent_tools(
    child: Plan, parent: Plan, lender: NodeId, fed: Mapping[NodeId, PortValues]
) -> tuple[Plan, LaunchInputs]:
    """The child's plan with the tools of the node `lender`, and further inputs for its launch.

    `fed` has the values that the parent's edges bring to each tool. They travel as inputs, since
    in settings they could name a secret.
    """

    def renamed(id: NodeId) -> NodeId:
        return id and NodeId(f"{parent.workflow_id}/{id}")

    def copied(tool: Tool) -> Tool:
        return replace(tool, node=renamed(tool.node))

    def meant_by(tool: Tool) -> list[Tool]:
        if tool.stands_for != "lent":
            return [tool]
        wired = (each for each in parent.tools[lender] if each.port == tool.name)
        return [replace(copied(each), port=tool.port) for each in wired if each.node]

    def lent(node: PlanNode) -> PlanNode:
        """The copy has no edges, so it has to know by itself which of them brought nothing."""
        edges = (edge for edge in parent.edges if edge.target == node.id)
        return replace(
            node.requiring(unfed_ports(edges, fed.get(node.id, {}))),
            id=renamed(node.id),
            part_of=node.part_of and renamed(node.part_of),
            is_only_called=True,
        )

    nodes = [lent(node) for node in parent.nodes if node.id in fed or node.part_of in fed]
    tools = {id: [k for tool in own for k in meant_by(tool)] for id, own in child.tools.items()}
    for id in (id for id in fed if id in parent.tools):
        tools[renamed(id)] = [copied(tool) for tool in parent.tools[id] if tool.node]
    children = dict(child.children)
    for started in (node.child.workflow_id for node in nodes if node.child):
        children |= {started: parent.children[started], **parent.descendant(started).children}

    declared = list(child.contract.inputs)
    inputs: LaunchInputs = {}
    for id, values in fed.items():
        for port, value in values.items():
            declared.append(DeclaredInput(name := f"{renamed(id)}.{port}", renamed(id), port))
            inputs[name] = value
    contract = replace(child.contract, inputs=declared)
    plan = replace(
        child, contract=contract, nodes=child.nodes + nodes, tools=tools, children=children
    )
    return plan, inputs

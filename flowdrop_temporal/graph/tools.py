"""Which nodes are offered as tools, and to whom (DATA-10 to DATA-12, CMP-9).

A tool edge carries no value. It offers its source to its target, or, from a toolbox, all that is
wired to the toolbox.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from flowdrop_temporal.core.errors import Problem
from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.core.values import dumps
from flowdrop_temporal.graph.contract import is_for_tools
from flowdrop_temporal.graph.instances import NodeInstance
from flowdrop_temporal.graph.manifest import declared_inputs, fed_ports
from flowdrop_temporal.graph.plan import STUB, TOOL_PORT, Tool
from flowdrop_temporal.graph.secret_references import REFERENCE
from flowdrop_temporal.graph.tool_schemas import is_open
from flowdrop_temporal.graph.workflow import Edge, Workflow

Instances = Mapping[str, NodeInstance]

CONTROL_PORTS = ("", "trigger", "loop_back")
_OUTCOME_PORTS = ("error", "timed_out")


def is_tool_edge(edge: Edge, instances: Instances) -> bool:
    """EDGE-5. A sub-workflow's input for tools may have any name."""
    target = instances.get(edge.target)
    return edge.target_port == TOOL_PORT or bool(target and target.takes_tools(edge.target_port))


def tool_only(workflow: Workflow, instances: Instances) -> set[str]:
    """The nodes that run only when they are called, as only tool edges leave them (EDGE-7)."""
    offered = {edge.source for edge in workflow.edges if is_tool_edge(edge, instances)}
    offered -= {edge.source for edge in workflow.edges if not is_tool_edge(edge, instances)}
    return offered | {id for id, each in instances.items() if each.tool_role == "supplies"}


class ToolWiring:
    """Follows a workflow's tool edges through its toolboxes."""

    def __init__(self, workflow: Workflow, instances: Instances) -> None:
        self._workflow, self._instances = workflow, instances
        self._edges = [
            edge
            for edge in workflow.edges
            if is_tool_edge(edge, instances) and {edge.source, edge.target} <= instances.keys()
        ]
        self._offers: dict[str, list[Tool]] = {}  # what is wired straight to each node
        for edge in self._edges:
            source = instances[edge.source]
            tool = Tool(source.tool_name, NodeId(edge.source), port=edge.target_port)
            if source.tool_role == "supplies":
                tool = replace(tool, name="", stands_for="supplied")
            if source.type.role != "annotation":
                self._offers.setdefault(edge.target, []).append(tool)
        for each in declared_inputs(workflow):
            if each.node and is_for_tools(each, instances):
                lent = Tool(each.name, NodeId(""), port=each.port or "", stands_for="lent")
                self._offers.setdefault(each.node, []).append(lent)

    def by_consumer(self) -> dict[NodeId, list[Tool]]:
        """Each consumer's tools, in the order of the edges, and not yet described."""
        return {
            NodeId(id): self._leaves(id)
            for id in self._offers
            if not self._is_toolbox(id) and self._instances[id].type.executor != STUB
        }

    def problems(self) -> Iterator[Problem]:
        yield from self._cycle()
        for consumer, tools in self.by_consumer().items():
            first: dict[tuple[str, str], NodeId] = {}
            for tool in (each for each in tools if each.stands_for == "node"):
                if (other := first.setdefault((tool.port, tool.name), tool.node)) != tool.node:
                    message = (
                        f"its tools {other} and {tool.node} are both named {tool.name}:"
                        " give one another instanceTitle"
                    )
                    yield Problem("CMP_TOOL_NAME_DUPLICATE", message, f"node.{consumer}")
        yield from self._edges_that_no_call_follows()
        yield from self._secrets_for_any_host()

    def _leaves(self, consumer: str) -> list[Tool]:
        """A tool that arrives by two routes is one tool."""
        leaves: dict[tuple[str, str, str], Tool] = {}
        opened = set()
        unread = self._offers[consumer][::-1]
        while unread:
            if not self._is_toolbox((tool := unread.pop()).node):
                leaves.setdefault((tool.port, tool.node, tool.name), tool)
            elif (tool.port, tool.node) not in opened:
                opened.add((tool.port, tool.node))
                inside = reversed(self._offers.get(tool.node, []))
                unread += (replace(each, port=tool.port) for each in inside)
        return list(leaves.values())

    def _is_toolbox(self, id: str) -> bool:
        return id in self._instances and self._instances[id].tool_role == "forwards"

    def _cycle(self) -> Iterator[Problem]:
        graph = TopologicalSorter[str]()
        for edge in self._edges:
            if self._is_toolbox(edge.source) and self._is_toolbox(edge.target):
                graph.add(edge.target, edge.source)
        try:
            graph.prepare()
        except CycleError as error:
            message = f"{' -> '.join(error.args[1])}: these pass tools on in a circle"
            yield Problem("CMP_TOOL_CYCLE", message, f"node.{error.args[1][0]}")

    def _secrets_for_any_host(self) -> Iterator[Problem]:
        """A page that a model reads can talk it into calling any address."""
        for id in dict.fromkeys(edge.source for edge in self._edges):
            instance = self._instances[id]
            if not instance.type.executor.endswith((":http_request", ":call_and_wait")):
                continue
            references = REFERENCE.findall(dumps(instance.settings).decode())
            names = [name for kind, name in references if kind == "secrets"]
            if names and is_open(instance, "url") and "url" not in fed_ports(self._workflow, id):
                message = (
                    f"a model could send the secret {names[0]} to any host. Set url, or make the"
                    " tool a sub-workflow that builds the address"
                )
                yield Problem("CMP_TOOL_LEAKS_SECRET", message, f"node.{id}.config.url")

    def _edges_that_no_call_follows(self) -> Iterator[Problem]:
        """A call waits for no trigger and follows no edge, which an author may not expect."""
        workflow, instances = self._workflow, self._instances
        only_called = tool_only(workflow, instances)
        others = [edge for edge in workflow.edges if not is_tool_edge(edge, instances)]
        for edge in others:
            if edge.target in only_called and edge.target_port in CONTROL_PORTS:
                message = (
                    f"{edge}: a tool runs whenever a model calls it. To have a person allow each"
                    " call, set requiresConfirmation: require"
                )
                is_refused = workflow.origin == "short_form"
                code = "CMP_TOOL_TRIGGERED" if is_refused else "W_TOOL_TRIGGERED"
                yield Problem(code, message, edge.locator)
        roots = {edge.source for edge in self._edges} - only_called - {e.target for e in others}
        for id in (id for id in instances if id in roots and not self._is_toolbox(id)):
            leaving = [edge for edge in others if edge.source == id]
            fault = (
                f"a call of {id} follows no edge, and {leaving[0]} makes it also run once unasked"
            )
            if all(edge.source_port in _OUTCOME_PORTS for edge in leaving):
                message = f"{fault}. Delete that edge: the model is told of a failure"
                yield Problem("CMP_TOOL_ALSO_RUNS", message, leaving[0].locator)
            else:
                yield Problem("W_TOOL_ALSO_RUNS", fault, leaving[0].locator)

"""A compiled workflow: all that a run needs to know, as plain data that travels with the run.

Plans are stored in Temporal histories, under the rules of `stored`.
"""

from dataclasses import dataclass, field, replace
from typing import Literal

from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.core.stored import ADDED, stored_as
from flowdrop_temporal.core.values import JsonSchema, NodeConfig, PortValues

STUB = "flowdrop_temporal:stub"
"""The executor of a stubbed node. It gives the setting `outputs` as its outputs."""

MEMORY_MODULE = "flowdrop_memory"
"""The executors of this Drupal module use memory."""

FOREACH = "flowdrop_stategraph:foreach"

MAP = "flowdrop_temporal:map"

SUB_WORKFLOW = "flowdrop_workflow_executor:flowdrop_workflow"
"""The executor of a workflow used as a node. Its parameters are the workflow's inputs."""


TOOL_PORT = "tool"
MAX_TOOL_NAME = 64  # the longest that providers accept


def branch_key(name: str) -> str:
    """BR-3: names of branches are equal whatever their case, and the spaces around them."""
    return name.strip().lower()


@dataclass(frozen=True)
class DeclaredInput:
    """A declared input of a workflow. An unbound one has no node and no port (MAN-2)."""

    name: str
    node: NodeId | None = None
    port: str | None = None
    required: bool = False
    schema: JsonSchema = field(default_factory=dict)  # its structure (MAN-5)
    # All that the author asks of a value. It is empty if the schema is only that of the port.
    constraints: JsonSchema = field(default_factory=dict, metadata=ADDED)


@dataclass(frozen=True)
class Contract:
    """What a caller may send to a workflow."""

    workflow_id: str
    inputs: list[DeclaredInput] = field(default_factory=list)
    chat_nodes: list[NodeId] = field(default_factory=list)  # these receive the launch's `message`
    takes_payload: bool = field(default=False, metadata=ADDED)  # as it has a webhook trigger


@dataclass(frozen=True)
class Tool:
    """A node as a model is told of it. `parameters` has only those that a model may fill.

    In a plan it can also stand for tools that only a run knows: those that the server of `node`
    supplies, or those that a parent lends to the workflow's input `name`.
    """

    name: str
    node: NodeId
    description: str = ""
    parameters: JsonSchema = field(default_factory=dict)
    port: str = TOOL_PORT  # the input that it is wired to
    stands_for: Literal["node", "supplied", "lent"] = "node"
    supplied_as: str | None = None  # the server's own name for a tool that it supplies


def part_id(node: NodeId, name: str) -> NodeId:
    """The id of a hidden node that `node` calls, such as an agent's model."""
    return NodeId(f"{node}.{name}")


@dataclass(frozen=True)
class PlanNode:
    """A node as a run needs it: its settings, its ports and how its jobs are run."""

    id: NodeId
    label: str
    type: str
    executor: str

    # Parameters (CFG). A runtime value on one of `ports` beats the entry in `settings`.
    settings: NodeConfig = field(default_factory=dict)  # the config, over the defaults
    ports: list[str] = field(default_factory=list)  # connectable and exposed, or internal
    required: dict[str, Literal["fail", "skip"]] = field(default_factory=dict)
    dynamic: dict[str, JsonSchema] = field(default_factory=dict)  # schemas, in port order

    # Outputs.
    hidden: list[str] = field(default_factory=list)
    branches: list[str] = field(default_factory=list)  # the names of its branch ports
    unified_output: bool = False
    reply: bool = False  # its `message` is one of the run's replies

    # How it runs.
    pure: bool = False
    pure_around_call: bool = False
    gate: Literal["ask", "skip", "dynamic"] = "skip"  # dynamic: ask if its gate port is truthy
    timeout: float = 3600
    at_most_once: bool = False
    max_retries: int = 0
    retry_backoff: float = 0  # seconds before the first retry; each further one waits double
    hold: bool = False  # a failure that would fail the run waits for `retry` instead
    task_queue: str | None = None
    child: Contract | None = None  # the sub-workflow it starts, a key of `Plan.children`
    # No edge reads how the node's sub-workflow ended, so its job fails if the sub-workflow does.
    is_outcome_unread: bool = field(default=False, metadata=ADDED)
    exits: list[str] = field(default_factory=list, metadata=ADDED)  # those that have an edge
    asking: NodeConfig = field(default_factory=dict, metadata=ADDED)  # see `ASKING_CONFIG`
    is_marked: bool = field(default=False, metadata=ADDED)  # see `graph.older_clients`
    # The port on which a `prompt_template` gives its text with no HTML escaping.
    plain_output: str | None = field(default=None, metadata=ADDED)
    streams: str | None = field(default=None, metadata=ADDED)  # see `NodeType.streams`
    uses_memory: bool = field(default=False, metadata=ADDED)  # such jobs of a run take turns

    # The graph gives it no job: it is a tool (EDGE-7), or a part of another node.
    is_only_called: bool = field(default=False, metadata=ADDED)
    part_of: NodeId | None = field(default=None, metadata=ADDED)
    takes_tools: bool = field(default=False, metadata=ADDED)  # a part takes those of its node

    def requiring(self, ports: list[str]) -> "PlanNode":
        """The node, made to fail if nothing arrives on these ports. No setting stands in."""
        return replace(
            self,
            settings={name: value for name, value in self.settings.items() if name not in ports},
            required=self.required | dict.fromkeys(ports, "fail"),
        )


def wired(node: PlanNode, inputs: PortValues) -> PortValues:
    """The wired values that reach an open port, directly or in the `input` bundle (CFG-16, 17)."""
    bundle = inputs.get("input")
    if isinstance(bundle, dict) and "input" not in node.ports:
        inputs = {**bundle, **inputs}
    return {port: inputs[port] for port in node.ports if port in inputs}


@dataclass(frozen=True)
class PlanEdge:
    """An edge between two nodes. It is a trigger or a loopback if it enters the port `trigger`
    or `loop_back`. Any edge that leaves the port `error` is followed on a failure, and only then.
    A port is empty if its handle names none.
    """

    source: NodeId
    source_port: str
    target: NodeId
    target_port: str
    # The author drew this edge into the port `break` of a `foreach`. It is compiled to a loopback
    # that ends the loop.
    breaks: bool = field(default=False, metadata=ADDED)
    # It delivers its value even if its source takes an exit: see `graph.exits`.
    is_open_after_exit: bool = field(default=False, metadata=ADDED)


@dataclass(frozen=True)
class Loop:
    """A loop (SG-16), after merging (SG-18): two loops are either nested or disjoint."""

    head: NodeId
    body: list[NodeId]  # with the head, and with the target of each of its loopback edges
    max_rounds: int = 100
    # The author did not set `max_rounds`, so running out of rounds fails the run.
    is_default_budget: bool = field(default=False, metadata=ADDED)
    # Edges that end a `foreach` with no results. Only a plan from before `break` has any.
    exits: list[PlanEdge] = field(default_factory=list, metadata=ADDED)


@dataclass(frozen=True)
class OutputBinding:
    """A declared output of a workflow."""

    name: str
    node: NodeId
    port: str


@dataclass(frozen=True)
class Concurrency:
    """At most `limit` runs work at a time, for each value of the input `key`."""

    key: str | None = None
    limit: int = 1


@dataclass(frozen=True)
class Plan:
    """A compiled workflow.

    `nodes` are in topological order of all edges but loopbacks, with ties in the file's order.
    `loops` are in the order of their first node, the outer before the inner.
    """

    workflow_id: str
    name: str
    contract: Contract
    nodes: list[PlanNode] = field(metadata=stored_as("steps"))
    edges: list[PlanEdge] = field(default_factory=list, metadata=stored_as("links"))
    loops: list[Loop] = field(default_factory=list)
    outputs: list[OutputBinding] = field(default_factory=list)
    strategy: str = "asynchronous"  # ORC-1
    max_iterations: int = 100  # SG-14
    children: dict[str, "Plan"] = field(default_factory=dict)  # all descendants, on the root only
    on_cancel: str | None = None  # a key of `children`, started as a run of its own
    on_failure: str | None = None
    # The tools of each node that has any. Tool edges and toolboxes leave nothing else in a plan.
    tools: dict[NodeId, list[Tool]] = field(default_factory=dict, metadata=ADDED)
    # For each label of a run, the input that gives its value.
    labels: dict[str, str] = field(default_factory=dict, metadata=ADDED)
    version: str = field(default="", metadata=ADDED, compare=False)  # read it by `version_of`
    concurrency: Concurrency | None = field(default=None, metadata=ADDED)

    def started_workflows(self) -> list[str]:
        """The ids of the sub-workflows and compensations that a run of this plan starts itself."""
        children = (node.child.workflow_id for node in self.nodes if node.child)
        return list(filter(None, (*children, self.on_cancel, self.on_failure)))

    def descendant(self, workflow_id: str) -> "Plan":
        """A sub-workflow's plan, as the root of a run of its own."""
        plan, needed = self.children[workflow_id], {}
        unread = [plan]
        while unread:
            for id in unread.pop().started_workflows():
                if id not in needed:
                    needed[id] = self.children[id]
                    unread.append(needed[id])
        return replace(plan, children=needed)


GATE_PORT = "requiresConfirmation"
"""The config key of an author's choice, and the port that can add a gate (RT-GATE-9)."""

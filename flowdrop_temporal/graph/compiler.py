"""Compiles a workflow, with all its sub-workflows, to the plan that a run carries (CMP)."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from flowdrop_temporal.core.errors import InvalidWorkflowError, Problem
from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.core.values import Json, PortValues
from flowdrop_temporal.graph.asking import WHO_DECIDES
from flowdrop_temporal.graph.catalogue import Catalogue
from flowdrop_temporal.graph.concurrency import concurrency_of
from flowdrop_temporal.graph.contract import contract_of
from flowdrop_temporal.graph.exits import with_edges_after_exits
from flowdrop_temporal.graph.instances import NodeInstance
from flowdrop_temporal.graph.manifest import bindings, fed_ports
from flowdrop_temporal.graph.older_clients import with_newer_nodes_marked
from flowdrop_temporal.graph.plain_text import with_plain_text
from flowdrop_temporal.graph.plan import (
    MEMORY_MODULE,
    STUB,
    Loop,
    Plan,
    PlanNode,
    Tool,
    branch_key,
    part_id,
)
from flowdrop_temporal.graph.stubs import StubTarget
from flowdrop_temporal.graph.suggestions import did_you_mean
from flowdrop_temporal.graph.tool_schemas import described, sub_workflow_schemas
from flowdrop_temporal.graph.tools import ToolWiring
from flowdrop_temporal.graph.unread_outcomes import with_unread_outcomes
from flowdrop_temporal.graph.validation import CheckedWorkflow, Validator, strategy_of
from flowdrop_temporal.graph.versions import with_version
from flowdrop_temporal.graph.workflow import Workflow

Stubs = Mapping[str, PortValues]
"""The fixed outputs of each stubbed node, by the node's id."""


def compile_workflow(
    workflow: Workflow,
    catalogue: Catalogue,
    *,
    workflows: Mapping[str, Workflow] = {},
    stubs: Stubs = {},
) -> Plan:
    """Validate and compile. `InvalidWorkflowError` lists every error (VAL-LAUNCH, CMP-1).

    `stubs` replaces the nodes with these ids, in the sub-workflows too, by fixed outputs.
    """
    return compile_with_stubs(workflow, catalogue, workflows, stubs)[0]


def compile_with_stubs(
    workflow: Workflow, catalogue: Catalogue, workflows: Mapping[str, Workflow], stubs: Stubs
) -> tuple[Plan, dict[str, StubTarget]]:
    """Like `compile_workflow`, and also returns each stub's ports, to check later outputs."""
    validator = Validator(catalogue, workflows, stubs)
    checked = validator.check(workflow)
    family = (workflow, *(workflows[id] for id in validator.children))
    nodes = [node.id for each in family for node in each.nodes]
    unknown_stubs = [
        Problem("STUB_UNKNOWN", f"there is no node {id!r}{did_you_mean(id, nodes)}", "stub")
        for id in stubs
        if id not in nodes
    ]
    if checked.errors or unknown_stubs:
        raise InvalidWorkflowError(workflow.source, checked.errors + unknown_stubs)

    compiler = _Compiler(catalogue, workflows, validator.children, stubs)
    for id, child in validator.children.items():
        compiler.children[id] = compiler.plan(workflows[id], child)
    plan = replace(compiler.plan(workflow, checked), children=compiler.children)
    stub_targets = validator.stub_targets(workflow, checked)
    if problems := [p for id in stubs for p in stub_targets[id].problems(stubs[id])]:
        raise InvalidWorkflowError(workflow.source, problems)
    return plan, stub_targets


@dataclass
class _Compiler:
    """Compiles the workflows of one family, each after its own sub-workflows."""

    catalogue: Catalogue
    workflows: Mapping[str, Workflow]
    checked: Mapping[str, CheckedWorkflow]
    stubs: Stubs
    children: dict[str, Plan] = field(default_factory=dict)

    def plan(self, workflow: Workflow, checked: CheckedWorkflow) -> Plan:
        instances, structure = checked.instances, checked.structure
        nodes = []
        for id in structure.order:
            node = replace(self._node(instances[id]), exits=_wired_exits(workflow, instances[id]))
            if instances[id].type.is_prompt:
                node = _with_deciders_guarded(node, instances[id], workflow)
            if id in structure.only_called:
                node = replace(node, is_only_called=True)
            nodes += self._with_parts(node, instances[id])
        plan = Plan(
            workflow.id,
            workflow.name,
            contract_of(workflow, instances),
            nodes,
            structure.edges,
            [_loop(workflow, instances[head], body) for head, body in structure.loops.items()],
            bindings(workflow),
            strategy_of(workflow) or Plan.strategy,
            workflow.settings.get("max_iterations") or Plan.max_iterations,
            on_cancel=workflow.settings.get("on_cancel"),
            on_failure=workflow.settings.get("on_failure"),
            tools=self._tools(workflow, checked),
            labels=dict(workflow.settings.get("labels") or {}),
            concurrency=concurrency_of(workflow),
        )
        plan = with_edges_after_exits(with_unread_outcomes(plan))
        plan = with_plain_text(plan, self.children, self.catalogue)
        return with_version(with_newer_nodes_marked(plan), self.children)

    def _node(self, instance: NodeInstance) -> PlanNode:
        node = plan_node(instance)
        if node.executor == STUB:
            return replace(node, settings={"outputs": self.stubs[node.id]})
        return (
            replace(node, child=self.children[instance.child].contract) if instance.child else node
        )

    def _with_parts(self, node: PlanNode, instance: NodeInstance) -> list[PlanNode]:
        """The node, and the hidden nodes that it calls. They get its retries."""
        retries = {k: v for k, v in instance.config.items() if k in ("maxRetries", "retryBackoff")}
        nodes = [node]
        for name, executor in instance.type.parts.items():
            type = self.catalogue.executor(executor)
            config = retries | {
                key: value
                for key, value in instance.settings.items()
                if key in type.parameters and not instance.parameters[key].connectable
            }
            drawn = replace(
                instance.node,
                id=part_id(node.id, name),
                label=f"{node.label}: {name}",
                config=config,
            )
            part = plan_node(NodeInstance(drawn, type, instance.is_lenient))
            ports = [port for port, each in type.parameters.items() if not each.takes_tools]
            part = replace(part, ports=ports, hidden=[], gate="skip", hold=False)
            nodes.append(replace(part, is_only_called=True, part_of=node.id))
        return nodes

    def _tools(self, workflow: Workflow, checked: CheckedWorkflow) -> dict[NodeId, list[Tool]]:
        wiring, compiled = ToolWiring(workflow, checked.instances), set(checked.structure.order)

        def describe(tool: Tool) -> Tool:
            if tool.stands_for != "node":
                return tool
            instance, schemas = checked.instances[tool.node], None
            if child := instance.type.child:
                schemas = sub_workflow_schemas(self.workflows[child], self.checked[child].instances)
            return described(tool, instance, fed_ports(workflow, tool.node), schemas)

        return {
            consumer: [describe(each) for each in tools if not each.node or each.node in compiled]
            for consumer, tools in wiring.by_consumer().items()
            if consumer in compiled
        }


def _with_deciders_guarded(node: PlanNode, instance: NodeInstance, workflow: Workflow) -> PlanNode:
    """Only a wire of their own fills `WHO_DECIDES`, and never a key of the data on `input`.

    If that wire brings nothing and there is no setting, the job fails and takes no default.
    """
    wired = fed_ports(workflow, node.id)
    needed = [port for port in WHO_DECIDES if port in wired and not instance.config.get(port)]
    ports = [port for port in node.ports if port in wired or port not in WHO_DECIDES]
    return replace(node, ports=ports).requiring(needed)


def _loop(workflow: Workflow, head: NodeInstance, body: list[str]) -> Loop:
    """Build a loop. Its budget counts as a default even if the editor's form filled that in."""
    if rounds := _whole(head.config.get("maxIterations")):
        is_default = rounds == head.node.defaults.get("maxIterations")
    elif rounds := workflow.settings.get("max_iterations") or 0:
        # Drupal's form saves its default of `max_iterations` together with a strategy (`type`),
        # which the short form never has.
        is_default = rounds == Plan.max_iterations and "type" in workflow.settings
    else:
        rounds, is_default = Plan.max_iterations, True
    return Loop(NodeId(head.node.id), [NodeId(id) for id in body], rounds, is_default)


def plan_node(instance: NodeInstance) -> PlanNode:
    node, type, config = instance.node, instance.type, instance.config
    parameters = {name: each for name, each in instance.parameters.items() if not each.takes_tools}
    gate = instance.gate
    # A sub-workflow's inputs are not its executor's own parameters either.
    own = type.parameters.keys() & {"executionMode"} if type.child else type.parameters
    return PlanNode(
        NodeId(node.id),
        node.label,
        type.id,
        type.executor,
        settings=instance.settings,
        ports=[n for n in parameters if n.startswith("__") or instance.is_exposed("input", n)],
        required={name: each.when_missing for name, each in parameters.items() if each.required},
        dynamic={name: dict(each.schema) for name, each in parameters.items() if name not in own},
        hidden=[name for name in instance.outputs if not instance.is_exposed("output", name)],
        branches=instance.branches,
        unified_output="output" not in instance.outputs
        and bool(instance.is_exposed("output", "output")),
        reply=type.role == "chat_output",
        pure=type.pure and gate == "skip",
        pure_around_call=type.pure_around_call,
        gate=gate,
        timeout=type.timeout,
        at_most_once=type.at_most_once,
        max_retries=_retries(instance),
        retry_backoff=_number(config.get("retryBackoff", type.retry_backoff)),
        hold=config.get("onFailure") == "hold" or (type.hold and "onFailure" not in config),
        task_queue=type.task_queue,
        asking=instance.asking,
        streams=type.streams if instance.is_exposed("output", type.streams or "") else None,
        uses_memory=type.executor.startswith(f"{MEMORY_MODULE}:"),
        takes_tools=type.tool_role == "takes",
    )


def _retries(instance: NodeInstance) -> int:
    """Drupal saves `maxRetries: 0` on every node, which must not cost a model its own retries."""
    retries = _whole(instance.config.get("maxRetries", instance.type.max_retries))
    is_unset = not retries and instance.is_lenient and instance.type.streams is not None
    return instance.type.max_retries if is_unset else retries


def _wired_exits(workflow: Workflow, instance: NodeInstance) -> list[str]:
    """A stub cannot fail for want of an edge, so each of its exits closes its other edges."""
    if instance.real:
        return instance.real.exits
    if not instance.exits:
        return []
    wired = [branch_key(k.source_port) for k in workflow.edges if k.source == instance.node.id]
    return [name for name in instance.exits if name in wired]


def _number(value: Json) -> float:
    """The value, or 0 if it is no number: a file may leave it unset, and stubs are not checked."""
    return value if isinstance(value, int | float) else 0


def _whole(value: Json) -> int:
    return int(_number(value))

"""Compiles a workflow, with all its sub-workflows, to the plan that a run carries (CMP)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from flowdrop_temporal.core.errors import InvalidWorkflowError, Problem
from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.core.values import Json, PortValues
from flowdrop_temporal.graph.catalogue import Catalogue
from flowdrop_temporal.graph.contract import contract_of
from flowdrop_temporal.graph.instances import NodeInstance
from flowdrop_temporal.graph.manifest import bindings
from flowdrop_temporal.graph.plan import GATE_PORT, STUB, Loop, Plan, PlanNode
from flowdrop_temporal.graph.stubs import StubTarget
from flowdrop_temporal.graph.suggestions import did_you_mean
from flowdrop_temporal.graph.unread_outcomes import with_unread_outcomes
from flowdrop_temporal.graph.validation import CheckedWorkflow, Validator, strategy_of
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

    children: dict[str, Plan] = {}
    for id, child in validator.children.items():
        children[id] = _plan(workflows[id], child, children, stubs)
    plan = replace(_plan(workflow, checked, children, stubs), children=children)
    stub_targets = validator.stub_targets(workflow, checked)
    if problems := [p for id in stubs for p in stub_targets[id].problems(stubs[id])]:
        raise InvalidWorkflowError(workflow.source, problems)
    return plan, stub_targets


def _plan(
    workflow: Workflow, checked: CheckedWorkflow, children: Mapping[str, Plan], stubs: Stubs
) -> Plan:
    instances, structure = checked.instances, checked.structure
    nodes = []
    for id in structure.order:
        node, child = plan_node(instances[id]), instances[id].child
        if node.executor == STUB:
            node = replace(node, settings={"outputs": stubs[id]})
        nodes.append(replace(node, child=children[child].contract) if child else node)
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
    )
    return with_unread_outcomes(plan)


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
    parameters, gate = instance.parameters, _gate(instance)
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
        max_retries=_whole(config.get("maxRetries", type.max_retries)),
        retry_backoff=_number(config.get("retryBackoff", type.retry_backoff)),
        hold=config.get("onFailure") == "hold" or (type.hold and "onFailure" not in config),
        task_queue=type.task_queue,
    )


def _gate(instance: NodeInstance) -> Literal["ask", "skip", "dynamic"]:
    """Whether a job needs a confirmation (RT-GATE-7).

    An author's choice that the node type does not grant is ignored (RT-GATE-8).
    """
    type, choice = instance.type, instance.config.get(GATE_PORT)
    if choice in ("waive", "require") and choice in type.confirmation.author_controls:
        asks = choice == "require"
    else:
        asks = type.confirmation.policy == "ask" if type.confirmation.policy else type.side_effects
    return "ask" if asks else "dynamic" if type.confirmation.dynamic else "skip"


def _number(value: Json) -> float:
    """The value, or 0 if it is no number: a file may leave it unset, and stubs are not checked."""
    return value if isinstance(value, int | float) else 0


def _whole(value: Json) -> int:
    return int(_number(value))

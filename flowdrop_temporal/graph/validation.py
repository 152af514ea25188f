"""Finds all that keeps a workflow, or one of its sub-workflows, from running.

A problem whose code begins with `W_` is a warning. docs/workflows.md lists the codes.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

from flowdrop_temporal.core.errors import Problem
from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.core.schemas import shared_cpu_allowance
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.graph.asking_checks import check_asking
from flowdrop_temporal.graph.catalogue import Catalogue, MissingType
from flowdrop_temporal.graph.concurrency import check_concurrency
from flowdrop_temporal.graph.contract import check_schemas
from flowdrop_temporal.graph.instances import NodeInstance, instances_of
from flowdrop_temporal.graph.label_checks import check_labels
from flowdrop_temporal.graph.node_checks import check_node
from flowdrop_temporal.graph.plan import part_id
from flowdrop_temporal.graph.structure import Structure, structure_of
from flowdrop_temporal.graph.stubs import StubTarget, stub_target
from flowdrop_temporal.graph.suggestions import did_you_mean
from flowdrop_temporal.graph.triggers import check_triggers
from flowdrop_temporal.graph.wiring_checks import check_edges, check_loops, check_manifest
from flowdrop_temporal.graph.workflow import Workflow

MAX_NODES, MAX_EDGES, MAX_NESTING = 500, 1000, 5
MAX_PROBLEMS = 2000
"""After this many errors and warnings, a workflow is refused without further checks."""

COMPENSATIONS = ("on_cancel", "on_failure")

STRATEGIES = {
    "flowdrop_runtime:synchronous": "direct_synchronous",
    "flowdrop_runtime:synchronous_pipeline": "synchronous_pipeline",
    "flowdrop_runtime:asynchronous": "asynchronous",
    "flowdrop_stategraph:stategraph": "state_graph",
}
"""Our name for each strategy, by Drupal's name (ORC-1). A file may use either."""


@dataclass
class ValidationReport:
    """What validation found. The workflow can run if `errors` is empty."""

    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    missing_executors: list[str] = field(default_factory=list)


@dataclass
class CheckedWorkflow(ValidationReport):
    """A report together with what the compiler needs, which is complete if there is no error."""

    instances: dict[str, NodeInstance] = field(default_factory=dict)
    structure: Structure = field(default_factory=Structure)
    height: int = 0  # how many levels of sub-workflows are below it


def validate(
    workflow: Workflow,
    catalogue: Catalogue,
    *,
    workflows: Mapping[str, Workflow] = {},
    stubs: Collection[str] = (),
) -> ValidationReport:
    """Check a workflow. `stubs` are the ids of stubbed nodes, or a map from them to outputs."""
    validator = Validator(catalogue, workflows, stubs)
    checked = validator.check(workflow)
    if isinstance(stubs, Mapping) and not checked.errors:
        for id, node in validator.stub_targets(workflow, checked).items():
            checked.errors += node.unknown_ports(stubs[id])
    return checked


def strategy_of(workflow: Workflow) -> str | None:
    """The workflow's strategy, or `None` if it names one that we do not know."""
    named = str(workflow.settings.get("type") or "asynchronous")
    return named if named in STRATEGIES.values() else STRATEGIES.get(named)


class Validator:
    """Checks a workflow and its sub-workflows, each of them once."""

    def __init__(
        self, catalogue: Catalogue, workflows: Mapping[str, Workflow], stubs: Collection[str]
    ) -> None:
        self._catalogue, self._workflows, self._stubs = catalogue, workflows, stubs
        self._path: list[str] = []
        self.children: dict[str, CheckedWorkflow] = {}  # each after its own children

    @shared_cpu_allowance()
    def check(self, workflow: Workflow) -> CheckedWorkflow:
        checked = CheckedWorkflow()
        self._path.append(workflow.id)
        problems = self._problems(workflow, checked)
        for problem in islice(problems, MAX_PROBLEMS):
            (checked.warnings if problem.code.startswith("W_") else checked.errors).append(problem)
        if next(problems, None):
            message = f"it has more than {MAX_PROBLEMS:,} errors and warnings"
            checked.errors.append(Problem("CMP_TOO_MANY_PROBLEMS", message, "nodes"))
        self._path.pop()
        if not checked.errors:
            checked.structure = structure_of(workflow, checked.instances)
            checked.warnings += checked.structure.warnings
            checked.errors += check_loops(workflow, checked.instances, checked.structure)
        checked.missing_executors = sorted(set(checked.missing_executors))
        return checked

    def stub_targets(self, workflow: Workflow, checked: CheckedWorkflow) -> dict[str, StubTarget]:
        """What each stub stands for, in a valid workflow and its sub-workflows."""
        family = [(self._workflows[id], each.instances) for id, each in self.children.items()]
        family.append((workflow, checked.instances))
        used = (id for id in self._stubs if any(id in instances for _, instances in family))
        return {id: stub_target(id, family) for id in used}

    def _problems(self, workflow: Workflow, checked: CheckedWorkflow) -> Iterator[Problem]:
        if over := list(_check_limits(workflow)):
            yield from over
            return
        yield from workflow.repairs
        yield from _check_outline(workflow)
        ids = {node.id for node in workflow.nodes}
        for id, found in instances_of(
            workflow, self._catalogue, self._workflows, self._stubs
        ).items():
            if isinstance(found, MissingType):
                yield self._missing_type(workflow, id, found, checked)
                continue
            checked.instances[id] = found
            yield from check_node(found, is_short_form=workflow.origin == "short_form")
            for clash in {part_id(NodeId(id), name) for name in found.type.parts} & ids:
                message = f"{id} needs this id for a part of its own: give the node another"
                yield Problem("R2_NODE_DUPLICATE_ID", message, f"node.{clash}")
            if found.child is not None:
                yield from self._child(found.child, f"node.{id}", checked)
            elif (key := found.type.child_parameter) and found.parameters[key].connectable:
                message = f"{key} must be set, as a run carries its sub-workflows from its start"
                yield Problem("R6_CONFIG_REQUIRED", message, f"node.{id}.config.{key}")
        for key in COMPENSATIONS:
            if workflow.settings.get(key) is not None:
                yield from self._child(workflow.settings[key], key, checked)
        yield from check_edges(workflow, checked.instances)
        yield from check_asking(workflow, checked.instances)
        yield from check_manifest(workflow, checked.instances)
        yield from check_schemas(workflow)
        yield from check_triggers(workflow)
        yield from check_labels(workflow, checked.instances)
        yield from check_concurrency(workflow)

    def _missing_type(
        self, workflow: Workflow, id: str, missing: MissingType, checked: CheckedWorkflow
    ) -> Problem:
        type = next(node.type or "" for node in workflow.nodes if node.id == id)
        if missing.workflow is not None:
            return _no_workflow(missing.workflow, f"node.{id}")
        if missing.executor:
            checked.missing_executors.append(missing.executor)
            message = f"its type {type} needs the executor {missing.executor}, which is missing"
            return Problem("R1_PLUGIN_MISSING", message, f"node.{id}")
        hint = did_you_mean(type, [each.id for each in self._catalogue])
        advice = "supply it with @node or a node type file, or stub the node"
        message = f"there is no node type {type}: {advice}{hint}"
        return Problem("R9_NODE_TYPE_UNKNOWN", message, f"node.{id}")

    def _child(self, id: Json, at: str, parent: CheckedWorkflow) -> Iterator[Problem]:
        if id in self._path:
            message = f"{' -> '.join([*self._path, id])}: a workflow cannot start itself"
            yield Problem("CMP_WORKFLOW_CYCLE", message, at)
            return
        if not isinstance(id, str) or id not in self._workflows:
            yield _no_workflow(id, at)
            return
        if id not in self.children and len(self._path) <= MAX_NESTING:
            self.children[id] = self.check(self._workflows[id])
        child = self.children.get(id, CheckedWorkflow(height=MAX_NESTING))
        parent.height = max(parent.height, child.height + 1)
        parent.missing_executors += child.missing_executors
        for problem in child.errors[:20]:
            message = f"in {id}, at {problem.locator}: {problem.message}"
            yield Problem(problem.code, message, at)
        if child.height >= MAX_NESTING and not child.errors:
            yield Problem("CMP_NESTING", f"sub-workflows nest more than {MAX_NESTING} deep", at)


def _check_limits(workflow: Workflow) -> Iterator[Problem]:
    for key, limit in (("nodes", MAX_NODES), ("edges", MAX_EDGES)):
        if (count := len(workflow.document.get(key) or ())) > limit:
            message = f"it has {count:,} {key}, and {limit:,} is the most"
            yield Problem(f"R5_TOO_MANY_{key.upper()}", message, key)


def _check_outline(workflow: Workflow) -> Iterator[Problem]:
    """The problems that can be found without knowing any node's type."""
    if not workflow.id:
        yield Problem("CMP_NO_ID", "the workflow has no id", "id")
    if not workflow.nodes:
        yield Problem("CMP_NO_NODES", "the workflow has no nodes", "nodes")
    wired = {end for edge in workflow.edges for end in (edge.source, edge.target)}
    seen = set()
    for node in workflow.nodes:
        at = f"node.{node.id}"
        if not node.id:
            yield Problem("R5_NODE_MISSING_ID", "the node has no id", f"nodes.{node.position}")
        elif node.id in seen:
            yield Problem("R2_NODE_DUPLICATE_ID", "an earlier node has this id", at)
        elif not node.type and node.id in wired:  # unwired, it is a decoration (R1.b)
            yield Problem("CMP_NO_TYPE", "the node is wired, but has no type", at)
        elif not node.type and workflow.origin == "file":
            message = "it never runs, as it has no data.metadata.node_type_id"
            yield Problem("W_NODE_NEVER_RUNS", f"{message}. In the short form, nodes is a map", at)
        if not isinstance(node.config, dict):
            yield Problem("R6_CONFIG_INVALID", "its config must be a map", f"{at}.config")
        seen.add(node.id)

    budget = workflow.settings.get("max_iterations")
    if budget is not None and (type(budget) is not int or budget < 1):
        message = "it must be a whole number above 0, with no quotes"
        yield Problem("R6_CONFIG_INVALID", message, "max_iterations")
    if not (strategy := strategy_of(workflow)):  # ORC-3
        message = f"{workflow.settings['type']} is no strategy, so asynchronous is used"
        yield Problem("W_STRATEGY_UNKNOWN", message, "metadata.orchestrator_settings")
    for edge in workflow.edges if strategy == "direct_synchronous" else ():
        if edge.target_port == "loop_back":  # ORC-7
            message = f"{edge} closes a loop, which takes the strategy asynchronous or state_graph"
            yield Problem("ORC_LOOP_UNSUPPORTED", message, edge.locator)


def _no_workflow(id: Json, at: str) -> Problem:
    message = f"there is no workflow {id!r}: name the folder that has it with --workflows"
    return Problem("CMP_WORKFLOW_MISSING", message, at)

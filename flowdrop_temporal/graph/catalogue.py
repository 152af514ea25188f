"""The node types that a workflow may use: ours, a team's, and those of a Drupal site."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace

from flowdrop_temporal.graph.manifest import declared_inputs
from flowdrop_temporal.graph.node_type import (
    TOOLS,
    ConfirmationPolicy,
    NodeType,
    Output,
    Parameter,
    TextUse,
)
from flowdrop_temporal.graph.plan import SUB_WORKFLOW, TOOL_PORT
from flowdrop_temporal.graph.site_types import SiteType
from flowdrop_temporal.graph.workflow import GraphNode, Workflow

WORKFLOW_TYPE = "workflow:"
"""`workflow:<id>` is the type of a node that runs that workflow."""

_RENAMED = {
    "echack_flowdrop_workflow_executor:workflow_executor": (
        "flowdrop_workflow_executor:workflow_executor"
    ),
    "notes": "note",
    # The ids of these types are long, and the short form is written by hand.
    **{id: f"flowdrop_node_processor_{id}" for id in ("reason", "toolbox", "tool_invoke")},
}


@dataclass(frozen=True)
class MissingType:
    """Why a node has no type: the executor or the sub-workflow that is missing.

    If both fields are `None`, the type itself is unknown.
    """

    executor: str | None = None
    workflow: str | None = None


class Catalogue:
    """Looks up the type of a workflow's node."""

    def __init__(
        self,
        types: Iterable[NodeType],
        site_types: Iterable[SiteType] = (),
        *,
        confirm_outbound: bool = False,
    ) -> None:
        """If two types have the same id or the same executor, the later one wins."""
        ask = ConfirmationPolicy(policy="ask")
        types = [
            replace(each, confirmation=ask) if confirm_outbound and each.side_effects else each
            for each in types
        ]
        self._executors = {each.executor: each for each in types}
        self._own = {
            each.id: replace(self._executors[each.executor], id=each.id)
            for each in types
            if each.executor != SUB_WORKFLOW
        }
        self._take(site_types)

    def _take(self, site_types: Iterable[SiteType]) -> None:
        self._site = {each.id: each for each in site_types}
        self._types = self._own | {
            id: site.over(executor)
            for id, site in self._site.items()
            if (executor := self._executor(site.executor, id))
        }

    def __iter__(self) -> Iterator[NodeType]:
        return iter(self._types.values())

    def get(self, id: str) -> NodeType | None:
        return self._types.get(id)

    def site_type(self, id: str) -> SiteType | None:
        """A site's node type, even if its executor is missing."""
        return self._site.get(id)

    def extended(self, site_types: Iterable[SiteType]) -> "Catalogue":
        """A copy with more of a site's types. The types that it has stay as they are."""
        more, made = [each for each in site_types if each.id not in self._types], copy(self)
        made._take([*more, *self._site.values()])
        return made

    def executor(self, name: str) -> NodeType:
        return self._executors[name]

    def text_use(self, executor: str) -> TextUse | None:
        """None also for a stub, which is no executor of ours."""
        return self._executors[executor].text_use if executor in self._executors else None

    def type_of(self, node: GraphNode, workflows: Mapping[str, Workflow]) -> NodeType | MissingType:
        """CMP-2: of a node's embedded metadata, only the name of its executor is ever used."""
        id = node.type or ""
        site = self._site.get(id)
        name = site.executor if site else node.executor
        if (child := self._workflow_of(node)) is not None:
            if child not in workflows:
                return MissingType(workflow=child)
            made = self._sub_workflow(id, workflows[child], workflows)
            return site.over(made) if site else made
        if not name:
            return self._own.get(id) or self._own.get(_RENAMED.get(id, id)) or MissingType()
        if not (executor := self._executor(name, id)):
            return MissingType(executor=name)
        return self._types[id] if site else replace(executor, id=id)

    def _workflow_of(self, node: GraphNode) -> str | None:
        """The id of the workflow that the node stands for, if it does."""
        id = node.type or ""
        name = self._site[id].executor if id in self._site else node.executor
        if id.startswith(WORKFLOW_TYPE) or (name or "").startswith(f"{SUB_WORKFLOW}:"):
            return (name or id).removeprefix(f"{SUB_WORKFLOW}:").removeprefix(WORKFLOW_TYPE)
        return None

    def _takes_tools(self, workflow_id: str, name: str, workflows: Mapping[str, Workflow]) -> bool:
        """Whether a workflow's input is bound to a port for tools, there or further down."""
        seen = set()
        while workflow_id in workflows and workflow_id not in seen:
            seen.add(workflow_id)
            workflow = workflows[workflow_id]
            entry = next((each for each in workflow.inputs if each.get("name") == name), {})
            bound = next((k for k in workflow.nodes if k.id == entry.get("node_id")), None)
            if not bound:
                return False
            name = str(entry.get("port"))
            if (below := self._workflow_of(bound)) is None:
                type = self.type_of(bound, {})
                # A stub may stand for a missing type, which might have taken tools.
                return name == TOOL_PORT and (isinstance(type, MissingType) or bool(type.tool_role))
            workflow_id = below
        return False

    def _executor(self, name: str, type_id: str) -> NodeType | None:
        """Find an executor by its name, by its older name, or as the team's `@node` of that id."""
        name = _RENAMED.get(name, name)
        if ":" not in name and name in self._own:
            return self._own[name]
        return self._executors.get(name) or self._executors.get(f"python:{type_id}")

    def _sub_workflow(
        self, id: str, child: Workflow, workflows: Mapping[str, Workflow]
    ) -> NodeType:
        """The type of a node that runs `child`. Its inputs are checked only when the job runs."""
        base, free = self._executors[SUB_WORKFLOW], Parameter(connectable=True, configurable=True)
        inputs = {
            each.name: TOOLS
            if self._takes_tools(child.id, each.name, workflows)
            else replace(free, required=each.required)
            for each in declared_inputs(child)
        }
        names = [entry["name"] for entry in child.outputs if isinstance(entry.get("name"), str)]
        return replace(
            base,
            id=id,
            label=child.name,
            description=child.description or f"Runs the workflow {child.name}.",
            parameters={"message": free, **inputs, **base.parameters},
            outputs=dict.fromkeys([*names, "replies"], Output()),
            child=child.id,
        )

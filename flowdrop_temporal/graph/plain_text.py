"""Decides which readers of a `prompt_template` get its text without HTML escaping.

Twig escapes every value, which keeps a page safe but garbles a prompt: real files send JSON and
users' words to a model with no `|raw`. So the escaping is left out on each edge that is known to
end only in plain text. Any other reader, such as an HTTP call or a team's node, may make a page.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Literal, TypeAlias

from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.graph.catalogue import Catalogue
from flowdrop_temporal.graph.node_type import TextUse
from flowdrop_temporal.graph.plan import SUB_WORKFLOW, Plan, PlanEdge, PlanNode

TEMPLATE = "flowdrop_node_processor:prompt_template"
PROMPT, PLAIN_PROMPT = "prompt", "plain_prompt"

_Use: TypeAlias = Literal["text", "handed on", "other"]


def with_plain_text(plan: Plan, children: Mapping[str, Plan], catalogue: Catalogue) -> Plan:
    """Set `plain_output` on templates. One with readers of both kinds gets a port for each."""
    templates = [node for node in plan.nodes if node.executor == TEMPLATE]
    if not templates:
        return plan
    readers = _Readers(plan, children, catalogue)
    exported = {each.node for each in plan.outputs if each.port in (PROMPT, "output")}
    ports: dict[NodeId, str] = {}
    moved: set[PlanEdge] = set()
    for node in templates:
        edges = [k for k in readers.edges[node.id] if k.source_port in (PROMPT, "output")]
        plain = [k for k in edges if readers.takes_text(k.target, k.target_port)]
        is_tool = node.is_only_called
        if len(plain) == len(edges) and (edges or is_tool) and node.id not in exported:
            ports[node.id] = PROMPT
        elif plain := [k for k in plain if k.source_port == PROMPT]:
            ports[node.id] = PLAIN_PROMPT
            moved.update(plain)
    return replace(
        plan,
        nodes=[replace(k, plain_output=ports[k.id]) if k.id in ports else k for k in plan.nodes],
        edges=[replace(k, source_port=PLAIN_PROMPT) if k in moved else k for k in plan.edges],
    )


class _Readers:
    """Where the values of one plan end up."""

    def __init__(self, plan: Plan, children: Mapping[str, Plan], catalogue: Catalogue) -> None:
        self._children, self._catalogue = children, catalogue
        self._nodes = {node.id: node for node in plan.nodes}
        self._of_child: dict[str, _Readers] = {}
        self.edges: dict[NodeId, list[PlanEdge]] = defaultdict(list)  # with values, by source
        for edge in plan.edges:
            if edge.target_port not in ("", "trigger") and edge.source_port != "error":
                self.edges[edge.source].append(edge)

        shown = {node.id for node in plan.nodes if self._text_use(node) == "shows"}
        ends: dict[_Use, set[NodeId]] = {
            "text": set(shown),
            "other": {each.node for each in plan.outputs} - shown,
        }
        self._sources: dict[NodeId, list[NodeId]] = defaultdict(list)
        for edge in (edge for edges in self.edges.values() for edge in edges):
            if (use := self._use(edge.target, edge.target_port)) == "handed on":
                self._sources[edge.target].append(edge.source)
            else:
                ends[use].add(edge.source)
        self._only_to_text = self._upstream(ends["text"]) - self._upstream(ends["other"])

    def takes_text(self, id: NodeId, port: str) -> bool:
        """Whether all that is given to this port ends as plain text."""
        use = self._use(id, port)
        return use == "text" or (use == "handed on" and id in self._only_to_text)

    def _use(self, id: NodeId, port: str) -> _Use:
        node = self._nodes[id]
        if node.child:
            return "text" if self._child_takes_text(node, port) else "other"
        use = self._text_use(node)
        return "text" if use == "reads" else "handed on" if use else "other"

    def _text_use(self, node: PlanNode) -> TextUse | None:
        use = self._catalogue.text_use(node.executor)
        is_markup = use == "shows" and node.settings.get("format", "text") not in ("text", "plain")
        return None if is_markup else use

    def _child_takes_text(self, node: PlanNode, port: str) -> bool:
        assert node.child
        contract = node.child
        if (id := contract.workflow_id) not in self._of_child:
            self._of_child[id] = _Readers(self._children[id], self._children, self._catalogue)
        # A workflow that is a node has a port for each input. Other ports may feed any of them.
        is_any = node.executor != SUB_WORKFLOW or port == "input"
        fed = [
            (k.node, k.port or "") for k in contract.inputs if k.node and (is_any or k.name == port)
        ]
        if is_any or port == "message":
            fed += ((chat, "message") for chat in contract.chat_nodes)
        return bool(fed) and all(self._of_child[id].takes_text(*each) for each in fed)

    def _upstream(self, ends: Iterable[NodeId]) -> set[NodeId]:
        """These nodes, and those whose values are handed on to them."""
        found = set(ends)
        unread = list(found)
        while unread:
            new = set(self._sources[unread.pop()]) - found
            found |= new
            unread += new
        return found

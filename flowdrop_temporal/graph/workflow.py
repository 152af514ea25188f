"""A workflow as its author drew it, whichever shape its file has. Nothing here is validated yet."""

import re
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from flowdrop_temporal.core.errors import Problem
from flowdrop_temporal.core.values import Json, JsonObject, NodeConfig

Side: TypeAlias = Literal["input", "output"]
Origin: TypeAlias = Literal["file", "short_form", "request"]

ManifestEntry: TypeAlias = JsonObject
"""A declared input or output as the file has it (MAN-2): `name`, `node_id`, `port` and more."""


_SIDE_IN_HANDLE = re.compile("-(?:input|output)-")


@dataclass(frozen=True)
class GraphNode:
    """A node as the file has it. `config` is not yet known to be a map."""

    id: str  # empty if it has none
    position: int  # in the document's list
    type: str | None  # the id of its node type
    executor: str | None  # as the node's embedded metadata names it
    label: str
    config: Json
    is_embedded: bool = False  # as the editor and Drupal's module 1.x write it
    defaults: NodeConfig = field(default_factory=dict)  # what the editor filled its config with


@dataclass(frozen=True)
class Edge:
    """An edge as the file has it. Each handle holds a node's id, a side and a port's name."""

    id: str
    position: int
    source: str
    target: str
    source_handle: str
    target_handle: str
    has_condition: bool = False  # a condition on an edge is ignored (SG-9)

    @property
    def source_port(self) -> str:
        return _port(self.source_handle, self.source, "output", ("error",))

    @property
    def target_port(self) -> str:
        return _port(self.target_handle, self.target, "input", ("trigger", "loop_back", "tool"))

    @property
    def locator(self) -> str:
        return f"edge.{self.position}"

    def __str__(self) -> str:
        return f"{self.source}.{self.source_port} -> {self.target}.{self.target_port}"


@dataclass(frozen=True)
class Workflow:
    """A workflow that has been read, but not validated.

    `origin` sets how strictly it is checked. A file may hold the oddities that FlowDrop really
    writes, and `repairs` lists what was dropped from it. A request is checked as sent. The short
    form is written by hand, so a port or a setting that does not exist is taken for a typing
    mistake.
    """

    id: str
    name: str
    description: str = ""
    nodes: list[GraphNode] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    inputs: list[ManifestEntry] = field(default_factory=list)
    outputs: list[ManifestEntry] = field(default_factory=list)
    settings: JsonObject = field(default_factory=dict)  # `metadata.orchestrator_settings`
    origin: Origin = "file"
    repairs: list[Problem] = field(default_factory=list)
    source: str = "workflow"  # for messages
    document: JsonObject = field(default_factory=dict, repr=False)  # in the standard shape


def _port(handle: str, node: str, side: Side, reserved: tuple[str, ...]) -> str:
    """The port that a handle names (EDGE-1). A reserved one is known by suffix (EDGE-3 to 6)."""
    if kind := next((port for port in reserved if handle.endswith(f"-{side}-{port}")), None):
        return kind
    # The node's id may itself hold `-input-` or `-output-`.
    if handle.startswith(prefix := f"{node}-{side}-"):
        return handle.removeprefix(prefix)
    return "".join(_SIDE_IN_HANDLE.split(handle, maxsplit=1)[1:])

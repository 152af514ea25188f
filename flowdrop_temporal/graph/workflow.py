"""A workflow as its author drew it, whichever shape its file has. Nothing here is validated yet."""

import re
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from flowdrop_temporal.core.errors import Problem
from flowdrop_temporal.core.values import Json

Side: TypeAlias = Literal["input", "output"]
Origin: TypeAlias = Literal["file", "short_form", "request"]

_MARKER = re.compile("-(?:input|output)-")


@dataclass(frozen=True)
class GraphNode:
    id: str  # empty if it has none
    position: int  # in the document's list
    type: str | None  # its anchor
    executor: str | None  # as embedded metadata remembers it
    label: str
    config: Json
    is_embedded: bool = False  # as the editor and Drupal's module 1.x write it
    defaults: dict[str, Json] = field(
        default_factory=dict
    )  # what the editor filled its config with


@dataclass(frozen=True)
class Edge:
    id: str
    position: int
    source: str
    target: str
    source_handle: str
    target_handle: str
    has_condition: bool = False  # which gates nothing (SG-9)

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
    """`origin` sets how exact it has to be. A file may hold what FlowDrop really writes, and
    `repairs` lists what that cost. A request is judged as sent. The short form is written by hand,
    so a port or a setting that does not exist is taken for a typing mistake.
    """

    id: str
    name: str
    description: str = ""
    nodes: list[GraphNode] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    inputs: list[dict[str, Json]] = field(default_factory=list)  # manifest entries (MAN-2)
    outputs: list[dict[str, Json]] = field(default_factory=list)
    settings: dict[str, Json] = field(default_factory=dict)  # `metadata.orchestrator_settings`
    origin: Origin = "file"
    repairs: list[Problem] = field(default_factory=list)
    source: str = "workflow"  # for messages
    document: dict[str, Json] = field(default_factory=dict, repr=False)  # in the standard shape


def _port(handle: str, node: str, side: Side, reserved: tuple[str, ...]) -> str:
    """EDGE-1. The suffix alone makes a port a reserved one (EDGE-3 to EDGE-6)."""
    if kind := next((port for port in reserved if handle.endswith(f"-{side}-{port}")), None):
        return kind
    if handle.startswith(prefix := f"{node}-{side}-"):  # its id may hold a marker
        return handle.removeprefix(prefix)
    return "".join(_MARKER.split(handle, maxsplit=1)[1:])

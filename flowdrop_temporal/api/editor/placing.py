"""Gives positions to the nodes that have none, as the editor lays nothing out."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from flowdrop_temporal.api.console.layout import grid
from flowdrop_temporal.core.values import Json, JsonObject, type_name
from flowdrop_temporal.graph.standard_form import text
from flowdrop_temporal.graph.workflow import Edge

# The editor's sizes, in pixels.
_WIDTH, _NOTE_WIDTH = 290, 500
_HEADER, _PORT, _NOTE_LINE = 140, 60, 30
_CHARACTERS_IN_A_NOTE_LINE = 45
_GAP_ACROSS, _GAP_DOWN = 130, 60
_FARTHEST = 1e9


class _Box(NamedTuple):
    x: float
    y: float
    width: int
    height: int


def has_position(node: Json) -> bool:
    position = node.get("position") if isinstance(node, dict) else None
    return isinstance(position, dict) and all(
        type_name(position.get(axis)) == "number" and abs(position[axis]) < _FARTHEST
        for axis in "xy"
    )


def placed(nodes: list[JsonObject], edges: Iterable[Edge]) -> list[JsonObject]:
    """Nodes go from left to right along their edges, clear of those that have a position."""
    if all(map(has_position, nodes)):
        return nodes
    index = {text(node.get("id")): str(at) for at, node in enumerate(nodes)}
    forward = (edge for edge in edges if edge.target_port not in ("loop_back", "break"))
    links = ((index.get(edge.source, ""), index.get(edge.target, "")) for edge in forward)
    found = grid([str(at) for at in range(len(nodes))], links)
    cells, sizes = [found[str(at)] for at in range(len(nodes))], [_size(node) for node in nodes]
    lefts, tops = _starts(cells, sizes, 0, _GAP_ACROSS), _starts(cells, sizes, 1, _GAP_DOWN)

    taken = [
        _Box(node["position"]["x"], node["position"]["y"], *size)
        for node, size in zip(nodes, sizes, strict=True)
        if has_position(node)
    ]
    made = []
    for node, (column, row), size in zip(nodes, cells, sizes, strict=True):
        if not has_position(node):
            box = _lowered(_Box(lefts[column], tops[row], *size), taken)
            taken.append(box)
            node = node | {"position": {"x": box.x, "y": box.y}}
        made.append(node)
    return made


def _starts(
    cells: Sequence[tuple[int, int]], sizes: Sequence[tuple[int, int]], axis: int, gap: int
) -> list[int]:
    """Where each column, or each row, begins. It is as big as its biggest node."""
    extents: dict[int, int] = defaultdict(int)
    for cell, size in zip(cells, sizes, strict=True):
        extents[cell[axis]] = max(extents[cell[axis]], size[axis] + gap)
    return list(accumulate((extents[at] for at in range(max(extents))), initial=0))


def _lowered(box: _Box, taken: list[_Box]) -> _Box:
    in_line = (each for each in taken if -each.width < each.x - box.x < box.width)
    for other in sorted(in_line, key=lambda each: each.y):
        if -other.height < other.y - box.y < box.height:
            box = box._replace(y=round(other.y + other.height + _GAP_DOWN))
    return box


def _size(node: JsonObject) -> tuple[int, int]:
    if "nodeId" not in (data := node["data"]):
        return _WIDTH, _HEADER
    metadata, config = data["metadata"], data["config"]
    shape = config.get("nodeType") or metadata["type"]
    if shape == "note":
        lines = text(config.get("content")).split("\n")
        count = sum(1 + len(line) // _CHARACTERS_IN_A_NOTE_LINE for line in lines)
        return _NOTE_WIDTH, _HEADER + _NOTE_LINE * count
    outputs = config.get("branches", ()) if shape == "gateway" else metadata["outputs"]
    dynamic = (config.get(key, ()) for key in ("dynamicInputs", "dynamicOutputs"))
    return _WIDTH, _HEADER + _PORT * sum(map(len, (metadata["inputs"], outputs, *dynamic)))

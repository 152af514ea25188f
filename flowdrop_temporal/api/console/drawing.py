"""A run's graph, placed for the console."""

from flowdrop_temporal.api.console.layout import grid
from flowdrop_temporal.core.values import Json, type_name
from flowdrop_temporal.graph.plan import MAP, Plan, PlanEdge
from flowdrop_temporal.graph.workflow import Workflow

Point = tuple[float, float]

_CELL = (230, 90)
_EDITOR_SCALE = (0.62, 0.45)
"""Factors for the editor's positions, since the console's nodes are narrower and lower."""
_MAX_COORDINATE = 1e7
_ROLES = {MAP: "map"}
"""The executors whose jobs the console shows in a way of their own."""


def drawing_of(plan: Plan, stored: Workflow | None) -> tuple[list[Json], list[Json]]:
    """The plan's nodes, with positions, and its edges.

    `stored` is the workflow's current file, if any. Its positions are used if every node has its
    own.
    """
    ids, points = [node.id for node in plan.nodes], _authors_points(stored) if stored else {}
    if not all(id in points for id in ids) or len({points[id] for id in ids}) < len(ids):
        forward = (edge for edge in plan.edges if edge.target_port != "loop_back")
        cells = grid(ids, ((edge.source, edge.target) for edge in forward))
        points = {id: (column * _CELL[0], row * _CELL[1]) for id, (column, row) in cells.items()}
    nodes = [
        {
            "id": node.id,
            "label": node.label,
            "node_type_id": node.type,
            "role": _ROLES.get(node.executor),
        }
        | dict(zip("xy", map(round, points[node.id]), strict=True))
        for node in plan.nodes
    ]
    return nodes, [_edge(edge) for edge in plan.edges]


def _edge(edge: PlanEdge) -> Json:
    ends = {key: value for key, value in vars(edge).items() if key != "breaks"}
    return ends | {"target_port": "break", "breaks": True} if edge.breaks else ends


def _authors_points(workflow: Workflow) -> dict[str, Point]:
    points = {}
    for node in workflow.nodes:
        position = dict(workflow.document["nodes"][node.position] or {}).get("position")
        if isinstance(position, dict) and all(_is_coordinate(position.get(axis)) for axis in "xy"):
            across, down = _EDITOR_SCALE
            points[node.id] = (position["x"] * across, position["y"] * down)
    return points


def _is_coordinate(value: Json) -> bool:
    return type_name(value) == "number" and abs(value) < _MAX_COORDINATE

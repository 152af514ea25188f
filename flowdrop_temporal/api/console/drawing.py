"""A run's graph, placed for the console."""

from flowdrop_temporal.api.console.layout import Cell, grid
from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.core.values import Json, type_name
from flowdrop_temporal.graph.plan import MAP, TOOL_PORT, Plan, PlanEdge, PlanNode
from flowdrop_temporal.graph.workflow import Workflow

Point = tuple[float, float]

_CELL = (230, 90)
_EDITOR_SCALE = (0.62, 0.45)
"""Factors for the editor's positions, since the console's nodes are narrower and lower."""
_MAX_COORDINATE = 1e7
_TOOLS_IN_A_ROW = 6
_AGENT = "flowdrop_temporal:agent"


def drawing_of(plan: Plan, stored: Workflow | None) -> tuple[list[Json], list[Json]]:
    """The plan's nodes, with positions, and its edges. A node's hidden parts are left out.

    `stored` is the workflow's current file, if any. Its positions are used if every node has its
    own.
    """
    drawn = [node for node in plan.nodes if not node.part_of]
    ids, points = [node.id for node in drawn], _authors_points(stored) if stored else {}
    if not all(id in points for id in ids) or len({points[id] for id in ids}) < len(ids):
        points = {id: (x * _CELL[0], y * _CELL[1]) for id, (x, y) in _cells(plan, drawn).items()}
    nodes = [
        {
            "id": node.id,
            "label": node.label,
            "node_type_id": node.type,
            "role": _role(node),
            "is_only_tool": node.is_only_called,
        }
        | dict(zip("xy", map(round, points[node.id]), strict=True))
        for node in drawn
    ]
    offers = (PlanEdge(tool, TOOL_PORT, taker, TOOL_PORT) for tool, taker in _offers(plan))
    edges = [_edge(edge) for edge in plan.edges]
    return nodes, edges + [_edge(offer) | {"is_tool": True} for offer in offers]


def _role(node: PlanNode) -> str | None:
    """Names the nodes whose jobs the console shows in a way of their own."""
    if node.executor == MAP:
        return "map"
    return "model" if node.streams or node.executor == _AGENT else None


def _offers(plan: Plan) -> list[tuple[NodeId, NodeId]]:
    """Each tool with each node that takes it. A plan has no toolbox between them."""
    pairs = ((tool.node, taker) for taker, tools in plan.tools.items() for tool in tools)
    return [pair for pair in dict.fromkeys(pairs) if pair[0]]


def _cells(plan: Plan, nodes: list[PlanNode]) -> dict[str, Cell]:
    """The graph from left to right, and in rows below it the nodes that are only tools."""
    forward = (edge for edge in plan.edges if edge.target_port != "loop_back")
    on_graph = [node.id for node in nodes if not node.is_only_called]
    cells = grid(on_graph, ((edge.source, edge.target) for edge in forward))
    takers = dict(reversed(_offers(plan)))  # the first of each tool's
    unplaced = [node.id for node in nodes if node.is_only_called]
    while unplaced:  # the tools of a tool come one round later
        ready = [id for id in unplaced if takers.get(id) in cells] or unplaced
        top = 1 + max((row for _, row in cells.values()), default=-1)
        columns = {id: cells.get(takers.get(id, ""), (0, 0))[0] for id in ready}
        free = 0
        for index, id in enumerate(sorted(ready, key=columns.__getitem__)):
            row, place = divmod(index, _TOOLS_IN_A_ROW)
            column = max(columns[id], free if place else 0)
            cells[id], free = (column, top + row), column + 1
        unplaced = [id for id in unplaced if id not in cells]
    return cells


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

"""Places the nodes of a graph that has no positions, in columns from left to right."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

Cell = tuple[int, int]


def grid(nodes: Sequence[str], edges: Iterable[tuple[str, str]]) -> dict[str, Cell]:
    """Each node's column and row. `edges` are sources and targets, without the loopbacks."""
    sources: dict[str, list[str]] = {node: [] for node in nodes}
    for source, target in edges:
        if source in sources and target in sources:
            sources[target].append(source)

    column = dict.fromkeys(sources, 0)
    with suppress(CycleError):  # an invalid workflow is still drawn, in one column
        for node in TopologicalSorter(sources).static_order():
            column[node] = max((column[each] + 1 for each in sources[node]), default=0)
    columns = defaultdict(list)
    for node in sources:
        columns[column[node]].append(node)

    cells: dict[str, Cell] = {}

    def wanted_row(node: str) -> int:
        rows = [cells[each][1] for each in sources[node] if each in cells]
        return min(rows, default=0)

    for index in sorted(columns):
        free = 0
        for node in sorted(columns[index], key=wanted_row):
            cells[node] = (index, row := max(free, wanted_row(node)))
            free = row + 1
    return cells

"""Places the nodes of a graph that has no positions, in columns from left to right."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from math import ceil, sqrt

Cell = tuple[int, int]

_MAX_UNWRAPPED = 12
"""A graph of up to that many columns is never wrapped."""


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
    return _wrapped(cells)


def _wrapped(cells: dict[str, Cell]) -> dict[str, Cell]:
    """Wrap a long, thin graph like lines of text, so that all of it can be seen."""
    columns = 1 + max((column for column, _ in cells.values()), default=0)
    rows = 1 + max((row for _, row in cells.values()), default=0)
    if columns <= _MAX_UNWRAPPED or columns < 4 * rows:
        return cells
    lines = ceil(columns / max(_MAX_UNWRAPPED / 2, sqrt(columns * rows)))
    width = ceil(columns / lines)
    heights = [0] * lines
    for column, row in cells.values():
        heights[column // width] = max(heights[column // width], row + 1)
    return {
        node: (column % width, row + sum(heights[: column // width]))
        for node, (column, row) in cells.items()
    }

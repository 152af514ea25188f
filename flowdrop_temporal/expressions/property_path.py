"""Property paths: `order.items[0].name`, in which `.name` and `[name]` mean the same."""

import re
from dataclasses import dataclass

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.expressions.errors import Fault
from flowdrop_temporal.expressions.php import index

_SEGMENT = re.compile(r"""\.?\[(?:'([^']*)'|"([^"]*)"|([^\[\]]+))\]|(?:^|\.)([^.\[\]]+)""")


@dataclass(frozen=True)
class PropertyPath:
    keys: tuple[str, ...]
    selects_many = False

    def find(self, data: Json) -> list[Json]:
        """The value at the path, alone in a list, or an empty list."""
        for key in self.keys:
            if isinstance(data, dict) and key in data:
                data = data[key]
            elif (
                isinstance(data, list) and isinstance(at := index(key), int) and 0 <= at < len(data)
            ):
                data = data[at]
            else:
                return []
        return [data]


def compile_path(path: str) -> PropertyPath:
    if path.startswith("."):
        raise Fault("a segment is empty", 0)
    keys, offset = [], 0
    while offset < len(path):
        segment = _SEGMENT.match(path, offset)
        if segment is None:
            raise Fault("expected .name or [name]", offset)
        keys.append(segment[segment.lastindex or 0])
        offset = segment.end()
    return PropertyPath(tuple(keys))

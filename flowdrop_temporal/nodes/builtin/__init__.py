"""The node types that every worker has. A new one is a `@node` function in a module here."""

from typing import Any

from flowdrop_temporal.nodes.builtin import calls
from flowdrop_temporal.nodes.contract import Node

BUILTIN_NODES: list[Node[..., Any]] = [
    member for module in (calls,) for member in vars(module).values() if isinstance(member, Node)
]

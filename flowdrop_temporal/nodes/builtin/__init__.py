"""The node types that every worker has. A new one is a `@node` function in a module here."""

from typing import Any

from flowdrop_temporal.nodes.builtin import calls, formats, gateways, loops, messages, timers
from flowdrop_temporal.nodes.contract import Node

_MODULES = (calls, formats, gateways, loops, messages, timers)

BUILTIN_NODES: list[Node[..., Any]] = [
    member for module in _MODULES for member in vars(module).values() if isinstance(member, Node)
]

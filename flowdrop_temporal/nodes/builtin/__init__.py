"""The node types that every worker has. A new one is a `@node` function in a module here."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from flowdrop_temporal.nodes.decorator import Executor

BUILTIN_NODES: list[Executor[..., Any]] = [
    member
    for module in iter_modules(__path__)
    for member in vars(import_module(f"{__name__}.{module.name}")).values()
    if isinstance(member, Executor)
]

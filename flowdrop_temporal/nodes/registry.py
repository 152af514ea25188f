"""The built-in nodes together with a team's own."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from flowdrop_temporal.core.errors import SettingsError
from flowdrop_temporal.graph.catalogue import Catalogue
from flowdrop_temporal.graph.files import load_node_types
from flowdrop_temporal.nodes.builtin import BUILTIN_NODES
from flowdrop_temporal.nodes.decorator import Executor
from flowdrop_temporal.settings import Settings


def executors_of(nodes: Iterable[Executor[..., Any]]) -> dict[str, Executor[..., Any]]:
    """All executors by name. A team's node replaces a built-in one of the same name."""
    executors = {node.executor: node for node in BUILTIN_NODES}
    for node in nodes:
        if not isinstance(node, Executor):
            raise SettingsError(f"{node!r} is not a node: put @node above it")
        executors[node.executor] = node
    return executors


def catalogue_of(
    nodes: Iterable[Executor[..., Any]], node_types: str | PathLike[str] | None, settings: Settings
) -> Catalogue:
    site_types = load_node_types(Path(node_types)) if node_types else ()
    types = [node.type for node in (*BUILTIN_NODES, *nodes)]
    return Catalogue(types, site_types, confirm_outbound=settings.confirm_outbound)

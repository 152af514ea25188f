"""The part of the plugin that a client needs, so that a client does not import the worker."""

from collections.abc import Iterable
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from flowdrop_temporal.client.compiled import CompiledPlans
from flowdrop_temporal.client.eager_start import EagerStart
from flowdrop_temporal.graph.catalogue import Catalogue
from flowdrop_temporal.graph.files import load_folder
from flowdrop_temporal.graph.workflow import Workflow
from flowdrop_temporal.nodes.decorator import Executor
from flowdrop_temporal.nodes.registry import catalogue_of
from flowdrop_temporal.settings import Settings


class ClientSetup:
    """Settings, node types and known workflows. A client without a plugin gets the defaults."""

    def __init__(
        self,
        nodes: Iterable[Executor[..., Any]] = (),
        *,
        node_types: str | PathLike[str] | None = None,
        workflows: Iterable[Workflow] | str | PathLike[str] = (),
        settings: Settings | None = None,
    ) -> None:
        self.settings = settings or Settings.load()
        self.nodes, self.node_types = list(nodes), node_types
        if isinstance(workflows, str | PathLike):
            workflows = load_folder(Path(workflows)).workflows.values()
        self.known_workflows = {each.id: each for each in workflows}
        self.eager_start = EagerStart()

    @cached_property
    def catalogue(self) -> Catalogue:
        return catalogue_of(self.nodes, self.node_types, self.settings)

    @cached_property
    def plans(self) -> CompiledPlans:
        return CompiledPlans(self.catalogue)

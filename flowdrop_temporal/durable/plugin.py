"""The plugin that puts FlowDrop on a team's own client and workers."""

import dataclasses
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import cached_property
from os import PathLike
from typing import Any

from temporalio.converter import DataConverter
from temporalio.plugin import SimplePlugin

from flowdrop_temporal.durable.activities import Activities
from flowdrop_temporal.durable.interrupt import CallbackWorkflow, PromptWorkflow
from flowdrop_temporal.durable.run import RunWorkflow
from flowdrop_temporal.graph.catalogue import Catalogue
from flowdrop_temporal.nodes.contract import Node
from flowdrop_temporal.nodes.library import catalogue_of, executors_of
from flowdrop_temporal.nodes.runner import JobRunner
from flowdrop_temporal.settings import Settings

WORKFLOWS = [RunWorkflow, CallbackWorkflow, PromptWorkflow]


class FlowDropPlugin(SimplePlugin):
    """Give it to `Client.connect`, and every worker of that client can run FlowDrop workflows.

    `nodes` are the team's `@node` functions, and `node_types` is a folder of Drupal node type
    files. The team's converter, codec, interceptors and worker options stay as they are.
    """

    def __init__(
        self,
        nodes: Iterable[Node[..., Any]] = (),
        *,
        node_types: str | PathLike[str] | None = None,
        settings: Settings | None = None,
    ) -> None:
        self.settings = settings or Settings.load()
        self.nodes, self.node_types = list(nodes), node_types
        self._runner = JobRunner(executors_of(self.nodes), self.settings)
        self._workers = 0
        activities = Activities(self._runner)
        super().__init__(
            "flowdrop-temporal",
            workflows=WORKFLOWS,
            activities=[activities.job, activities.call, activities.burst],
            data_converter=self._with_blob_store if self.settings.blob_store else None,
            run_context=self._while_working,
        )

    @cached_property
    def catalogue(self) -> Catalogue:
        return catalogue_of(self.nodes, self.node_types, self.settings)

    def _with_blob_store(self, theirs: DataConverter | None) -> DataConverter:
        from flowdrop_temporal.durable.blobs import blob_storage

        converter = theirs or DataConverter.default
        if converter.external_storage or not self.settings.blob_store:
            return converter
        storage = blob_storage(self.settings.blob_store)
        return dataclasses.replace(converter, external_storage=storage)

    @asynccontextmanager
    async def _while_working(self) -> AsyncIterator[None]:
        self._workers += 1
        try:
            yield
        finally:
            self._workers -= 1
            if not self._workers:
                await self._runner.aclose()

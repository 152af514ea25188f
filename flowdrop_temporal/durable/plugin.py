"""The plugin that puts FlowDrop on a team's own client and workers."""

import asyncio
import dataclasses
import inspect
from collections.abc import Awaitable, Callable, Iterable
from functools import cache, cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from temporalio import workflow
from temporalio.common import RawValue, VersioningBehavior
from temporalio.converter import DataConverter
from temporalio.plugin import SimplePlugin
from temporalio.worker import Worker, WorkerConfig, WorkflowRunner
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

from flowdrop_temporal.durable import kept_events, messages, parcels, wire
from flowdrop_temporal.durable.activities import Activities
from flowdrop_temporal.durable.blobs import blob_storage
from flowdrop_temporal.durable.census import count_open_waits
from flowdrop_temporal.durable.eager_start import EagerStart
from flowdrop_temporal.durable.estate import BridgeWorkflow
from flowdrop_temporal.durable.event_wait import EventWaitWorkflow
from flowdrop_temporal.durable.fan import MapWorkflow
from flowdrop_temporal.durable.inline_mailbox import InlineMailboxWorkflow
from flowdrop_temporal.durable.interrupt import CallbackWorkflow, PromptWorkflow
from flowdrop_temporal.durable.launches import Launcher
from flowdrop_temporal.durable.mailbox import MailboxWorkflow
from flowdrop_temporal.durable.orphans import WatchdogWorkflow, find_orphans
from flowdrop_temporal.durable.run import RunWorkflow
from flowdrop_temporal.durable.webhook_poster import Poster
from flowdrop_temporal.durable.webhooks import WebhooksWorkflow
from flowdrop_temporal.durable.worker_options import make_safe
from flowdrop_temporal.errors import NotFoundError
from flowdrop_temporal.graph.catalogue import Catalogue
from flowdrop_temporal.graph.compiler import compile_workflow
from flowdrop_temporal.graph.files import load_folder
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.graph.workflow import Workflow
from flowdrop_temporal.nodes.contract import Node
from flowdrop_temporal.nodes.library import catalogue_of, executors_of
from flowdrop_temporal.nodes.runner import JobRunner
from flowdrop_temporal.settings import Settings

WORKFLOWS: dict[str, type] = {
    messages.RUN_WORKFLOW: RunWorkflow,
    messages.CALLBACK_WORKFLOW: CallbackWorkflow,
    messages.PROMPT_WORKFLOW: PromptWorkflow,
    messages.EVENT_WAIT_WORKFLOW: EventWaitWorkflow,
    messages.MAILBOX_WORKFLOW: MailboxWorkflow,
    messages.INLINE_MAILBOX_WORKFLOW: InlineMailboxWorkflow,
    messages.PARCEL_WORKFLOW: parcels.ParcelWorkflow,
    messages.BRIDGE_WORKFLOW: BridgeWorkflow,
    messages.MAP_WORKFLOW: MapWorkflow,
    messages.WATCHDOG_WORKFLOW: WatchdogWorkflow,
    messages.WEBHOOKS_WORKFLOW: WebhooksWorkflow,
}


class FlowDropPlugin(SimplePlugin):
    """Give it to `Client.connect`, and every worker of that client can run FlowDrop workflows.

    `nodes` are the team's `@node` functions, and `node_types` is a folder of Drupal node type
    files. `workflows`, or a folder of them, can be named as sub-workflows and by `run_child`.
    The team's converter, codec, interceptors and the worker options that they set are kept.
    """

    def __init__(
        self,
        nodes: Iterable[Node[..., Any]] = (),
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
        self._runner = JobRunner(executors_of(self.nodes), self.settings)
        self._poster = Poster(self.settings)
        self._workers = 0
        self.eager_start = EagerStart()
        jobs, launcher = Activities(self._runner), Launcher(cache(self._plan), self.settings)
        super().__init__(
            "flowdrop-temporal",
            workflows=list(WORKFLOWS.values()),
            activities=[
                jobs.job,
                jobs.call,
                jobs.burst,
                launcher.launch,
                find_orphans,
                self._poster.post,
                kept_events.store,
                kept_events.match,
                parcels.fetch,
            ],
            data_converter=self._with_blob_store if self.settings.blob_store else None,
            workflow_runner=_passing_us_through,
        )

    @cached_property
    def catalogue(self) -> Catalogue:
        return catalogue_of(self.nodes, self.node_types, self.settings)

    def configure_worker(self, config: WorkerConfig) -> WorkerConfig:
        config = super().configure_worker(config)
        plugins = [*config["client"].config()["plugins"], *config["plugins"]]
        has_theirs = any(each not in WORKFLOWS.values() for each in config["workflows"])
        # A plugin that comes after this one may yet add workflows.
        make_safe(config, WORKFLOWS, is_shared=has_theirs or plugins[-1] is not self)
        if (deployment := config.get("deployment_config")) and deployment.use_worker_versioning:
            upgrading = {each: _auto_upgrading(name) for name, each in WORKFLOWS.items()}
            config["workflows"] = [upgrading.get(each, each) for each in config["workflows"]]
        return config

    async def run_worker(self, worker: Worker, next: Callable[[Worker], Awaitable[None]]) -> None:
        wire.prepare(*filter(dataclasses.is_dataclass, vars(messages).values()))
        census = asyncio.create_task(count_open_waits(worker.client, worker.task_queue))
        routing = asyncio.create_task(self.eager_start.watch(worker))
        self._workers += 1
        try:
            await super().run_worker(worker, next)
        finally:
            census.cancel()
            routing.cancel()
            self._workers -= 1
            if not self._workers:
                await self._runner.aclose()
                await self._poster.outbound.aclose()

    def _plan(self, id: str) -> Plan:
        if id not in self.known_workflows:
            raise NotFoundError(f"There is no workflow {id!r} among the plugin's `workflows`.")
        return compile_workflow(
            self.known_workflows[id], self.catalogue, workflows=self.known_workflows
        )

    def _with_blob_store(self, theirs: DataConverter | None) -> DataConverter:
        converter = theirs or DataConverter.default
        if converter.external_storage or not self.settings.blob_store:
            return converter
        storage = blob_storage(self.settings.blob_store)
        return dataclasses.replace(converter, external_storage=storage)


def _passing_us_through(runner: WorkflowRunner | None) -> WorkflowRunner:
    """So that the team's sandboxed workflows can import `run_child`."""
    if not isinstance(runner := runner or SandboxedWorkflowRunner(), SandboxedWorkflowRunner):
        return runner
    restrictions = runner.restrictions.with_passthrough_modules("flowdrop_temporal")
    return dataclasses.replace(runner, restrictions=restrictions)


@cache
def _auto_upgrading(name: str) -> type:
    """Any release can carry on an earlier one's runs, so a run of weeks need not pin a build.

    It has to be a second class, as Temporal refuses this declaration from an unversioned worker.
    """
    base: Any = WORKFLOWS[name]

    async def run(self: object, raw: RawValue) -> RawValue:
        result: RawValue = await base.run(self, raw)
        return result

    run.__qualname__ = f"{base.__name__}.run"
    vars(run)["__signature__"] = inspect.signature(base.run)
    define = workflow.defn(
        name=name, sandboxed=False, versioning_behavior=VersioningBehavior.AUTO_UPGRADE
    )
    return define(type(base.__name__, (base,), {"run": workflow.run(run)}))

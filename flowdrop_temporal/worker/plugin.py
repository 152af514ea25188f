"""The plugin that puts FlowDrop on a team's own client and workers."""

import asyncio
import dataclasses
import inspect
from collections.abc import Awaitable, Callable, Iterable
from functools import cache
from os import PathLike
from typing import Any

from temporalio import workflow
from temporalio.common import RawValue, VersioningBehavior
from temporalio.converter import DataConverter
from temporalio.plugin import SimplePlugin
from temporalio.worker import Worker, WorkerConfig, WorkflowRunner
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

from flowdrop_temporal.client.setup import ClientSetup
from flowdrop_temporal.core.errors import NotFoundError
from flowdrop_temporal.graph.compiler import compile_workflow
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.graph.workflow import Workflow
from flowdrop_temporal.jobs.waits.call import CALLBACK_WORKFLOW
from flowdrop_temporal.jobs.waits.event import EVENT_WAIT_WORKFLOW
from flowdrop_temporal.jobs.waits.prompt import APPROVAL_WORKFLOW, PROMPT_WORKFLOW
from flowdrop_temporal.jobs.waits.team_workflow import BRIDGE_WORKFLOW
from flowdrop_temporal.nodes.decorator import Executor
from flowdrop_temporal.nodes.registry import executors_of
from flowdrop_temporal.nodes.runner import JobRunner
from flowdrop_temporal.protocol import (
    activities,
    children,
    events,
    interrupts,
    names,
    payloads,
    runs,
    webhooks,
)
from flowdrop_temporal.settings import Settings
from flowdrop_temporal.worker.blobs import blob_storage, register_with_store
from flowdrop_temporal.worker.interrupt_activity import create_interrupt
from flowdrop_temporal.worker.job_activities import JobActivities
from flowdrop_temporal.worker.launch_activity import LaunchActivity, cancelled_result
from flowdrop_temporal.worker.line_activity import restore_line
from flowdrop_temporal.worker.notice_activity import NoticeActivity
from flowdrop_temporal.worker.open_waits_gauge import count_open_waits
from flowdrop_temporal.worker.options import make_safe
from flowdrop_temporal.worker.orphans import find_orphans
from flowdrop_temporal.worker.parcel_activities import fetch, match, store
from flowdrop_temporal.worker.place_activities import join_line, own_task_queue
from flowdrop_temporal.worker.recall_activities import RecallActivities
from flowdrop_temporal.worker.turn_activities import begin_turn, end_turn
from flowdrop_temporal.worker.webhook_activity import WebhookActivity
from flowdrop_temporal.workflows.approval import ApprovalWorkflow
from flowdrop_temporal.workflows.bridge import BridgeWorkflow
from flowdrop_temporal.workflows.event_wait import EventWaitWorkflow
from flowdrop_temporal.workflows.inline_mailbox import InlineMailboxWorkflow
from flowdrop_temporal.workflows.interrupt import CallbackWorkflow, PromptWorkflow
from flowdrop_temporal.workflows.ledgers import MemoryWorkflow, SessionWorkflow
from flowdrop_temporal.workflows.line.guards import GuardWorkflow, LineGuardWorkflow
from flowdrop_temporal.workflows.line.workflow import LinePageWorkflow, LineWorkflow
from flowdrop_temporal.workflows.mailbox import MailboxWorkflow
from flowdrop_temporal.workflows.map import MapWorkflow
from flowdrop_temporal.workflows.parcel import ParcelWorkflow
from flowdrop_temporal.workflows.rerun_link import RerunLinkWorkflow
from flowdrop_temporal.workflows.run.workflow import RunWorkflow
from flowdrop_temporal.workflows.watchdog import WatchdogWorkflow
from flowdrop_temporal.workflows.webhooks import WebhooksWorkflow

WORKFLOWS: dict[str, type] = {
    names.RUN_WORKFLOW: RunWorkflow,
    CALLBACK_WORKFLOW: CallbackWorkflow,
    PROMPT_WORKFLOW: PromptWorkflow,
    APPROVAL_WORKFLOW: ApprovalWorkflow,
    EVENT_WAIT_WORKFLOW: EventWaitWorkflow,
    names.MAILBOX_WORKFLOW: MailboxWorkflow,
    names.INLINE_MAILBOX_WORKFLOW: InlineMailboxWorkflow,
    names.PARCEL_WORKFLOW: ParcelWorkflow,
    BRIDGE_WORKFLOW: BridgeWorkflow,
    names.MAP_WORKFLOW: MapWorkflow,
    names.WATCHDOG_WORKFLOW: WatchdogWorkflow,
    names.WEBHOOKS_WORKFLOW: WebhooksWorkflow,
    names.SESSION_WORKFLOW: SessionWorkflow,
    names.MEMORY_WORKFLOW: MemoryWorkflow,
    names.RERUN_LINK_WORKFLOW: RerunLinkWorkflow,
    names.LINE_WORKFLOW: LineWorkflow,
    names.LINE_PAGE_WORKFLOW: LinePageWorkflow,
    names.LINE_GUARD_WORKFLOW: LineGuardWorkflow,
    names.GUARD_WORKFLOW: GuardWorkflow,
}


class FlowDropPlugin(SimplePlugin, ClientSetup):
    """Give it to `Client.connect`, and every worker of that client can run FlowDrop workflows.

    `nodes` are the team's `@node` functions, and `node_types` is a folder of Drupal node type
    files. `workflows`, or a folder of them, can be named as sub-workflows and by `run_child`.
    The team's converter, codec, interceptors and the worker options that they set are kept.
    """

    def __init__(
        self,
        nodes: Iterable[Executor[..., Any]] = (),
        *,
        node_types: str | PathLike[str] | None = None,
        workflows: Iterable[Workflow] | str | PathLike[str] = (),
        settings: Settings | None = None,
    ) -> None:
        ClientSetup.__init__(
            self, nodes, node_types=node_types, workflows=workflows, settings=settings
        )
        self._runner = JobRunner(executors_of(self.nodes), self.settings)
        self._webhooks = WebhookActivity(self.settings)
        self._workers = 0
        jobs, launcher = (
            JobActivities(self._runner),
            LaunchActivity(cache(self._plan), self.settings),
        )
        recall = RecallActivities()
        super().__init__(
            "flowdrop-temporal",
            workflows=list(WORKFLOWS.values()),
            activities=[
                jobs.job,
                jobs.call,
                jobs.burst,
                jobs.batch,
                create_interrupt,
                launcher.launch,
                cancelled_result,
                find_orphans,
                self._webhooks.post,
                NoticeActivity(self.settings).tell,
                store,
                match,
                fetch,
                recall.jobs,
                recall.items,
                begin_turn,
                end_turn,
                own_task_queue,
                join_line,
                restore_line,
            ],
            data_converter=self._with_blob_store if self.settings.blob_store else None,
            workflow_runner=_with_passthrough,
        )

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
        for messages in (activities, children, events, interrupts, runs, webhooks):
            payloads.prepare(*filter(dataclasses.is_dataclass, vars(messages).values()))
        gauge = asyncio.create_task(count_open_waits(worker.client, worker.task_queue))
        routing = asyncio.create_task(self.eager_start.watch(worker))
        registering = asyncio.create_task(register_with_store(worker.client))
        self._workers += 1
        try:
            await super().run_worker(worker, next)
        finally:
            gauge.cancel()
            routing.cancel()
            registering.cancel()
            self._workers -= 1
            if not self._workers:
                await self._runner.aclose()
                await self._webhooks.outbound.aclose()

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


def _with_passthrough(runner: WorkflowRunner | None) -> WorkflowRunner:
    """Pass our package through the sandbox, so that the team's workflows can import `run_child`."""
    if not isinstance(runner := runner or SandboxedWorkflowRunner(), SandboxedWorkflowRunner):
        return runner
    restrictions = runner.restrictions.with_passthrough_modules("flowdrop_temporal")
    return dataclasses.replace(runner, restrictions=restrictions)


@cache
def _auto_upgrading(name: str) -> type:
    """A subclass of the workflow that is declared `AUTO_UPGRADE` for Worker Versioning.

    Any release can carry on an earlier one's runs, so a run of weeks need not pin a build. A second
    class is needed because Temporal refuses this declaration from an unversioned worker.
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

"""Reads one Temporal execution of a run. A long run has several, through continue-as-new.

An open execution is queried, which takes a worker. A closed one is replayed here from its
history, which takes none. So a run stores nothing twice, and can be read after its worker is gone.
One that is paused in Temporal takes no queries, so it is replayed too.
"""

import asyncio
import logging
import sys
from collections import OrderedDict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from temporalio import workflow
from temporalio.api.enums.v1 import EventType
from temporalio.client import (
    Client,
    WorkflowExecutionDescription,
    WorkflowExecutionStatus,
    WorkflowHistory,
    WorkflowQueryFailedError,
    WorkflowQueryRejectedError,
)
from temporalio.common import RawValue
from temporalio.converter import DataConverter
from temporalio.service import RPCError
from temporalio.worker import (
    ExecuteWorkflowInput,
    Interceptor,
    Replayer,
    WorkflowInboundInterceptor,
    WorkflowInterceptorClassInput,
)

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.records import RunSummary, memo_of
from flowdrop_temporal.core.errors import NoWorkerError, SettingsError, TooLargeError
from flowdrop_temporal.core.limits import MAX_STORED_BYTES
from flowdrop_temporal.engine.migration.report import Migration
from flowdrop_temporal.engine.report import RunResult
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.jobs.shared_lists import assembled
from flowdrop_temporal.protocol.names import RUN_WORKFLOW
from flowdrop_temporal.protocol.payloads import pack, unpack_known
from flowdrop_temporal.protocol.runs import (
    JournalPage,
    JournalRequest,
    Launch,
    Memo,
    OpenWork,
    SignalStatus,
)
from flowdrop_temporal.workflows.map import MapWorkflow
from flowdrop_temporal.workflows.run import views
from flowdrop_temporal.workflows.run.workflow import RunWorkflow

T = TypeVar("T")
View = TypeVar("View", JournalPage, OpenWork)
logger = logging.getLogger(__name__)

REPLAYS_KEPT = 16
QUERY_RETRIES = 3
_NO_LIMIT = 2 * MAX_STORED_BYTES  # what a replay shows need not fit in a message


@dataclass(frozen=True)
class Execution:
    """One Temporal execution of a run, as the server described it."""

    description: WorkflowExecutionDescription
    memo: Memo
    was_paused_at_once: bool = False  # Temporal paused it before its first workflow task

    @property
    def id(self) -> str:
        return self.description.run_id

    @property
    def is_closed(self) -> bool:
        return self.description.close_time is not None

    @property
    def is_paused(self) -> bool:
        """Whether Temporal's own pause is in force, during which no workflow task runs."""
        return self.description.status == WorkflowExecutionStatus.PAUSED

    @property
    def is_closed_or_paused(self) -> bool:
        return self.is_closed or self.is_paused

    @property
    def has_begun(self) -> bool:
        """Whether workflow code may have run, so that there is something to read.

        A history that has only the start, a scheduled task and a terminate shows that none has.
        """
        if self.was_paused_at_once:
            return False
        return self.description.history_length > (3 if self.is_closed else 2) or (
            bool(self.memo.previous) and not self.is_closed
        )

    @property
    def progress(self) -> tuple[str, int]:
        """A value that changes whenever the execution's history grows."""
        return self.id, self.description.history_length

    @property
    def summary(self) -> RunSummary:
        return RunSummary.of(self.description, self.memo)


class Executions:
    """Finds a run's executions, and reads each one by a query or by a replay."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._replays: OrderedDict[tuple[str, int], RunWorkflow | None] = OrderedDict()
        self._one_replay = asyncio.Lock()

    async def find(self, run_id: str, execution_id: str | None = None) -> Execution:
        """Describe an execution of the run, by default the current one."""
        handle = rpc.handle(self.client, run_id, execution_id)
        description = await rpc.describe(handle, (RUN_WORKFLOW,), f"There is no run {run_id!r}.")
        execution = Execution(description, await memo_of(description))
        if execution.is_paused and not execution.memo.previous:
            with rpc.translated():
                async for event in handle.fetch_history_events(
                    page_size=10, rpc_timeout=rpc.TIMEOUT
                ):
                    if event.event_type == EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED:
                        return execution
            return replace(execution, was_paused_at_once=True)
        return execution

    def forget(self, execution_ids: Collection[str]) -> None:
        """Drop the replays of executions that were erased."""
        for key in [each for each in self._replays if each[0] in execution_ids]:
            del self._replays[key]

    async def launch(self, execution: Execution) -> Launch:
        return (await rpc.argument(self.client, self._handle(execution), Launch)).as_read()

    async def result(self, execution: Execution) -> RunResult:
        found = await self._read(execution, RunResult, "result")
        return found.full_result() if isinstance(found, RunWorkflow) else found

    async def journal(self, execution: Execution, request: JournalRequest) -> JournalPage:
        found = await self._read(execution, JournalPage, "journal", pack(request))
        if isinstance(found, RunWorkflow):
            found = views.journal_page(
                found.engine, request, _NO_LIMIT, found.mask_key, found.lists
            )
        return _with_lists(found)

    async def open_work(self, execution: Execution) -> OpenWork:
        found = await self._read(execution, OpenWork, "open_work")
        if isinstance(found, RunWorkflow):
            found = views.open_work(found.engine, _NO_LIMIT, found.mask_key, found.lists)
        return _with_lists(found)

    async def signal_status(self, execution: Execution, signal_id: str) -> SignalStatus:
        found = await self._read(execution, SignalStatus, "judgement", pack(signal_id))
        return (
            unpack_known(found.signal_status(pack(signal_id)), SignalStatus)
            if isinstance(found, RunWorkflow)
            else found
        )

    async def replayed(self, execution: Execution, kind: type[T]) -> T | None:
        """The workflow of a closed run or map, with its secrets' markers, if it replays here."""
        found = await self._replay(execution)
        return found if isinstance(found, kind) else None

    async def foreseen(self, execution: Execution, plan: Plan) -> Migration:
        found = await self._read(execution, Migration, "foresee_migration", pack(plan))
        return found.engine.migrations.foresee(plan) if isinstance(found, RunWorkflow) else found

    async def migration(self, execution: Execution, request_id: str) -> Migration | None:
        found = await self._read(execution, list[Migration], "migration", pack(request_id))
        if isinstance(found, RunWorkflow):
            return found.engine.state.migrations.get(request_id)
        return next(iter(found), None)

    async def _read(
        self, execution: Execution, kind: type[T], query: str, *arguments: RawValue
    ) -> T | RunWorkflow:
        if execution.is_closed_or_paused and (replayed := await self._replay(execution)):
            return replayed
        try:
            reply = await self._query(execution, query, arguments)
        except (RPCError, WorkflowQueryFailedError, WorkflowQueryRejectedError) as error:
            ours = rpc.in_our_terms(error) if isinstance(error, RPCError) else None
            if isinstance(ours, SettingsError | TooLargeError):
                raise ours from error
            # Raises if Temporal is down.
            now = await self.find(execution.description.id, execution.id)
            if now.is_closed_or_paused and (replayed := await self._replay(now)):
                return replayed
            if now.is_paused:
                message = "Only a worker can tell this, and the run is paused in Temporal."
                raise NoWorkerError(message) from error
            queue = execution.description.task_queue
            raise NoWorkerError(
                f"Only a worker can tell this, and none answered on the task queue {queue!r}."
                if isinstance(error, RPCError)
                else f"A worker of the task queue {queue!r} failed to read the run: {error}"
            ) from error
        return unpack_known(reply, kind)

    async def _query(
        self, execution: Execution, name: str, arguments: tuple[RawValue, ...]
    ) -> RawValue:
        """Query, and retry, since a worker fails a query that new events have overtaken.

        `worker.query_guard` says why.
        """

        async def ask() -> RawValue:
            reply: RawValue = await self._handle(execution).query(
                name, args=arguments, result_type=RawValue, rpc_timeout=rpc.WORKER_PATIENCE
            )
            return reply

        for _ in range(QUERY_RETRIES):
            with suppress(WorkflowQueryFailedError):
                return await ask()
        return await ask()

    async def _replay(self, execution: Execution) -> RunWorkflow | None:
        """The replayed workflow, or None if the history does not replay in this process.

        That happens if, for example, the workers have an interceptor which this client lacks.
        """
        # The SDK cannot shut down a replay that is cancelled, as when a browser leaves.
        return await asyncio.shield(self._cached_replay(execution))

    async def _cached_replay(self, execution: Execution) -> RunWorkflow | None:
        async with self._one_replay:
            if (key := execution.progress) not in self._replays:
                with rpc.translated(
                    f"{execution.description.id} is past the namespace's retention"
                ):
                    history = await self._handle(execution).fetch_history(rpc_timeout=rpc.TIMEOUT)
                if execution.is_paused and not (history := _up_to_last_task(history)).events:
                    return None
                capture = _Capture()
                replayer = Replayer(
                    workflows=[RunWorkflow, MapWorkflow],
                    namespace=self.client.namespace,
                    data_converter=_storing_nothing(self.client.data_converter),
                    interceptors=[capture],
                    debug_mode=True,  # no deadlock detector: a busy machine must not fail a read
                )
                outcome = await replayer.replay_workflow(history, raise_on_replay_failure=False)
                if outcome.replay_failure:
                    logger.info("Run %r does not replay here", execution.description.id)
                self._replays[key] = None if outcome.replay_failure else capture.run
                if len(self._replays) > REPLAYS_KEPT:
                    self._replays.popitem(last=False)
            self._replays.move_to_end(key)
            return self._replays[key]

    def _handle(self, execution: Execution) -> rpc.Handle:
        return rpc.handle(self.client, execution.description.id, execution.id)


def _storing_nothing(converter: DataConverter) -> DataConverter:
    """The SDK would store a replay's large commands as blobs again, even those of an erased run."""
    if not (storage := converter.external_storage):
        return converter
    return replace(converter, external_storage=replace(storage, payload_size_threshold=sys.maxsize))


def _with_lists(view: View) -> View:
    """Put the lists back into the records, which then share their items."""
    if not view.lists:
        return view
    return unpack_known(pack(replace(view, lists=None)), type(view), assembled(view.lists))


def _up_to_last_task(history: WorkflowHistory) -> WorkflowHistory:
    """Cut the history after the commands of its last workflow task.

    A replay would act on later events, which the real workflow has not seen yet.
    """
    end = 0
    for count, event in enumerate(history.events, 1):
        attributes = getattr(event, event.WhichOneof("attributes") or "", None)
        is_command = getattr(attributes, "workflow_task_completed_event_id", 0) and count == end + 1
        if is_command or event.event_type == EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED:
            end = count
    return WorkflowHistory(history.workflow_id, history.events[:end])


class _Capture(Interceptor):
    """Keeps the workflow object that a replay builds."""

    run: RunWorkflow | None = None

    def workflow_interceptor_class(
        self, input: WorkflowInterceptorClassInput
    ) -> type[WorkflowInboundInterceptor]:
        capture = self

        class Inbound(WorkflowInboundInterceptor):
            async def execute_workflow(self, input: ExecuteWorkflowInput) -> Any:
                capture.run = workflow.instance()
                return await super().execute_workflow(input)

        return Inbound

"""A handle on one run."""

import asyncio
import dataclasses
import math
import shlex
import uuid
from collections.abc import AsyncIterator, Collection
from contextlib import suppress

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import EventType
from temporalio.api.workflowservice.v1 import GetWorkflowExecutionHistoryReverseRequest
from temporalio.client import WorkflowFailureError
from temporalio.common import RawValue

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.deltas import POLL_SECONDS, Deltas
from flowdrop_temporal.client.executions import Execution, Executions
from flowdrop_temporal.client.records import (
    Delta,
    Event,
    JobRecord,
    RunSummary,
    SignalReceipt,
    SignalRecord,
)
from flowdrop_temporal.client.relatives import Relatives, origin_of, reruns_of
from flowdrop_temporal.client.unseen_signals import unseen_signals
from flowdrop_temporal.core.errors import (
    ConflictError,
    InputError,
    NotFoundError,
    NoWorkerError,
    SettingsError,
    UnavailableError,
)
from flowdrop_temporal.core.ids import RunId
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.engine.report import RunResult, published
from flowdrop_temporal.engine.state import Job, JournalEntry, Refusal, Signal, SignalKind
from flowdrop_temporal.jobs.verdicts import Verdict
from flowdrop_temporal.protocol.names import TEMPORALS_CANCEL
from flowdrop_temporal.protocol.payloads import pack, unpack_known
from flowdrop_temporal.protocol.runs import JobData, JournalRequest, Launch, OpenWork
from flowdrop_temporal.workflows.run.views import trimmed

MAX_REASON = 1000

_REFUSALS: dict[Refusal, str] = {
    "PIPELINE_TERMINAL": "has ended",
    "INWARD_SIGNAL_ALREADY_PENDING": "already has a cancel or a pause pending",
    "NO_ACTIVE_PAUSE": "has no pause to resume from",
    "NO_HELD_JOB": "has no job that is held for a retry",
}


class Run:
    """A handle on a run, whose `id` is its Temporal workflow id.

    If there is no such run, the methods raise `NotFoundError`.
    """

    def __init__(self, executions: Executions, id: str, *, is_known: bool = False) -> None:
        self.id = id
        self._is_known = is_known  # the id is known to be that of a FlowDrop run
        self._executions = executions
        self._client = executions.client

    def __repr__(self) -> str:
        return f"Run({self.id!r})"

    # Signals (INT-5, INT-16). A refused one raises `ConflictError`.

    async def cancel(
        self, reason: str | None = None, *, force: bool = True, by: str | None = None
    ) -> SignalReceipt:
        """Jobs in flight finish, and no other starts. With `force`, this replaces a pause."""
        return await self._signal("cancel", reason, by, force=force)

    async def pause(self, reason: str | None = None, *, by: str | None = None) -> SignalReceipt:
        """Jobs in flight finish, and no other starts until `resume`. Deadlines keep running."""
        return await self._signal("pause", reason, by)

    async def resume(self, reason: str | None = None, *, by: str | None = None) -> SignalReceipt:
        return await self._signal("resume", reason, by)

    async def retry(self, reason: str | None = None, *, by: str | None = None) -> SignalReceipt:
        """Run the jobs that are held after a failure again, and no finished one."""
        return await self._signal("retry", reason, by)

    async def _signal(
        self, action: SignalKind, reason: str | None, by: str | None, *, force: bool = False
    ) -> SignalReceipt:
        if reason and len(reason) > MAX_REASON:
            raise InputError(f"A reason may have {MAX_REASON:,} characters at most.")
        signal = Signal(str(uuid.uuid4()), action, reason, force, by)
        execution = await self._current()
        if execution.summary.is_over:
            raise self._refused("PIPELINE_TERMINAL")
        refusal = signal.refusal(execution.memo.signal)
        if refusal and await self._memo_is_current(execution):
            if refusal == "NO_ACTIVE_PAUSE" and execution.is_paused:
                raise ConflictError(paused_in_temporal(self.id), code="PAUSED_IN_TEMPORAL")
            raise self._refused(refusal)

        handle = rpc.handle(self._client, self.id)
        try:
            with rpc.translated("ended"):
                await handle.signal("control", pack(signal), rpc_timeout=rpc.TIMEOUT)
        except NotFoundError:
            raise self._refused("PIPELINE_TERMINAL") from None
        except UnavailableError as error:
            if error.code != rpc.TOO_MANY_SIGNALS or action != "cancel":
                raise
            if refusal:
                raise self._refused(refusal) from None
            # Temporal's own cancel request does not count against the limit on signals, and the run
            # treats it as a cancel signal.
            signal = dataclasses.replace(signal, id=TEMPORALS_CANCEL)
            with rpc.translated():
                await handle.cancel(reason=reason or "", rpc_timeout=rpc.TIMEOUT)
        try:
            status = await self._executions.signal_status(await self._current(), signal.id)
        # The signal is stored, though we cannot read its effect.
        except (NoWorkerError, SettingsError):
            return SignalReceipt(signal.id, confirmed=False)
        if status.refusal:
            raise self._refused(status.refusal)
        return SignalReceipt(signal.id, confirmed=status.seen)

    async def _memo_is_current(self, execution: Execution) -> bool:
        """Whether the run has seen every stored signal, so that its memo can be trusted."""
        # A run takes signals while it hands a webhook over, but writes its memo only afterwards.
        if not execution.is_paused and (await self._executions.launch(execution)).has_webhooks:
            return False
        raw = execution.description.raw_description
        if not (raw.HasField("pending_workflow_task") or execution.is_paused):
            return True
        if raw.pending_workflow_task.HasField("started_time"):
            return False
        request = GetWorkflowExecutionHistoryReverseRequest(
            namespace=self._client.namespace,
            execution=WorkflowExecution(workflow_id=self.id, run_id=execution.id),
            maximum_page_size=20,
        )
        with rpc.translated():
            service = self._client.workflow_service
            newest = await service.get_workflow_execution_history_reverse(
                request, timeout=rpc.TIMEOUT
            )
        for event in newest.history.events:
            if event.event_type == EventType.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED:
                return False
            if event.event_type == EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED:
                break
        return True

    def _refused(self, refusal: Refusal) -> ConflictError:
        return ConflictError(f"The run {self.id!r} {_REFUSALS[refusal]}.", code=refusal)

    # Reading. A method marked "Needs a worker" raises `NoWorkerError` if the run is open and no
    # worker answers.

    async def summary(self) -> RunSummary:
        return (await self._current()).summary

    async def launch(self) -> Launch:
        """What the run was started with, such as the compiled workflow that it carries."""
        return await self._executions.launch(await self._current())

    async def result(self) -> RunResult:
        """Wait for the end. A failed or cancelled run has a result too, with that status."""
        if not self._is_known:
            await self._current()
        with rpc.translated(f"There is no run {self.id!r}."), suppress(WorkflowFailureError):
            raw: RawValue = await rpc.result(rpc.handle(self._client, self.id), or_canceled=True)
            if "omitted" not in (result := unpack_known(raw, RunResult)).metadata:
                return result
        return await self.result_so_far()

    async def result_so_far(self) -> RunResult:
        """The run's result as it stands now, without waiting for the end. Needs a worker."""
        execution = await self._current()
        summary = execution.summary
        result = RunResult(self.id, "queued", metadata={"workflow_id": summary.workflow_id})
        if execution.has_begun:
            result = await self._executions.result(execution)
        if summary.is_over and "execution_time" not in result.metadata:
            return _ended_from_outside(result, execution)
        return dataclasses.replace(result, status="paused") if execution.is_paused else result

    async def events(self, after: int = 0, *, follow: bool = True) -> AsyncIterator[Event]:
        """The events numbered above `after`: up to the run's last or, without `follow`, up to now.

        Needs a worker, and with `follow` waits for one.
        """
        async for event in self._follow(after, follow, None):
            assert isinstance(event, Event)
            yield event

    def stream(self, after: int = 0) -> AsyncIterator[Event | Delta]:
        """The same as `events`, and between them the text that models write from now on."""
        return self._follow(after, True, Deltas(self._client, self.id))

    async def _follow(
        self, after: int, follow: bool, deltas: Deltas | None
    ) -> AsyncIterator[Event | Delta]:
        seen, delay = None, 0.0
        while True:
            execution = await self._current()
            if (mark := execution.progress) == seen:  # nothing is new, so spare the worker a query
                if deltas:
                    async for delta in deltas.in_heartbeats(execution):
                        yield delta
                longest = POLL_SECONDS if deltas and deltas.are_due(execution) else 2
                await asyncio.sleep(delay := min(delay * 1.5 + 0.02, longest))
                continue
            try:
                # The first read is of the past, whose text is not replayed.
                async for entry in self._entries(execution, after, texts=bool(deltas and seen)):
                    after = entry.seq
                    for delta in deltas.before(entry) if deltas else ():
                        yield delta
                    yield Event.of(entry, self.id)
            except NoWorkerError:
                if not follow or execution.is_closed:
                    raise
                await asyncio.sleep(1)
                continue
            if not follow or execution.summary.is_over:
                return
            if deltas:  # beside a busy branch, the history may have grown at every look
                async for delta in deltas.in_heartbeats(execution):
                    yield delta
            seen, delay = mark, 0.0

    async def jobs(
        self, *, with_data: bool | Collection[str] = True, with_outputs: Collection[str] = ()
    ) -> AsyncIterator[JobRecord]:
        """Finished jobs in the order in which they ended, then the others. Needs a worker.

        To read less, `with_data` names the jobs whose input and output are wanted, or is False for
        none. `with_outputs` names those of which only the output is.
        """
        only = None if with_data is True else JobData([*(with_data or ())], [*with_outputs])
        execution = await self._current()
        node_of = (await self._executions.launch(execution)).node_finder()
        unfinished = {job.id: job for job in (await self._open_work(execution)).jobs}

        def record(job: Job) -> JobRecord:
            return JobRecord.of(trimmed(job, only) if only else job, node_of(job), self.id)

        async for entry in self._entries(execution, records=True, only=only):
            if job := entry.job:
                unfinished.pop(job.id, None)
                yield record(job)
        for job in unfinished.values():
            yield record(job)

    async def interrupts(self, *, pending: bool = False) -> list[dict[str, Json]]:
        """All of the run's interrupts, or the `pending` ones, as in INT-22. Needs a worker."""
        execution = await self._current()
        found = {each.id: each for each in (await self._open_work(execution)).interrupts}
        if not pending:
            async for entry in self._entries(execution, records=True, only=JobData()):
                if entry.interrupt:
                    found[entry.interrupt.id] = entry.interrupt
        ordered = sorted(found.values(), key=lambda interrupt: interrupt.created)
        forms = [published(each, RunId(self.id), execution.memo.workflow_id) for each in ordered]
        return [dict(form) for form in forms if not pending or form["status"] == "pending"]

    async def signal_in_force(self) -> SignalRecord | None:
        """The pause or the cancel that is pending or has taken effect, with who asked for it.

        A signal that is stored while no worker is up is found too, and is not `confirmed`. Of one
        that the run has seen, only a worker can tell the reason and the sender.
        """
        execution = await self._current()
        action = execution.memo.signal
        if not execution.is_closed:
            stored = None
            for signal in await unseen_signals(self._client, execution):
                if signal.action != "retry" and not signal.refusal(action):
                    stored, action = signal, None if signal.action == "resume" else signal.action
            if stored:
                return SignalRecord.of(stored, confirmed=False) if action else None
        if not (action or execution.summary.status == "cancelled"):
            return None
        with suppress(NoWorkerError):
            if found := (await self._open_work(execution)).signal:
                return SignalRecord.of(found, confirmed=True)
        return SignalRecord(action) if action else None

    async def relatives(self) -> Relatives:
        """Its parent, its compensation and its reruns, and the run that it undoes or repeats."""
        execution = await self._current()
        launch, compensation = await self._executions.launch(execution), None
        if execution.is_closed and (launch.plan.on_cancel or launch.plan.on_failure):
            compensation = (await self.result_so_far()).metadata.get("compensation_run_id")
        return dataclasses.replace(
            await origin_of(self._client, self.id),
            compensation=compensation,
            rerun_of=launch.rerun_of,
            reruns=await reruns_of(self._executions, execution),
        )

    async def is_truncated(self) -> bool:
        """Whether a long run's oldest jobs and events are past the namespace's retention."""
        execution = await self._current()
        if execution.memo.previous:
            try:
                await self._executions.find(self.id, execution.description.raw_info.first_run_id)
            except NotFoundError:
                return True
        return False

    async def _current(self) -> Execution:
        return await self._executions.find(self.id)

    async def _open_work(self, execution: Execution) -> OpenWork:
        if not execution.has_begun:
            return OpenWork([], [])
        work = await self._executions.open_work(execution)
        if not execution.summary.is_over:
            return work
        return OpenWork(  # a closed run has open work only if it was terminated
            [dataclasses.replace(job, status="cancelled") for job in work.jobs],
            [
                dataclasses.replace(each, verdict=each.verdict or Verdict(each.id, "cancelled", 0))
                for each in work.interrupts
            ],
            signal=work.signal,
        )

    async def _entries(
        self,
        current: Execution,
        after: int = 0,
        *,
        records: bool = False,
        texts: bool = False,
        only: JobData | None = None,
    ) -> AsyncIterator[JournalEntry]:
        """The journal of all the run's executions.

        Entries past the namespace's retention are missing from its start.
        """
        chain = [current]
        with suppress(NotFoundError):
            while (memo := chain[-1].memo).previous and memo.first_seq > after + 1:
                chain.append(await self._executions.find(self.id, memo.previous))
        while chain:
            execution = chain.pop()
            # Leave out what an execution did after it handed its state over, because the next
            # execution did that again.
            end = chain[-1].memo.first_seq if chain else math.inf
            more = execution.has_begun
            while more:
                page = await self._executions.journal(
                    execution, JournalRequest(after, records, texts=texts, only=only)
                )
                for entry in page.entries:
                    if entry.seq >= end:
                        break
                    after = entry.seq
                    yield entry
                more = page.more and after + 1 < end


def paused_in_temporal(id: str) -> str:
    """The message for Temporal's own pause, which is an operator's and `resume` does not lift."""
    unpause = shlex.join(["temporal", "workflow", "unpause", "--workflow-id", id])
    return f"The run is paused in Temporal. It goes on after: {unpause}"


def _ended_from_outside(result: RunResult, execution: Execution) -> RunResult:
    """The result of a run that was terminated or timed out, and so could not record its end."""
    description = execution.description
    assert description.status and description.close_time
    how = description.status.name.lower()
    started = execution.memo.started or description.start_time.timestamp()
    waits = ("interrupt", "awaits_place")
    metadata = {key: value for key, value in result.metadata.items() if key not in waits}
    metadata["execution_time"] = description.close_time.timestamp() - started
    metadata["error"] = {
        "message": f"Temporal shows the run as {how}",
        "code": how,
        "node_id": None,
        "retryable": False,
    }
    return dataclasses.replace(result, status="failed", metadata=metadata)

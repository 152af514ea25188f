"""`map`: a workflow that runs a child for each item. To its parent, it is one sub-workflow."""

import asyncio
import dataclasses
from collections.abc import Awaitable

from temporalio import workflow
from temporalio.common import RawValue

from flowdrop_temporal.core.ids import RunId
from flowdrop_temporal.core.limits import too_large
from flowdrop_temporal.engine.state import Signal, SignalKind
from flowdrop_temporal.jobs.children import ChildReport, item_id
from flowdrop_temporal.jobs.keys import key_under
from flowdrop_temporal.jobs.usage import added
from flowdrop_temporal.protocol.children import MapState, RoomRequest
from flowdrop_temporal.protocol.names import MAP_WORKFLOW, RUN_WORKFLOW
from flowdrop_temporal.protocol.payloads import pack, size, unpack
from flowdrop_temporal.protocol.runs import Launch
from flowdrop_temporal.workflows.common.commands import TASK_BUDGET, Commands
from flowdrop_temporal.workflows.common.history_room import HistoryRoom, ReportingWorkflow
from flowdrop_temporal.workflows.common.signals import (
    CHECK_EVERY,
    despite_cancel,
    is_cancelled,
    signal,
    tell,
    until,
    when_ended,
)
from flowdrop_temporal.workflows.earlier_items import EarlierItems
from flowdrop_temporal.workflows.line.items import ItemOrder
from flowdrop_temporal.workflows.map_batches import Batches
from flowdrop_temporal.workflows.watchdog import Watchdog


@workflow.defn(name=MAP_WORKFLOW, sandboxed=False)
class MapWorkflow(ReportingWorkflow):
    """Runs the items within the limits of concurrency and rate, and reports all results at once."""

    @workflow.init
    def __init__(self, raw: RawValue) -> None:
        self._map = unpack(raw, MapState)
        self._id, self._commands = RunId(workflow.info().workflow_id), Commands(self._map.run)
        self._next_ping = workflow.time() + CHECK_EVERY
        self._earlier = EarlierItems(self._map)
        self._batches = Batches(self._map, self._commands, self._earlier)
        self._watchdog = Watchdog()
        self._order = ItemOrder(self._map.active)
        self._room = HistoryRoom(
            self._commands.history,
            self._map.room_requests,
            count_awaited=lambda: len(self._map.active),
            is_awaited=self._map.active.__contains__,
            is_urgent=lambda _: self._wanted() == "cancel",
        )

    @property
    def state(self) -> MapState:
        return self._map

    @signal()
    def parent_terminated(self) -> None:
        """Cancel the items. A map with no `ancestors` ignores this, as an older worker would."""
        if self._map.launch.ancestors:
            self._map.asked = "cancel"

    @signal(RoomRequest)
    def ask_room(self, request: RoomRequest) -> None:
        self._room.requests[request.id] = request.bytes

    @signal(Signal)
    def control(self, asked: Signal) -> None:
        self.is_unwanted |= asked.action == "cancel"
        if self._map.asked != "cancel":
            self._map.asked = asked.action

    @signal(ChildReport)
    def report(self, report: ChildReport) -> None:
        self._record(report)

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        return await despite_cancel(self._run_all())

    async def _run_all(self) -> RawValue:
        state = self._map
        self._answering = asyncio.create_task(self._room.answer_requests())
        if state.launch.ancestors:
            self._watchdog.start(lambda: state.active)
        while state.active or (state.fan.launches and self._wanted() != "cancel"):
            if self._wanted() != state.forwarded:
                await self._forward(self._wanted())
            elif workflow.info().is_continue_as_new_suggested() and self._wanted() != "cancel":
                self._continue_as_new()
            elif self._earlier.are_due and self._wanted() == "resume":
                await self._earlier.keep_some(lambda: self._wanted() == "cancel")
            elif self._has_room() and self._batches.is_next:
                await self._run_batch()
            elif self._has_room() and workflow.time() >= state.next_start:
                await self._start_some()
            else:
                await self._wait_for_work()
        run_id, is_paced = state.run.run_id, state.launch.is_paced
        report = dataclasses.replace(self._report(), usage=state.usage)
        await self.send_report(run_id, report, self._commands, is_paced=is_paced)
        await self._watchdog.dismiss()
        return pack(None)

    def _wanted(self) -> SignalKind:
        return "cancel" if self._map.fault or is_cancelled() else self._map.asked

    def _has_room(self) -> bool:
        state = self._map
        is_going = bool(state.fan.launches) and self._wanted() == "resume"
        return is_going and not self._earlier.are_due and len(state.active) < state.fan.concurrency

    async def _run_batch(self) -> None:
        state = self._map
        for report in await self._batches.run():
            state.fan.launches.pop()
            state.active[report.run_id] = len(state.results)
            state.results.append(None)
            self._record(report)

    async def _start_some(self) -> None:
        state = self._map
        starts: list[Awaitable[None]] = []
        # A timer is too coarse for a high rate, so a tenth of a second's worth start together.
        most = max(1, int(state.fan.per_second / 10)) if state.fan.per_second else None
        room = TASK_BUDGET  # after this many bytes, the history's size is checked again
        while self._has_room() and room > 0 and (not most or len(starts) < most):
            if self._batches.is_next:
                break
            index = len(state.results)
            state.results.append(None)
            state.active[id := item_id(self._id, index)] = index
            inputs, message = state.fan.launches.pop()
            key = state.launch.key and key_under(state.launch.key, str(index))
            launch = dataclasses.replace(
                self._earlier.for_item(index, state.launch),
                inputs=inputs,
                message=message,
                parent=self._id,
                key=key,
                ancestors=state.launch.ancestors and [*state.launch.ancestors, self._id],
            ).with_own_labels()
            launch = self._order.stamped(launch, id)
            starts.append(self._start(id, launch, argument := pack(launch)))
            room -= self._commands.stored_size(size(argument))
        if state.fan.per_second:
            state.next_start = workflow.time() + len(starts) / state.fan.per_second
        await asyncio.gather(*starts)

    async def _start(self, id: RunId, launch: Launch, argument: RawValue) -> None:
        name = launch.plan.name
        if handle := await self._commands.start(RUN_WORKFLOW, id, argument, name, launch):
            when_ended(handle, lambda: self._lost(id))

    async def _forward(self, action: SignalKind) -> None:
        self._map.forwarded = action
        asked = Signal(str(workflow.uuid4()), action, f"passed on by {self._id}", force=True)
        await self._tell_all("control", pack(asked))

    async def _tell_all(self, name: str, *message: RawValue) -> None:
        async def one(id: RunId) -> None:
            if not await tell(id, name, *message):
                self._lost(id)

        await asyncio.gather(*map(one, list(self._map.active)))

    async def _wait_for_work(self) -> None:
        state = self._map
        seen = len(state.active), self._wanted()
        deadline = min(self._next_ping, state.next_start) if self._has_room() else self._next_ping
        await until(lambda: seen != (len(state.active), self._wanted()), deadline=deadline)
        if workflow.time() >= self._next_ping:
            self._next_ping = workflow.time() + CHECK_EVERY
            await self._tell_all("ping")
            if not await tell(state.run.run_id, "ping"):
                state.asked = "cancel"

    def _lost(self, id: RunId) -> None:
        """Count an item as terminated. If its run reported before it ended, this does nothing."""
        self._record(ChildReport(id, "failed", error="it was terminated"))

    def _record(self, report: ChildReport) -> None:
        state = self._map
        if (index := state.active.pop(report.run_id, None)) is None:
            return
        state.usage = added(state.usage, report.usage)
        if report.status == "completed":
            has_outputs = bool(state.launch.plan.outputs)
            state.results[index] = report.outputs if has_outputs else {"replies": report.replies}
        elif self._wanted() != "cancel":
            message = (report.error or report.status)[:500]
            state.errors.append({"index": index, "run_id": report.run_id, "message": message})
            if (count := len(state.errors)) > state.fan.tolerated_failures:
                state.fault = f"{count} of its items failed, the last with: {message}"

    def _continue_as_new(self) -> None:
        if size(state := pack(self._map)) <= self._map.run.max_bytes:
            workflow.continue_as_new(state)
        self._map.fault = too_large("its results", size(state), self._map.run.max_bytes)

    def _report(self) -> ChildReport:
        state = self._map
        errors = sorted(state.errors, key=lambda error: error["index"])
        if state.fault:
            return ChildReport(self._id, "failed", {"errors": errors[:100]}, error=state.fault)
        if self._wanted() == "cancel":
            return ChildReport(self._id, "cancelled")
        report = ChildReport(self._id, "completed", {"results": state.results, "errors": errors})
        if (length := size(pack(report))) > state.run.max_bytes:
            fault = too_large("its results", length, state.run.max_bytes)
            return ChildReport(self._id, "failed", error=fault)
        return report

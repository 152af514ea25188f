"""Keeps a history under the 50 MB at which Temporal would terminate its workflow.

A workflow cannot refuse a signal or an activity's result, and does not know their size before they
come. So it keeps room for a small message from everyone that it waits for, and the sender of a
large one asks first: a job in `worker.job_activities`, and a workflow in `ReportingWorkflow`.
"""

from collections.abc import Callable

from temporalio import workflow
from temporalio.common import RawValue

from flowdrop_temporal.core.ids import JobId, RunId
from flowdrop_temporal.core.limits import TEMPORALS_LIMIT_BYTES
from flowdrop_temporal.jobs.children import ChildReport
from flowdrop_temporal.protocol.children import RoomAnswer, RoomRequest
from flowdrop_temporal.protocol.payloads import pack, size
from flowdrop_temporal.workflows.common.commands import Commands
from flowdrop_temporal.workflows.common.history import History
from flowdrop_temporal.workflows.common.signals import (
    LONGEST_PAUSE,
    SignalReceiver,
    signal,
    tell,
    until,
)

SMALL_BYTES = 16_000
"""Anyone may send a message of this size without asking."""

BUDGET = 42_000_000
"""The bytes that may be promised. The rest is for the compensation, the report and the result."""

BYTES_ON_THEIR_WAY = 6_000_000
"""The most that other workflows may send at one time. It may arrive after a continue-as-new."""


def with_codec(count: int) -> int:
    """The size of a payload after a team's codec, which may add a third."""
    return count * 4 // 3


class HistoryRoom:
    """Keeps count of the room in a history, and grants it to the workflows that ask."""

    def __init__(
        self,
        history: History,
        requests: dict[str, int],
        *,
        count_awaited: Callable[[], int],
        is_awaited: Callable[[str], bool],
        is_urgent: Callable[[str], object],
    ) -> None:
        """A sender `is_urgent` if no continue-as-new can come before its message does."""
        self.requests = requests  # bytes by workflow id, oldest first
        self.for_jobs: dict[JobId, int] = {}  # bytes promised, by job id
        self._for_workflows: dict[str, int] = {}
        self._history, self._count_awaited = history, count_awaited
        self._is_awaited, self._is_urgent = is_awaited, is_urgent

    def taken(self) -> int:
        """What the history holds, and the most that may yet come without a further request."""
        # Each awaited workflow sends a signal and a result. The count is capped, because of very
        # many workflows most send far less, and later.
        small = 2 * SMALL_BYTES * min(self._count_awaited(), 500)
        return self._history.now().size + small + sum(self.for_jobs.values()) + self._on_their_way()

    async def answer_requests(self) -> None:
        """Answer the requests for room one at a time, for as long as this execution lasts."""
        while True:
            await until(lambda: self.requests and self._answer() is not None)
            id, is_granted = self._next(), bool(self._answer())
            if is_granted:
                self._for_workflows[id] = self.requests[id]
            await tell(id, "room", pack(RoomAnswer(is_granted)))
            # The request is kept until now, so that a continue-as-new cannot lose the answer.
            del self.requests[id]

    def _next(self) -> str:
        return next(filter(self._is_urgent, self.requests), next(iter(self.requests)))

    def _answer(self) -> bool | None:
        """Whether to grant the next request. None means that the request has to wait."""
        needed, on_their_way = self.requests[id := self._next()], self._on_their_way()
        if on_their_way and on_their_way + needed > BYTES_ON_THEIR_WAY:
            return None
        if self.taken() + needed <= BUDGET:
            return True
        if self._is_urgent(id):
            return False
        has_nothing_to_wait_for = not (self.for_jobs or self._history.now().is_full())
        return True if has_nothing_to_wait_for else None

    def _on_their_way(self) -> int:
        promised = self._for_workflows.items()
        self._for_workflows = {id: count for id, count in promised if self._is_awaited(id)}
        return sum(self._for_workflows.values())


class ReportingWorkflow(SignalReceiver):
    """A workflow that ends with a signal to the one that started it."""

    is_unwanted = False
    """Whether the starter has cancelled this workflow, which then retries no signal to it."""

    _room_answer: RoomAnswer | None = None

    @signal(RoomAnswer)
    def room(self, answer: RoomAnswer) -> None:
        self._room_answer = answer

    async def send_report(
        self, starter: RunId, report: ChildReport, commands: Commands, *, is_paced: bool
    ) -> None:
        message = pack(report)
        if is_paced and not await self.has_room_in(starter, message):
            error = "the run that started it had no room for its result"
            message = pack(ChildReport(report.run_id, "failed", error=error, usage=report.usage))
        await commands.make_room(size(message), is_foreign=True)
        await self.report_to(starter, "report", message)

    async def has_room_in(self, starter: RunId, message: RawValue, *, copies: int = 1) -> bool:
        """Ask the starter for room for a large message. Return False if it refuses or is gone."""
        if size(message) <= SMALL_BYTES:
            return True
        # A larger payload becomes a blob.
        stored = min(with_codec(size(message)), TEMPORALS_LIMIT_BYTES)
        request = RoomRequest(workflow.info().workflow_id, copies * stored)
        pause = 60  # the request is repeated, to learn whether the starter was terminated
        while not self._room_answer and await self.report_to(starter, "ask_room", pack(request)):
            await until(lambda: self._room_answer, deadline=workflow.time() + pause)
            pause = min(2 * pause, LONGEST_PAUSE)
        return bool(self._room_answer and self._room_answer.is_granted)

    async def report_to(self, starter: RunId, name: str, message: RawValue) -> bool:
        return await tell(starter, name, message, unless=lambda: self.is_unwanted)

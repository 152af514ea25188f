"""How a run shares the room in its history among its jobs. `history_room` says why it has to."""

from flowdrop_temporal.core.ids import JobId
from flowdrop_temporal.core.limits import MAX_INLINE_BYTES, TEMPORALS_LIMIT_BYTES
from flowdrop_temporal.jobs.tasks import Task
from flowdrop_temporal.protocol.children import RoomRequest
from flowdrop_temporal.workflows.common.commands import Commands
from flowdrop_temporal.workflows.common.history_room import (
    BUDGET,
    SMALL_BYTES,
    HistoryRoom,
    with_codec,
)

TEAM_ACTIVITY = "flowdrop_temporal:temporal_activity"

NO_JOB_STARTS_ABOVE = BUDGET - 10_000_000
"""The bytes taken above which jobs wait. The rest of the budget covers any one job's promise."""

JOBS_ASK_ABOVE = 8_000_000
"""The bytes taken above which large replies ask first. Below, the largest reply is promised."""

NO_REPEAT_ABOVE_EVENTS = 30_000
"""Temporal terminates a workflow at 51,200 events, and a run needs some of them to end."""


class JobRoom:
    """Promises each job room in the history, and answers a job that asks for more."""

    def __init__(self, room: HistoryRoom, commands: Commands) -> None:
        self._room, self._commands = room, commands
        self._ask_above: dict[JobId, int | None] = {}  # by job id
        self._answers: dict[JobId, bool] = {}  # by job id
        # The bytes that each job will likely ask for. They delay new jobs, but any sender may get
        # them.
        self._headroom: dict[JobId, int] = {}

    def is_short(self) -> bool:
        return self._expected() > NO_JOB_STARTS_ABOVE

    def may_repeat(self) -> bool:
        """Whether a job that no worker took can be sent again. Its promise covers the request."""
        length = self._commands.history.now().length
        return self._room.taken() <= BUDGET and length < NO_REPEAT_ABOVE_EVENTS

    def promise(self, task: Task, weight: int) -> None:
        """Keep room for all that a task of `weight` bytes may add.

        With a blob store, no reply is large. Without one, promising each job the largest reply
        would let only 15 run at once.
        """
        node = task.node
        request, largest = self._stored(weight), self._stored(self._commands.run.max_bytes)
        ask_above = None
        if node.executor == TEAM_ACTIVITY:  # the call's payloads bypass our blob store
            more = request + min(weight, MAX_INLINE_BYTES) + TEMPORALS_LIMIT_BYTES
        elif node.pure:  # a burst's request and reply, and a wait that it may open
            more = 3 * largest
        else:
            is_plenty = largest < MAX_INLINE_BYTES or self._expected() < JOBS_ASK_ABOVE
            ask_above = None if is_plenty else SMALL_BYTES
            more = ask_above or largest
            if node.pure_around_call:  # a call-and-wait sends its inputs again without asking
                more += 2 * request
            else:  # a large input is likely to give a large reply
                self._headroom[task.job_id] = 2 * request
        self._room.for_jobs[task.job_id] = request + more
        self._ask_above[task.job_id] = ask_above

    def ask_above(self, job_id: JobId) -> int | None:
        """The size above which the job's reply has to ask for room, if there is one."""
        return self._ask_above.get(job_id)

    def release(self, job_id: JobId) -> None:
        self._room.for_jobs.pop(job_id, None)
        self._ask_above.pop(job_id, None)
        self._answers.pop(job_id, None)
        self._headroom.pop(job_id, None)

    def ask(self, request: RoomRequest) -> None:
        """Answer a job's request at once, since the job occupies its worker until it knows."""
        if (job_id := JobId(request.id)) in self._room.for_jobs:
            self._answers[job_id] = self._room.taken() + request.bytes <= BUDGET
            if self._answers[job_id]:
                self._room.for_jobs[job_id] += request.bytes

    def grant(self, job_id: JobId, count: int) -> bool:
        """Promise a job room for a further request of `count` bytes, if there is any."""
        is_granted = self._room.taken() + self._stored(count) <= BUDGET
        if is_granted and job_id in self._room.for_jobs:
            self._room.for_jobs[job_id] += self._stored(count)
        return is_granted

    def is_granted(self, job_id: JobId) -> bool:
        return self._answers.get(job_id, False)

    def _expected(self) -> int:
        return self._room.taken() + sum(self._headroom.values())

    def _stored(self, count: int) -> int:
        count = min(count, self._commands.run.max_bytes)
        return self._commands.stored_size(with_codec(count))

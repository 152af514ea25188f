"""Gives the run loop what it needs, by Temporal's means. `engine.host.Host` describes each part."""

import asyncio
import dataclasses
from collections.abc import Callable, Coroutine
from typing import Any, NoReturn

from temporalio import workflow
from temporalio.common import RawValue

from flowdrop_temporal.core.ids import JobId
from flowdrop_temporal.core.limits import too_large
from flowdrop_temporal.core.values import dumps
from flowdrop_temporal.engine.catching_up import Ran
from flowdrop_temporal.engine.changes import Change
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.migration.requests import Departure
from flowdrop_temporal.engine.preview import can_begin_a_burst
from flowdrop_temporal.engine.state import Ending, Signal, State
from flowdrop_temporal.graph.versions import version_of
from flowdrop_temporal.jobs.outcomes import Completed, Failed, JobError
from flowdrop_temporal.jobs.tasks import Outcome, Task
from flowdrop_temporal.jobs.waits.base import TeamCall
from flowdrop_temporal.protocol.listing import LABELS_ATTRIBUTE, first_memo, keywords
from flowdrop_temporal.protocol.names import MEMO_KEY, TEMPORALS_CANCEL
from flowdrop_temporal.protocol.payloads import pack, size, unpack
from flowdrop_temporal.protocol.runs import Launch, Memo
from flowdrop_temporal.workflows.common import team_calls
from flowdrop_temporal.workflows.common.commands import Commands
from flowdrop_temporal.workflows.common.history import HistorySize
from flowdrop_temporal.workflows.common.history_room import HistoryRoom
from flowdrop_temporal.workflows.common.signals import despite_cancel, is_cancelled, until
from flowdrop_temporal.workflows.run import moving, views
from flowdrop_temporal.workflows.run.bursts import Bursts
from flowdrop_temporal.workflows.run.job_room import JobRoom
from flowdrop_temporal.workflows.run.keeping import keeper_of
from flowdrop_temporal.workflows.run.local_activities import LocalActivities
from flowdrop_temporal.workflows.run.partners import PartnerWorkflows
from flowdrop_temporal.workflows.run.spans import record_spans
from flowdrop_temporal.workflows.run.webhook_feed import WebhookFeed

MOST_JOURNAL_ENTRIES = 10_000
"""A run continues as new above this many journal entries.

A burst makes many entries in few history events, so Temporal would not suggest it in time.
"""

ENTRIES_OF_A_STRETCH = 200
"""A stretch of the journal takes about the memory of this many entries, and the time to replay."""


class TemporalHost:
    """The `Host` of a run in production."""

    def __init__(self, engine: Engine, launch: Launch, commands: Commands) -> None:
        self._engine, self._launch, self._commands = engine, launch, commands
        local = LocalActivities(commands, take_turns=Change.SLEEPING_INTERRUPTS in launch.changes)
        self._bursts = Bursts(engine, commands, local)
        self.partners = PartnerWorkflows(engine, commands, launch, local)
        self.room = HistoryRoom(
            commands.history,
            launch.room_requests,
            count_awaited=lambda: len(engine.state.interrupts),
            is_awaited=lambda id: id in self.partners.awaited(),
            is_urgent=lambda id: engine.state.ending or id in self.partners.closing,
        )
        self.job_room = JobRoom(self.room, commands)
        self._keeps_room = Change.HISTORY_ROOM in launch.changes
        if self._keeps_room:
            commands.may_repeat = self.job_room.may_repeat
            commands.grant_room = self.job_room.grant
        self._keeper = launch.source and keeper_of(engine, commands, self.job_room)
        self._webhooks = WebhookFeed(launch, engine.state, commands)
        self._memo = _current_memo(launch)
        self._published = 0  # how many entries of the journal have been published
        self._input_bytes: dict[JobId, int] = {}  # the input size of each task in flight
        self._too_large_at: HistorySize | None = None
        # The event loop holds only weak references to its tasks, so they are kept here.
        self._tasks: dict[asyncio.Task[None], None] = {}
        self._bug: BaseException | None = None

    # Running the loop.

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        def done(task: asyncio.Task[None]) -> None:
            del self._tasks[task]
            self._bug = self._bug or (None if task.cancelled() else task.exception())

        self._tasks[task := asyncio.create_task(work)] = None
        task.add_done_callback(done)

    async def until(
        self, condition: Callable[[], object], *, deadline: float | None, summary: str | None = None
    ) -> None:
        await until(condition, deadline=deadline, summary=summary)

    async def next_turn(self, is_there_news: Callable[[], object]) -> None:
        try:
            await until(lambda: self._bug or is_there_news())
        except asyncio.CancelledError:
            if not is_cancelled():
                raise
        if self._bug:
            raise self._bug  # this fails the workflow task, so the run waits for a fixed worker

    async def publish(self) -> None:
        engine = self._engine
        if not self._memo.version:  # `run_child` started it, and never read its launch
            self.show_version(self._launch)
        if (memo := views.memo(engine.state, self._memo)) != self._memo:
            self._memo = memo
            workflow.upsert_memo({MEMO_KEY: pack(memo)})
        news, self._published = engine.journal[self._published :], len(engine.journal)
        record_spans(news, self._commands.run, engine.topology)
        if self._launch.has_webhooks:
            await despite_cancel(self._webhooks.hand_over(news))

    def show_version(self, launch: Launch) -> None:
        """List the run under the version and the labels of this launch."""
        version = version_of(launch.plan)
        self._memo = dataclasses.replace(self._memo, version=version, labels=launch.labels)
        workflow.upsert_memo({MEMO_KEY: pack(self._memo)})
        _index(launch, has_continued=bool(self._memo.previous))

    def cancel_request(self) -> Signal | None:
        if not is_cancelled():
            return None
        return Signal(
            TEMPORALS_CANCEL, "cancel", workflow.cancellation_reason() or None, force=True
        )

    # Continue-as-new.

    def should_continue_as_new(self) -> bool:
        history = self._commands.history.now()
        is_suggested = self._commands.history.suggests_continue_as_new()
        entries = len(self._engine.journal) + ENTRIES_OF_A_STRETCH * len(self._engine.stretches)
        is_due = is_suggested or entries > MOST_JOURNAL_ENTRIES
        is_due = history.is_full() or (is_due and history != self._too_large_at)
        return is_due and self.can_hand_over()

    def can_hand_over(self) -> bool:
        if self.partners.spares or self._has_to_start_webhooks():
            return False
        return not self._webhooks.would_lose(self._engine.journal[self._published :])

    def continue_as_new(self) -> None:
        """This has no `await`, so no signal can arrive after the state has been packed."""
        state = self._engine.state
        launch = self._packed(dataclasses.replace(self._launch, state=state))
        if size(launch) > self._launch.max_bytes:
            self._carry_on_or_fail(size(launch))
        else:
            self._hand_over(launch, state)

    def migrate(self, departure: Departure) -> str:
        following = moving.moved(self._launch, departure)
        if size(launch := self._packed(following)) > following.max_bytes:
            return too_large("its state with the new workflow", size(launch), following.max_bytes)
        self._launch = following
        self.show_version(following)
        return self._hand_over(launch, departure.state)

    def _packed(self, following: Launch) -> RawValue:
        following = dataclasses.replace(following, inputs={}, message=None)
        following = dataclasses.replace(following, prompt_webhooks=self._webhooks.prompt_webhooks)
        if self._commands.run.shares_lists:
            return self._commands.lists.carried(following)
        return pack(following.as_stored())

    def _hand_over(self, launch: RawValue, state: State) -> NoReturn:
        engine = self._engine
        memo = dataclasses.replace(
            views.memo(state, self._memo),
            started=state.started,
            first_seq=state.seq + 1,
            previous=workflow.info().run_id,
        )
        record_spans(engine.journal[self._published :], self._commands.run, engine.topology)
        if not self._memo.previous:
            _index(self._launch, has_continued=True)  # the next execution inherits the keywords
        workflow.continue_as_new(launch, memo={**_raw_memo(), MEMO_KEY: pack(memo)})

    def _has_to_start_webhooks(self) -> bool:
        """Whether the webhooks' workflow has yet to start, which no later execution would do."""
        is_unpublished = self._launch.webhooks and not (self._launch.state or self._published)
        return is_unpublished and workflow.patched("webhooks-before-rolling-over")

    def _carry_on_or_fail(self, state_size: int) -> None:
        """Go on with a state that is too large to carry over, and fail once the history is full."""
        self._too_large_at = self._commands.history.now()
        self._bursts.may_take_over = False  # that saves time, but costs history
        if self._too_large_at.is_full():
            message = too_large("the state of this long run", state_size, self._launch.max_bytes)
            error = JobError(message=message, code="value_too_large", node_id=None, retryable=False)
            self._engine.end(Ending("failed", {"error": error}))

    # Running jobs.

    def has_room_for_a_job(self) -> bool:
        """Once the history is full, new jobs wait, so that a continue-as-new can come."""
        if self._keeper and self._keeper.is_looking_up:
            return False
        history, is_busy = self._commands.history.now(), bool(self._engine.running)
        if self._keeps_room and self.job_room.is_short():
            return not (is_busy or history.is_full())
        return not (is_busy and history.is_full(sum(self._input_bytes.values())))

    def reserve_room(self, task: Task) -> None:
        task, weight = self._commands.lists.lightened(task, self._commands.run)
        self._input_bytes[task.job_id] = self._commands.stored_size(len(dumps(task.inputs)))
        if self._keeps_room:
            self.job_room.promise(task, weight)

    async def run_task(self, task: Task) -> Ran:
        if self._keeper and not self._keeper.is_done:
            return Ran([await self._keeper.outcome(task)])
        if self._launch.fast_path and can_begin_a_burst(task):
            return await self._bursts.run(task)
        return Ran([await self._commands.execute(task, self.job_room.ask_above(task.job_id))])

    async def call_out(self, task: Task) -> Outcome:
        return await self._commands.execute(task)

    async def call_team_activity(self, call: TeamCall, label: str) -> Completed | Failed:
        return await team_calls.call_activity(call, label, self._commands)

    def task_returned(self, job_id: JobId) -> None:
        del self._input_bytes[job_id]

    def release_room(self, job_id: JobId) -> None:
        self.job_room.release(job_id)


def _index(launch: Launch, *, has_continued: bool) -> None:
    if launch.is_indexed:
        update = LABELS_ATTRIBUTE.value_set(keywords(launch, has_continued=has_continued))
        workflow.upsert_search_attributes([update])


def _raw_memo() -> dict[str, RawValue]:
    return {key: workflow.memo_value(key, type_hint=RawValue) for key in workflow.info().raw_memo}


def _current_memo(launch: Launch) -> Memo:
    raw = workflow.memo_value(MEMO_KEY, None, type_hint=RawValue)
    memo = unpack(raw, Memo) if raw else first_memo(launch)
    if memo.version or launch.plan.version:
        return memo
    # The first release wrote no version. Such a run shows its own from the memo's next change on.
    return dataclasses.replace(memo, version=version_of(launch.plan))

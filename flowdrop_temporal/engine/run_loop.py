"""The loop of a run: see the signals, start what is ready, wait for news, and tell the engine.

INT-5: a cancel or a pause is seen between jobs, never inside one. The engine hands out no task
while one is pending, and nothing here ever cancels a task that has started.
"""

from flowdrop_temporal.core.ids import JobId
from flowdrop_temporal.engine.catching_up import catch_up
from flowdrop_temporal.engine.children import Children
from flowdrop_temporal.engine.host import Host
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.open_wait import OpenInterrupt
from flowdrop_temporal.engine.state import Job
from flowdrop_temporal.jobs.tasks import Outcome, Task
from flowdrop_temporal.jobs.waits import Wait


class RunLoop:
    """Drives one execution of a run: the engine decides, and the host acts."""

    def __init__(self, engine: Engine, host: Host) -> None:
        self._engine, self._host = engine, host
        self._children = Children(engine, host)

    async def run(self) -> None:
        """Run jobs until the run has ended or continues as new."""
        engine, host = self._engine, self._host
        self._take_up_open_work()
        while True:
            if cancel := host.cancel_request():
                engine.request(cancel)
            if self._may_migrate() and (departure := engine.migrations.depart()):
                engine.migrations.refuse(host.migrate(departure))
            if self._may_continue_as_new():
                host.continue_as_new()
            # INT-5: the engine hands out no task while a cancel or a pause is pending.
            while host.has_room_for_a_job() and (task := engine.next_task()):
                host.reserve_room(task)
                host.spawn(self._work(task))
            if not self._children.are_stopping():
                engine.settle()
            seen = engine.revision
            await host.publish()
            if engine.state.finished is not None:
                return
            await self._until_news(seen)

    async def _work(self, first: Task) -> None:
        """Take a job as far as it goes without waiting. No signal cuts this off (INT-5)."""
        engine, host = self._engine, self._host
        job_id, outcome = await self._run(first)
        job = engine.state.jobs[job_id]
        if isinstance(outcome, Wait):
            outcome = await outcome.within_job(host, engine.topology.nodes[job.node].label)
        host.task_returned(first.job_id)
        if interrupt := engine.finish(job.id, outcome):
            wait = OpenInterrupt(interrupt, engine, host, self._children)
            await interrupt.waiting.open(wait)
            host.spawn(interrupt.waiting.watch(wait))
        host.release_room(first.job_id)
        if job.not_before is not None:
            await self._back_off(job)

    async def _run(self, task: Task) -> tuple[JobId, Outcome]:
        """Run a task or a burst. Give the engine each outcome but the last, which is returned."""
        engine = self._engine
        revision, ran = engine.revision, await self._host.run_task(task)
        # Any other news, such as a signal, may change what follows the first task. What a burst
        # ran after that task was pure, so its outcomes can be dropped.
        if engine.revision != revision or self._host.cancel_request():
            return task.job_id, ran.outcomes[0]
        return catch_up(engine, task.job_id, ran), ran.outcomes[-1]

    async def _back_off(self, job: Job) -> None:
        state = self._engine.state
        await self._host.until(lambda: state.ending, deadline=job.not_before, summary="Back off")
        if not state.ending:
            self._engine.release(job.id)

    def _take_up_open_work(self) -> None:
        """Watch the waits, children and retries that an earlier execution left open."""
        engine, host = self._engine, self._host
        for interrupt in engine.state.interrupts.values():
            wait = OpenInterrupt(interrupt, engine, host, self._children)
            host.spawn(interrupt.waiting.watch(wait))
        for run_id in engine.state.open_tracked():
            host.spawn(self._children.stop_with_run(run_id))
        for job in engine.state.jobs.values():
            if job.not_before is not None:
                host.spawn(self._back_off(job))
        if engine.migrations.withdrawn:
            host.spawn(self._take_back_questions())

    async def _take_back_questions(self) -> None:
        """Cancel the interrupts that a migration has closed. Their verdicts no longer count."""
        for interrupt in self._engine.migrations.withdrawn:
            await self._host.partners.ask_to_cancel(interrupt)
        self._engine.migrations.took_back()

    def _may_migrate(self) -> bool:
        """Whether the time has come to judge a pending migration, which is a continue-as-new."""
        engine = self._engine
        if not engine.migrations.pending:
            return False
        is_busy = engine.running or engine.migrations.withdrawn or self._children.signals_in_flight
        return bool(engine.state.ending or (not is_busy and self._host.can_hand_over()))

    def _may_continue_as_new(self) -> bool:
        """A continue-as-new must wait for jobs and signals in flight, or would lose them."""
        state = self._engine.state
        if self._engine.running or self._children.signals_in_flight or state.is_migrating:
            return False
        return bool(state.jobs and not state.ending and self._host.should_continue_as_new())

    async def _until_news(self, seen: int) -> None:
        def is_there_news() -> bool:
            cancel = self._host.cancel_request()
            is_unseen = cancel is not None and cancel.id not in self._engine.state.judged
            is_due = self._may_continue_as_new() or self._may_migrate()
            return self._engine.revision != seen or is_unseen or is_due

        await self._host.next_turn(is_there_news)

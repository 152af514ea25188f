"""Temporal's side of `engine.carrying.keeper`."""

from flowdrop_temporal.engine.carrying.keeper import Keeper
from flowdrop_temporal.engine.carrying.records import Page
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.graph.versions import version_of
from flowdrop_temporal.jobs.tasks import Outcome, Task
from flowdrop_temporal.protocol.carrying import RecallJobs
from flowdrop_temporal.protocol.names import RECALL_JOBS_ACTIVITY
from flowdrop_temporal.workflows.common.commands import Commands
from flowdrop_temporal.workflows.common.recalling import recalled
from flowdrop_temporal.workflows.run.job_room import JobRoom


def keeper_of(engine: Engine, commands: Commands, room: JobRoom) -> Keeper:
    run = commands.run
    return Keeper(engine, _Activities(engine, commands, room), run.launch_key or run.key)


class _Activities:
    def __init__(self, engine: Engine, commands: Commands, room: JobRoom) -> None:
        self._engine, self._commands, self._room = engine, commands, room

    async def recall(self, place: str | None) -> Page:
        engine = self._engine
        request = RecallJobs(self._commands.run.key, version_of(engine.topology.plan), place)
        page = await recalled(RECALL_JOBS_ACTIVITY, request, Page, lambda: engine.state.ending)
        return Page(refusal=page) if isinstance(page, str) else page

    async def run_alone(self, task: Task) -> Outcome:
        return await self._commands.execute(task, self._room.ask_above(task.job_id))

"""A run's local activities, which save a round trip to the server.

A workflow sees no signal during one, and its result can be thrown away and computed again. So each
is short and has no effect outside Temporal, and a workflow task holds only one for each purpose.
"""

import asyncio
from contextlib import nullcontext
from datetime import timedelta
from typing import Literal

from temporalio import workflow
from temporalio.common import RawValue

from flowdrop_temporal.protocol.names import summary
from flowdrop_temporal.protocol.payloads import size
from flowdrop_temporal.workflows.common.commands import ONCE, Commands

Purpose = Literal["burst", "check of an address", "start of an interrupt", "join of a line"]

TIMEOUT = timedelta(seconds=3)
HAS_NO_CACHE = "flowdrop_has_no_cache"
"""The name of a function by which a worker tells workflow code that it caches no workflows."""


class LocalActivities:
    """Says whether an activity may be local, and runs those that are."""

    def __init__(self, commands: Commands, *, take_turns: bool) -> None:
        """A replay gets the results of local activities that ran side by side all at once, and
        could act on them in another order. So they `take_turns`.
        """
        self._commands = commands
        self._turn = asyncio.Lock() if take_turns else nullcontext()
        self._last_task: dict[Purpose, int] = {}
        self._has_cache, self._number = True, 0

    def claim(self, purpose: Purpose) -> bool:
        """Whether the next activity for this purpose may be local."""
        workflow_task = self._commands.history.now().length
        is_first = workflow_task != self._last_task.get(purpose)
        self._last_task[purpose] = workflow_task
        return is_first and self._is_cached()

    async def run(
        self, name: str, argument: RawValue, label: str, id: str | None = None
    ) -> RawValue:
        async with self._turn:
            with self._commands.history.over_local_activity():
                reply: RawValue = await workflow.execute_local_activity(
                    name,
                    argument,
                    activity_id=id,
                    result_type=RawValue,
                    summary=summary(label),
                    schedule_to_close_timeout=TIMEOUT,
                    retry_policy=ONCE,
                )
        self._commands.spend(size(reply))
        return reply

    def _is_cached(self) -> bool:
        """A worker with no cache evicts a run during a local activity, and drops the result.

        The first such worker leaves a patch marker, after which this execution has no local
        activities. The marker has a number, since `patched` never changes its answer for a name.
        """
        self._number += 1
        has_no_cache = workflow.extern_functions().get(HAS_NO_CACHE, lambda: False)
        if self._has_cache and (workflow.unsafe.is_replaying() or has_no_cache()):
            self._has_cache = not workflow.patched(f"no-local-bursts-from-{self._number}")
        return self._has_cache

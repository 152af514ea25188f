"""The signals that a run sends to its sub-workflows."""

from flowdrop_temporal.core.ids import RunId
from flowdrop_temporal.engine.changes import Change
from flowdrop_temporal.engine.host import Host
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.state import SignalKind
from flowdrop_temporal.jobs.children import ChildReport

FIRST_PAUSE, LONGEST_PAUSE = 60, 24 * 3600
"""Seconds before a cancel is sent again, to learn whether the child was terminated meanwhile."""


class Children:
    """Signals a run's sub-workflows, and stops those that must end with the run."""

    def __init__(self, engine: Engine, host: Host) -> None:
        self._engine, self._host = engine, host
        self.signals_in_flight = 0  # a continue-as-new has to wait for these, or would drop them

    async def signal(self, run_id: RunId, action: SignalKind) -> bool:
        """Signal a child. Return False if the child is gone."""
        self.signals_in_flight += 1
        is_heard = await self._host.partners.signal_child(run_id, action)
        self.signals_in_flight -= 1
        return is_heard

    async def stop_with_run(self, run_id: RunId) -> None:
        """Cancel a child of `job_async` if the run is cancelled or fails, and wait for its end."""
        engine, tracked = self._engine, self._engine.state.tracked
        await self._host.until(lambda: tracked[run_id] or self._must_stop(), deadline=None)
        pause = FIRST_PAUSE
        while not tracked[run_id]:
            if not await self.signal(run_id, "cancel"):
                engine.reported(ChildReport(run_id, "failed", error="it was terminated"))
            await self._host.until(lambda: tracked[run_id], deadline=engine.now() + pause)
            pause = min(2 * pause, LONGEST_PAUSE)

    def are_stopping(self) -> bool:
        """Whether the run is stopping children. Its end and its compensation wait for them."""
        return self._must_stop() and bool(self._engine.state.open_tracked())

    def _must_stop(self) -> bool:
        state = self._engine.state
        is_early = state.ending is not None and state.ending.outcome != "completed"
        return is_early and Change.STOP_CHILDREN in state.changes

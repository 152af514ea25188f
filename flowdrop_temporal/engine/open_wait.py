"""Connects the code of a kind of wait to the engine and the host.

`jobs.waits.base.OpenWait` describes each method.
"""

from collections.abc import Callable
from dataclasses import replace

from flowdrop_temporal.core.ids import RunId
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.engine.children import Children
from flowdrop_temporal.engine.host import Host
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.state import Interrupt, SignalKind
from flowdrop_temporal.jobs.children import Child, ChildReport
from flowdrop_temporal.jobs.outcomes import Failed
from flowdrop_temporal.jobs.verdicts import InterruptStatus, Verdict


class OpenInterrupt:
    """The engine's implementation of `OpenWait`, for one interrupt."""

    def __init__(
        self, interrupt: Interrupt, engine: Engine, host: Host, children: Children
    ) -> None:
        self._interrupt, self._engine, self._host = interrupt, engine, host
        self._children = children

    @property
    def verdict(self) -> Verdict | None:
        return self._interrupt.verdict

    @property
    def expires_at(self) -> float | None:
        return self._interrupt.expires_at

    @property
    def is_run_ending(self) -> bool:
        return self._engine.state.ending is not None

    @property
    def is_run_paused(self) -> bool:
        return self._engine.state.signal is not None and not self.is_run_ending

    def now(self) -> float:
        return self._engine.now()

    def announce(self) -> None:
        self._engine.opened(self._interrupt)

    def begin_waiting(self, failure: Failed | None = None) -> None:
        self._engine.called(self._interrupt, failure)

    def decide(self, status: InterruptStatus, value: Json = None) -> None:
        self._engine.closed(Verdict(self._interrupt.id, status, self.now(), value))

    async def until(
        self, condition: Callable[[], bool] | None = None, *, deadline: float | None = None
    ) -> None:
        def is_over() -> object:
            return self.verdict or (condition() if condition else self.is_run_ending)

        await self._host.partners.wait_on(self._interrupt, is_over, deadline, self._lost)

    async def wait_in_line(self, *, deadline: float | None) -> None:
        await self._host.partners.wait_in_line(self._interrupt, deadline)

    async def create_interrupt(self) -> None:
        await self._host.partners.create_interrupt(self._interrupt, self._lost)

    async def ask_to_expire(self, deadline: float) -> bool:
        return await self._host.partners.ask_to_expire(self._interrupt, deadline)

    async def ask_to_cancel(self) -> bool:
        return await self._host.partners.ask_to_cancel(self._interrupt)

    async def call_out(self) -> Failed | None:
        task = replace(self._engine.task(self._interrupt.job_id), calling=self._interrupt.waiting)
        outcome = await self._host.call_out(task)
        return outcome if isinstance(outcome, Failed) else None

    @property
    def passed_on(self) -> SignalKind:
        return self._interrupt.forwarded

    @property
    def tracked(self) -> dict[RunId, ChildReport | None]:
        return self._engine.state.tracked

    def track(self, run_id: RunId) -> None:
        self._engine.track(run_id)

    def reported(self, report: ChildReport) -> None:
        self._engine.reported(report)

    async def start_child(self, child: Child) -> ChildReport:
        return await self._host.partners.start_child(self._interrupt, child, self._lost)

    async def pass_on(self, action: SignalKind, run_id: RunId) -> bool:
        self._engine.passed_on(self._interrupt, action)
        return await self._children.signal(run_id, action)

    async def stop_with_run(self, run_id: RunId) -> None:
        await self._children.stop_with_run(run_id)

    def _lost(self) -> None:
        self._interrupt.waiting.lost(self)

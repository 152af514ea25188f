"""What the run loop needs from its surroundings.

In production the host is the run's Temporal workflow. In the simulation it is a world in which
things happen in a random order.
"""

from collections.abc import Callable, Coroutine
from typing import Any, Protocol

from flowdrop_temporal.core.ids import JobId, RunId
from flowdrop_temporal.engine.catching_up import Ran
from flowdrop_temporal.engine.migration.requests import Departure
from flowdrop_temporal.engine.state import Interrupt, Signal, SignalKind
from flowdrop_temporal.jobs.children import Child, ChildReport
from flowdrop_temporal.jobs.tasks import Outcome, Task
from flowdrop_temporal.jobs.waits.base import TeamActivities


class Partners(Protocol):
    """The other workflows of a run: those of its interrupts, and its sub-workflows.

    `when_gone` is called if such a workflow is seen to have ended, whether or not it reported.
    The methods that send a signal return False if the workflow is gone.
    """

    async def create_interrupt(
        self, interrupt: Interrupt, when_gone: Callable[[], None]
    ) -> None: ...

    async def start_child(
        self, interrupt: Interrupt, child: Child, when_gone: Callable[[], None]
    ) -> ChildReport: ...

    async def ask_to_expire(self, interrupt: Interrupt, deadline: float) -> bool: ...
    async def ask_to_cancel(self, interrupt: Interrupt) -> bool: ...
    async def wait_in_line(self, interrupt: Interrupt, deadline: float | None) -> None: ...
    async def signal_child(self, run_id: RunId, action: SignalKind) -> bool: ...

    async def wait_on(
        self,
        interrupt: Interrupt,
        is_over: Callable[[], object],
        deadline: float | None,
        when_gone: Callable[[], None],
    ) -> None:
        """Wait for `is_over` or the deadline, and notice meanwhile if the partner is gone."""


class Host(TeamActivities, Protocol):
    """Runs the run loop's tasks and timers, and continues the run as new."""

    @property
    def partners(self) -> Partners: ...

    # Running the loop.

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Run `work` beside the loop."""

    async def until(
        self, condition: Callable[[], object], *, deadline: float | None, summary: str | None = None
    ) -> None: ...

    async def next_turn(self, is_there_news: Callable[[], object]) -> None:
        """Suspend the loop until `is_there_news` is true."""

    async def publish(self) -> None:
        """Publish the events that the engine has announced since the last call."""

    def cancel_request(self) -> Signal | None:
        """Temporal's own request to cancel the run, if one has come."""

    def should_continue_as_new(self) -> bool: ...

    def continue_as_new(self) -> None:
        """Continue the run as new. This returns only if the state is too large to carry over."""

    def can_hand_over(self) -> bool:
        """Whether a continue-as-new would lose nothing that the host has yet to publish."""

    def migrate(self, departure: Departure) -> str:
        """Continue the run as new under another plan. This returns only to say why it cannot."""

    # Running jobs.

    def has_room_for_a_job(self) -> bool: ...

    def reserve_room(self, task: Task) -> None:
        """Keep room in the history for all that this task may add."""

    async def run_task(self, task: Task) -> Ran: ...
    async def call_out(self, task: Task) -> Outcome: ...

    def task_returned(self, job_id: JobId) -> None:
        """Note that the task's inputs and its outcome are in the history now."""

    def release_room(self, job_id: JobId) -> None:
        """Free the room that `reserve_room` kept for the job."""

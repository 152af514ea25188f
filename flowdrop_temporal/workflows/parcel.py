"""A parcel is a workflow that keeps one value for another, whose own history has no room for it.

The value is the parcel's argument. So the server stores it and gives it back without a worker.
"""

from contextlib import suppress

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import FailureError

from flowdrop_temporal.protocol.events import Parcel
from flowdrop_temporal.protocol.names import PARCEL_PREFIX, PARCEL_WORKFLOW
from flowdrop_temporal.protocol.payloads import pack, unpack
from flowdrop_temporal.workflows.common.signals import (
    CHECK_EVERY,
    SignalReceiver,
    despite_cancel,
    is_cancelled,
    signal,
    tell,
    until,
)


@workflow.defn(name=PARCEL_WORKFLOW, sandboxed=False)
class ParcelWorkflow(SignalReceiver):
    """Stays open until its value is used or its owner is gone, and through any start delay."""

    def __init__(self) -> None:
        self._is_used = False

    @signal()
    def used(self) -> None:
        self._is_used = True

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        await despite_cancel(self._wait(unpack(raw, Parcel).owner))
        return pack(None)

    async def _wait(self, owner: str) -> None:
        def is_over() -> bool:
            return self._is_used or is_cancelled()

        while not is_over() and await tell(owner, "ping"):
            await until(is_over, deadline=workflow.time() + CHECK_EVERY)


async def mark_used(name: str) -> None:
    """Mark a parcel as used. It stays open for its start delay, which no signal cuts short."""
    await tell(PARCEL_PREFIX + name, "used")


async def discard(name: str) -> None:
    """End a parcel at once."""
    with suppress(FailureError):  # the parcel has ended already
        await workflow.get_external_workflow_handle(PARCEL_PREFIX + name).cancel()

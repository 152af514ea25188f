"""Starts the interrupt of a call-and-wait asleep, which workflow code cannot do itself."""

from temporalio import activity
from temporalio.common import RawValue

from flowdrop_temporal.client.sleeping_interrupts import SleepingInterrupts
from flowdrop_temporal.protocol.interrupts import InterruptStart
from flowdrop_temporal.protocol.names import INTERRUPT_ACTIVITY
from flowdrop_temporal.protocol.payloads import pack, unpack


@activity.defn(name=INTERRUPT_ACTIVITY)
async def create_interrupt(raw: RawValue) -> RawValue:
    start, task_queue = unpack(raw, InterruptStart), activity.info().task_queue
    await SleepingInterrupts(activity.client()).start(start, task_queue)
    return pack(None)

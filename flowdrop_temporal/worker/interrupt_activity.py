"""Starts the interrupt of a call-and-wait asleep, which workflow code cannot do itself."""

from temporalio import activity
from temporalio.common import RawValue

from flowdrop_temporal.client.sleeping_interrupts import SleepingInterrupts
from flowdrop_temporal.protocol.interrupts import InterruptInput
from flowdrop_temporal.protocol.names import INTERRUPT_ACTIVITY
from flowdrop_temporal.protocol.payloads import pack, unpack


@activity.defn(name=INTERRUPT_ACTIVITY)
async def create_interrupt(raw: RawValue) -> RawValue:
    argument, task_queue = unpack(raw, InterruptInput), activity.info().task_queue
    await SleepingInterrupts(activity.client()).start(argument, task_queue)
    return pack(None)

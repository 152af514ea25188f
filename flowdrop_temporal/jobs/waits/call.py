"""Call-and-wait (INT-20): create the interrupt, then call out, then wait for a bounded time."""

from dataclasses import dataclass
from typing import Literal

from flowdrop_temporal.jobs.waits.answerable import Answerable, cancel
from flowdrop_temporal.jobs.waits.base import OpenWait

CALLBACK_WORKFLOW = "FlowDropCallback"


@dataclass(frozen=True, kw_only=True)
class CallWait(Answerable):
    """A wait for a remote's callback.

    The job's first task has checked the address, so a refused one never gets here (INT-20.4). After
    `open`, `Answerable.watch` waits for the callback until `expires_in` is up.
    """

    type: Literal["external_call"] = "external_call"

    answered_by = "callback"
    workflow_type = CALLBACK_WORKFLOW
    starts_asleep = True

    async def open(self, wait: OpenWait) -> None:
        # INT-20: the interrupt comes first, as a fast remote can answer before the call returns.
        await wait.create_interrupt()
        wait.announce()

        failure = None if wait.is_run_ending else await wait.call_out()
        if failure:  # INT-20.3: cancel the interrupt, and only then fail the node
            await cancel(wait)
        wait.begin_waiting(failure)

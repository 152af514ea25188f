"""The base of the kinds of wait whose interrupt is a Temporal workflow of its own.

That workflow decides every race between answers, expiry and cancellation. So the run only asks it
to expire or to cancel, and then takes its verdict, which may be an answer after all.
"""

from dataclasses import dataclass

from flowdrop_temporal.jobs.waits.base import OpenWait, Wait


@dataclass(frozen=True, kw_only=True)
class Answerable(Wait):
    """A wait whose verdict comes from the interrupt's own workflow."""

    async def open(self, wait: OpenWait) -> None:
        await wait.create_interrupt()
        await super().open(wait)

    async def watch(self, wait: OpenWait) -> None:
        while not wait.verdict:  # each extension of the deadline takes another turn
            await _until_deadline(wait, wait.expires_at)


async def _until_deadline(wait: OpenWait, deadline: float | None) -> None:
    def is_extended() -> bool:
        return wait.expires_at != deadline

    await wait.until(lambda: wait.is_run_ending or is_extended(), deadline=deadline)
    if wait.is_run_ending:
        await cancel(wait)
    elif deadline is not None and not wait.verdict and not is_extended():  # INT-18
        if not await wait.ask_to_expire(deadline):
            wait.decide("expired")
        await wait.until(is_extended)


async def cancel(wait: OpenWait) -> None:
    """Ask the interrupt's workflow to cancel, and return once the interrupt has its verdict."""
    if not wait.verdict:
        if not await wait.ask_to_cancel():
            wait.decide("cancelled")
        await wait.until(lambda: False)

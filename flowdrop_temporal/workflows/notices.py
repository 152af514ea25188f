"""Tells a prompt's channels of it, beside the voting and without ever holding that up."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

from temporalio import workflow
from temporalio.exceptions import ActivityError, ApplicationError

from flowdrop_temporal.protocol.interrupts import DueNotice
from flowdrop_temporal.protocol.names import NOTICE_ACTIVITY, summary
from flowdrop_temporal.protocol.notices import Notice, Occasion
from flowdrop_temporal.protocol.payloads import pack
from flowdrop_temporal.workflows.common.commands import ONCE

LONGEST_BACKOFF = 900
"""The most seconds between two attempts on a channel that is down."""


class Notices:
    """Keeps one notice for each channel, and tries it again until the channel has taken it.

    The pauses are timers and not Temporal's retries, so that a continue-as-new can come between.
    """

    def __init__(
        self,
        due: dict[str, DueNotice],
        write: Callable[[str, Occasion], Notice],
        on_change: Callable[[str, str | None], None],
    ) -> None:
        """`on_change` is called when a channel goes down, with the cause, and when it is back."""
        self._due, self._write, self._on_change = due, write, on_change
        self._attempts: dict[str, tuple[Occasion, asyncio.Future[None]]] = {}

    def add(self, channels: list[str], occasion: Occasion) -> None:
        """A channel that is behind gets no reminder on top, which would flood it on its return."""
        for channel in channels:
            if channel not in self._due:
                self._due[channel] = DueNotice(occasion)
            elif occasion != "reminded":
                self._due[channel] = replace(self._due[channel], occasion=occasion)

    @property
    def are_in_flight(self) -> bool:
        return bool(self._attempts)

    @property
    def have_results(self) -> bool:
        return any(attempt.done() for _, attempt in self._attempts.values())

    def next_attempt(self) -> float | None:
        resting = (k for channel, k in self._due.items() if channel not in self._attempts)
        return min((each.not_before for each in resting), default=None)

    def start_attempts(self) -> None:
        for channel, due in self._due.items():
            if channel not in self._attempts and due.not_before <= workflow.time():
                attempt = workflow.start_activity(
                    NOTICE_ACTIVITY,
                    pack(self._write(channel, due.occasion)),
                    summary=summary(channel),
                    start_to_close_timeout=timedelta(minutes=1),
                    retry_policy=ONCE,
                )
                self._attempts[channel] = due.occasion, attempt

    def take_results(self) -> None:
        for channel, (occasion, attempt) in list(self._attempts.items()):
            if not attempt.done():
                continue
            del self._attempts[channel]
            due, error = self._due.pop(channel), attempt.exception()
            if bool(error) != bool(due.pause):
                self._on_change(channel, _cause(error) if error else None)
            if error:
                pause = min(2 * due.pause or 1, LONGEST_BACKOFF)
                self._due[channel] = DueNotice(due.occasion, pause, workflow.time() + pause)
            elif due.occasion != occasion:
                self._due[channel] = DueNotice(due.occasion)


def _cause(error: BaseException) -> str:
    cause = error.cause if isinstance(error, ActivityError) else None
    return cause.message[:300] if isinstance(cause, ApplicationError) else "no reply came in time"

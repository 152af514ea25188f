"""How long a workflow's history is, as of the current workflow task."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from temporalio import workflow
from temporalio.exceptions import FailureError

FULL_AT_EVENTS, FULL_AT_BYTES = 10_000, 20_000_000
"""A history counts as full well before Temporal's limits, of 51,200 events and 50 MB."""


class HistorySize(NamedTuple):
    """A history's size at the start of one workflow task."""

    length: int  # in events; it also tells one workflow task from another
    size: int
    suggests_continue_as_new: bool

    def is_full(self, more_bytes: int = 0) -> bool:
        return self.length > FULL_AT_EVENTS or self.size + more_bytes > FULL_AT_BYTES


class History:
    """Reads the history's size in a way that a replay repeats.

    A worker keeps a slow local activity's workflow task alive by ending that task and beginning
    another, and a replay takes the two as one. So the reading must not change over a local
    activity.
    """

    def __init__(self) -> None:
        self._reading, self._seen, self._locals = HistorySize(0, 0, False), 0, 0
        self._info = workflow.info()

    def now(self) -> HistorySize:
        info = self._info
        if not self._locals and (length := info.get_current_history_length()) != self._seen:
            size, is_suggested = (
                info.get_current_history_size(),
                info.is_continue_as_new_suggested(),
            )
            self._reading, self._seen = HistorySize(length, size, is_suggested), length
        return self._reading

    def suggests_continue_as_new(self) -> bool:
        """Whether Temporal suggests it, as the workflow saw it the first time.

        A replay that takes two tasks as one is told from the start what only the second was told.
        `over_local_activity` leaves a patch marker then, which a replay can see in advance.
        """
        reading = self.now()
        return reading.suggests_continue_as_new and not (
            workflow.unsafe.is_replaying() and _was_suggested_late(reading.length)
        )

    @contextmanager
    def over_local_activity(self) -> Iterator[None]:
        self._locals += 1
        info = workflow.info()
        try:
            yield
        except FailureError:
            self._mark_a_late_suggestion()
            raise
        else:
            self._mark_a_late_suggestion()
        finally:
            self._locals -= 1
            self._seen = info.get_current_history_length()

    def _mark_a_late_suggestion(self) -> None:
        info = workflow.info()
        may_be_late = not self._reading.suggests_continue_as_new or workflow.unsafe.is_replaying()
        if may_be_late and info.is_continue_as_new_suggested():
            _was_suggested_late(info.get_current_history_length())


def _was_suggested_late(length: int) -> bool:
    return workflow.patched(f"suggested-during-a-local-activity-at-{length}")

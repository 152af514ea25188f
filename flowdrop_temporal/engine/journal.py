"""What the parts of the engine share: the state, the time, and the journal of events."""

import dataclasses
import heapq
from bisect import bisect_right
from collections.abc import Callable, Iterator
from operator import attrgetter

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.engine.state import Ending, Interrupt, Job, JournalEntry, State

_SEQ = attrgetter("seq")


@dataclasses.dataclass(frozen=True)
class Stretch:
    """Consecutive events of pure jobs, which are worked out when read: see `catching_up`."""

    last_seq: int
    entries: Callable[[], list[JournalEntry]]


class Journal:
    """Numbers a run's events, and counts the changes to its state."""

    def __init__(self, state: State, now: Callable[[], float]) -> None:
        self.state, self.now = state, now
        self.revision = 0
        self.entries: list[JournalEntry] = []
        self.stretches: list[Stretch] = []
        self._read_last: tuple[Stretch | None, list[JournalEntry]] = None, []

    def events(self, after: int = 0) -> Iterator[JournalEntry]:
        """The events that are numbered above `after`, with those of the stretches."""
        entries = self.entries[bisect_right(self.entries, after, key=_SEQ) :]
        later = (self._read(each) for each in self.stretches if each.last_seq > after)
        return heapq.merge(entries, (k for each in later for k in each if k.seq > after), key=_SEQ)

    def _read(self, stretch: Stretch) -> list[JournalEntry]:
        if self._read_last[0] is not stretch:  # readers come back for each page of it
            self._read_last = stretch, stretch.entries()
        return self._read_last[1]

    def revise(self) -> None:
        """Note a change to the state. Announcing an event does this too."""
        self.revision += 1

    def announce(self, type: str, **data: Json) -> None:
        self._append(type, data)

    def announce_job(self, event: str, job: Job, **data: Json) -> None:
        """Add an event about a job. The event that ends a job carries the job's record."""
        record = job if job.finished is not None else None
        ids: dict[str, Json] = {"node_id": job.node, "job_id": job.id}
        if job.parent:
            ids |= {"parent_job_id": job.parent, "call_id": job.call_id}
        if job.is_kept:
            ids["kept"] = True
        self._append(f"job.{event}", ids | data if data else ids, record)

    def announce_interrupt(self, event: str, interrupt: Interrupt, **data: Json) -> None:
        """Add an event about an interrupt. The event of its verdict carries its record."""
        is_verdict = interrupt.verdict and interrupt.verdict.status == event
        record = dataclasses.replace(interrupt, phase="waiting") if is_verdict else None
        ids = {"interrupt_id": interrupt.id, "node_id": interrupt.node}
        self._append(f"interrupt.{event}", ids | data, interrupt=record)

    def _append(
        self,
        type: str,
        data: dict[str, Json],
        job: Job | None = None,
        interrupt: Interrupt | None = None,
    ) -> None:
        self.revision += 1
        self.state.seq += 1
        self.entries.append(JournalEntry(self.state.seq, type, self.now(), data, job, interrupt))

    def end(self, ending: Ending) -> None:
        """Begin to end the run. The first cause wins, except that any other replaces a stop."""
        if not self.state.ending or (self.state.ending.stopped and not ending.stopped):
            self.state.ending = ending
            self.revise()

"""What the parts of the engine share: the state, the time, and the journal of events."""

from collections.abc import Callable

from flowdrop_temporal.engine.state import Ending, Entry, Interrupt, Job, State
from flowdrop_temporal.values import Json


class Ledger:
    def __init__(self, state: State, now: Callable[[], float]) -> None:
        self.state, self.now = state, now
        self.revision = 0
        self.journal: list[Entry] = []

    def revise(self) -> None:
        """Note a change to the state. One that is announced needs no such note."""
        self.revision += 1

    def announce(self, type: str, record: Job | Interrupt | None = None, **data: Json) -> None:
        self.revise()
        self.state.seq += 1
        job = record if isinstance(record, Job) else None
        interrupt = record if isinstance(record, Interrupt) else None
        self.journal.append(Entry(self.state.seq, type, self.now(), data, job, interrupt))

    def end(self, ending: Ending) -> None:
        """The first cause to end a run stands, except that a node's stop yields to any other."""
        if not self.state.ending or (self.state.ending.stopped and not ending.stopped):
            self.state.ending = ending
            self.revise()

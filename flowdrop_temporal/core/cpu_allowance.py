"""How much CPU time one piece of work may take, so that a small input never costs much."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic, thread_time

BASE_SECONDS = 4
SECONDS_PER_MEGABYTE = 6


class TooSlowError(Exception):
    """Says so in words that follow the name of the work: "takes more than ..."."""


class CpuAllowance:
    """A thread cannot be killed, so the work calls `check` as it goes."""

    def __init__(self, size: int = 0) -> None:
        self._began, self._seconds = thread_time(), float(BASE_SECONDS)
        self._next_look, self._stopped = 0.0, self._began
        self.extend(size)

    def extend(self, size: int) -> None:
        """Allow for this many more bytes of input."""
        self._seconds += SECONDS_PER_MEGABYTE * size / 1e6

    @contextmanager
    def resumed(self) -> Iterator["CpuAllowance"]:
        """For work that comes in pieces: the time since the last piece does not count."""
        self._began += thread_time() - self._stopped
        try:
            yield self
        finally:
            self._stopped = thread_time()

    def is_spent(self) -> bool:
        # The thread's clock is slow to read, and runs no faster than the wall's.
        if (now := monotonic()) >= self._next_look:
            self._next_look = now + self._began + self._seconds - thread_time()
        return now > self._next_look

    def check(self) -> None:
        if self.is_spent():
            raise TooSlowError(f"takes more than {self._seconds:.0f} s of CPU time")

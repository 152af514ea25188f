"""How much CPU time one piece of work may take, so that a small input never costs much."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic, thread_time

BASE_SECONDS = 4
SECONDS_PER_MEGABYTE = 6


class TooSlowError(Exception):
    """The allowance is spent. The message continues a sentence: "takes more than ..."."""


class CpuAllowance:
    """A limit on CPU time. A thread cannot be killed, so the work calls `check` as it goes."""

    def __init__(self, size: int = 0) -> None:
        self._began, self._seconds = thread_time(), float(BASE_SECONDS)
        self._next_check, self._stopped = 0.0, self._began
        self.extend(size)

    def extend(self, size: int) -> None:
        """Allow for this many more bytes of input."""
        self._seconds += SECONDS_PER_MEGABYTE * size / 1e6

    @contextmanager
    def resumed(self) -> Iterator["CpuAllowance"]:
        """Count only the time inside this block, for work that is done in pieces."""
        self._began += thread_time() - self._stopped
        try:
            yield self
        finally:
            self._stopped = thread_time()

    def is_spent(self) -> bool:
        # The CPU clock is slow to read. It runs no faster than the wall clock, so it is read only
        # when the wall clock says that the time could be up.
        if (now := monotonic()) >= self._next_check:
            self._next_check = now + self._began + self._seconds - thread_time()
        return now > self._next_check

    def check(self) -> None:
        if self.is_spent():
            raise TooSlowError(f"takes more than {self._seconds:.0f} s of CPU time")

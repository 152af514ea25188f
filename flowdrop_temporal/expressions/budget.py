"""What one compilation or evaluation may spend: time, memory and the size of its result.

A thread cannot be killed, so the engines stop themselves. Whatever repeats calls `tick`, whatever
is built goes through `hold`, and a step that could multiply its input calls `check_text` or
`check_items` first. A value that shares structure is small in memory and huge when written out,
so `measure` walks a value before anything serialises it.
"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic, thread_time
from typing import TypeVar

from flowdrop_temporal.core.values import MAX_DEPTH, Json
from flowdrop_temporal.expressions.errors import ExpressionError, Fault

MAX_CPU_SECONDS = 2.0
"""The CPU time of the evaluating thread. Time spent waiting on a busy machine does not count."""

MAX_MEMORY_BYTES = 256 * 2**20
"""The total size of the values that an evaluation has built and still refers to."""

MAX_TEXT_CHARS = 64 * 2**20
"""The most characters in one string, and in all the strings of a result together."""

MAX_ITEMS = 5_000_000
"""The most items in one list or map, and in all those of a result together."""

_ITEM_BYTES = 40  # a pointer, and a small value behind it
_SWEEP_BYTES = 8 * 2**20

T = TypeVar("T")


class _Budget:
    """What the current evaluation has spent."""

    def __init__(self) -> None:
        self.cpu_deadline = thread_time() + MAX_CPU_SECONDS
        # CPU time never outruns the wall clock, which is far cheaper to read.
        self.next_check = monotonic() + MAX_CPU_SECONDS
        self.held: dict[int, Json] = {}
        self.held_bytes = 0
        self.next_sweep = _SWEEP_BYTES

    def sweep(self) -> None:
        """Let go of what nothing else refers to, so that `text = text ~ more` counts once."""
        for key in reversed(list(self.held)):
            # Two references are ours: the one in `held`, and the argument of this call.
            if sys.getrefcount(self.held[key]) <= 2:
                self.held_bytes -= _size(self.held.pop(key))
        if self.held_bytes > MAX_MEMORY_BYTES:
            raise Fault(f"it needs more than {MAX_MEMORY_BYTES // 2**20} MiB of memory")
        self.next_sweep = self.held_bytes + max(_SWEEP_BYTES, self.held_bytes // 4)


_current: ContextVar[_Budget] = ContextVar("budget")


@contextmanager
def limited(failure: str, source: str) -> Iterator[None]:
    """Run a block on a new budget. A fault leaves it as an error that starts with `failure`."""
    token = _current.set(_Budget())
    try:
        yield
    except Fault as fault:
        raise ExpressionError(f"{failure}: {fault.describe(source)}") from None
    except RecursionError:
        raise ExpressionError(f"{failure}: it nests or recurses too deeply") from None
    finally:
        _current.reset(token)


def seconds_left() -> float:
    left = _current.get().cpu_deadline - thread_time()
    if left <= 0:
        raise out_of_time()
    return left


def out_of_time() -> Fault:
    return Fault(f"it takes more than {MAX_CPU_SECONDS:g} s of CPU time")


def tick() -> None:
    """Raise a `Fault` if the evaluation is out of time."""
    budget = _current.get()
    if monotonic() > budget.next_check:
        budget.next_check = monotonic() + seconds_left()


def time_checked(items: Iterable[T]) -> Iterator[T]:
    """Iterate over the items, checking the time limit at each."""
    for item in items:
        tick()
        yield item


def check_text(length: float) -> None:
    if length > MAX_TEXT_CHARS:
        raise Fault(f"it makes more than {MAX_TEXT_CHARS:,} characters of text")


def check_items(count: float) -> None:
    if count > MAX_ITEMS:
        raise Fault(f"it makes more than {MAX_ITEMS:,} items")


def hold(value: T) -> T:
    """Count a value that was just built against the memory limit."""
    tick()
    if isinstance(value, str):
        if len(value) < _ITEM_BYTES:
            return value
        check_text(len(value))
    elif isinstance(value, list | dict):
        check_items(len(value))
    else:
        return value
    budget = _current.get()
    if id(value) not in budget.held:
        budget.held[id(value)] = value
        budget.held_bytes += _size(value)
        if budget.held_bytes > budget.next_sweep:
            budget.sweep()
    return value


def _size(value: Json) -> int:
    # The 100 bytes are for the value's entry in `_Budget.held`.
    own = 0 if isinstance(value, str) else len(value) * _ITEM_BYTES
    return max(own, sys.getsizeof(value)) + 100


def measure(value: T) -> T:
    """Refuse a value that is too large or too deep once written out as JSON."""
    level: list[Json] = [value]
    chars = items = 0
    for _ in range(MAX_DEPTH + 1):
        below: list[Json] = []
        for item in level:
            if isinstance(item, str):
                chars += len(item)
            elif isinstance(item, int):
                chars += item.bit_length() // 3
            elif isinstance(item, dict):
                chars += sum(map(len, item))
                below += item.values()
                check_items(items + len(below))
            elif isinstance(item, list):
                below += item
                check_items(items + len(below))
        tick()
        check_text(chars)
        if not below:
            return value
        items += len(below)
        level = below
    raise Fault(f"it makes a value that nests more than {MAX_DEPTH} levels deep")


class TextBuilder:
    """A string that is written piece by piece, within the limits."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._length = 0

    def write(self, piece: str) -> None:
        self._length += len(piece)
        check_text(self._length)
        self._pieces.append(hold(piece))

    def read(self) -> str:
        return hold("".join(self._pieces))

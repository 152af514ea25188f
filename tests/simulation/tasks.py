"""Runs coroutines one at a time, in whatever order the simulation picks. It stands for asyncio."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass


@dataclass(eq=False)
class Pause:
    """What a coroutine awaits: it can go on once `condition` holds, or `deadline` has come."""

    condition: Callable
    deadline: float | None = None

    def __await__(self):
        yield self

    def is_over(self, now):
        return (self.deadline is not None and now >= self.deadline) or self.condition()


class Tasks:
    def __init__(self):
        self._paused = {}  # by coroutine. One that has yet to begin has None

    def spawn(self, coroutine):
        self._paused[coroutine] = None

    def ready(self, now):
        return [each for each, pause in self._paused.items() if not pause or pause.is_over(now)]

    def deadlines(self):
        return [p.deadline for p in self._paused.values() if p and p.deadline is not None]

    def resume(self, coroutine):
        del self._paused[coroutine]
        with suppress(StopIteration):
            self._paused[coroutine] = coroutine.send(None)

    def drop_all(self):
        for coroutine in self._paused:
            coroutine.close()
        self._paused.clear()

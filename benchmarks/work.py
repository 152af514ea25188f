"""What every contender computes, so that their outputs can be compared."""

from collections.abc import Awaitable, Callable

Contender = Callable[[], Awaitable[object]]
"""Does one run from its launch to its result, and returns that."""


async def increment(number: int) -> int:
    return number + 1

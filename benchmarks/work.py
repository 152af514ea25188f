"""What every contender computes, so that their outputs can be compared."""

from collections.abc import Awaitable, Callable

Contender = Callable[[], Awaitable[object]]
"""Does one run from its launch to its result, and returns that."""

QUESTION = "Count up with the tool."
ROUND_BYTES = 10_000


async def increment(number: int) -> int:
    return number + 1


async def page(number: int) -> str:
    """A tool's long result, which is different each time."""
    return f"{number + 1} ".ljust(ROUND_BYTES, "x")

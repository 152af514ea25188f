"""Contenders take turns, in a shuffled order, so that they share whatever the machine does."""

import asyncio
import random
import statistics
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from benchmarks.work import Contender

CLIENTS, SPELL = 20, 3.0


@dataclass(frozen=True)
class Figure:
    median: float
    low: float  # the quartiles
    high: float

    @classmethod
    def of(cls, samples: list[float]) -> "Figure":
        low, median, high = statistics.quantiles(samples, n=4, method="inclusive")
        return cls(median, low, high)

    def __str__(self) -> str:
        digits = 0 if self.median >= 100 else 1
        return f"{self.median:,.{digits}f} ({self.low:,.{digits}f} to {self.high:,.{digits}f})"


Measure = Callable[[Contender, object], Awaitable[float]]


async def milliseconds(run: Contender, expected: object) -> float:
    began = time.perf_counter()
    output = await run()
    elapsed = time.perf_counter() - began
    assert output == expected, f"the output is {str(output)[:200]}"
    return elapsed * 1000


async def runs_per_second(run: Contender, expected: object) -> float:
    began = time.perf_counter()

    async def client() -> int:
        count = 0
        while time.perf_counter() < began + SPELL:
            await milliseconds(run, expected)
            count += 1
        return count

    counts = await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return sum(counts) / (time.perf_counter() - began)


async def race(
    contenders: dict[str, tuple[Contender, object]], measure: Measure, turns: int
) -> dict[str, Figure]:
    """Each contender comes with the output that it must give. Its first run is not counted."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for each in contenders.values():
        await milliseconds(*each)
    shuffled = random.Random(0).sample
    for _ in range(turns):
        for name in shuffled(list(contenders), len(contenders)):
            await asyncio.sleep(0.05)  # the server is still tidying up after the last one
            samples[name].append(await measure(*contenders[name]))
    return {name: Figure.of(each) for name, each in samples.items()}

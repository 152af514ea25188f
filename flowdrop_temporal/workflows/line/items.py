"""Keeps the items of a `map` in order in a line, although the map starts many at once."""

from collections.abc import Container
from dataclasses import replace

from temporalio import workflow

from flowdrop_temporal.core.ids import RunId
from flowdrop_temporal.protocol.lines import place_of
from flowdrop_temporal.protocol.runs import Launch


class ItemOrder:
    """Tells each item when it was launched, and which item with its key is just ahead of it."""

    def __init__(self, active: Container[RunId]) -> None:
        self._active, self._time = active, 0.0
        self._latest: dict[str, RunId] = {}  # by key

    def stamped(self, launch: Launch, id: RunId) -> Launch:
        if not (place := place_of(launch)):
            return launch
        ahead, self._latest[place.key] = self._latest.get(place.key), id
        self._time = max(workflow.time(), self._time + 1e-6)
        return replace(launch, launched=self._time, after=ahead if ahead in self._active else None)

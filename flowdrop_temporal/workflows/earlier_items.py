"""A `map` that carries on another keeps the results of its items, and carries on the others."""

from collections.abc import Callable
from dataclasses import replace

from flowdrop_temporal.engine.carrying.records import digest
from flowdrop_temporal.protocol.carrying import EarlierItem, ItemsPage, RecallItems
from flowdrop_temporal.protocol.children import MapState
from flowdrop_temporal.protocol.names import RECALL_ITEMS_ACTIVITY
from flowdrop_temporal.protocol.runs import Launch
from flowdrop_temporal.workflows.common.recalling import recalled


class EarlierItems:
    """The items of a map's source, a page at a time. They are matched by their index."""

    def __init__(self, state: MapState) -> None:
        self._map = state
        self._items: dict[int, EarlierItem] = {}
        self._total = None if state.launch.source else 0

    @property
    def are_due(self) -> bool:
        """Whether `keep_some` has to come before the next item may start."""
        index = len(self._map.results)
        if not self._map.fan.launches or (self._total is not None and index >= self._total):
            return False
        return index not in self._items or self._items[index].result is not None

    def count_new(self, most: int) -> int:
        """How many of the next items, up to `most`, have no earlier result and no earlier run."""
        first = len(self._map.results)
        for index in range(first, first + most):
            if self._total is not None and index >= self._total:
                break
            if not (item := self._items.get(index)) or item.run or item.result is not None:
                return index - first
        return most

    async def keep_some(self, is_ending: Callable[[], object]) -> None:
        state = self._map
        if (start := len(state.results)) not in self._items:
            assert state.launch.source
            request = RecallItems(state.launch.source, start)
            page = await recalled(RECALL_ITEMS_ACTIVITY, request, ItemsPage, is_ending)
            if isinstance(page, str) or page.refusal:
                fault = page if isinstance(page, str) else page.refusal
                state.fault = state.fault or (None if is_ending() else fault)
                return
            self._items, self._total = dict(enumerate(page.items, start)), page.total
        while self.are_due and (item := self._items.get(index := len(state.results))):
            if digest(state.fan.launches[-1]) != item.digest:
                cause = f"item {index} has finished for other inputs than it has now"
                state.fault = f"{cause}. To run all afresh, carry on from the map's node"
                return
            state.fan.launches.pop()
            state.results.append(item.result)

    def for_item(self, index: int, launch: Launch) -> Launch:
        """The launch of an item, which names the item's own source in place of the map's."""
        if not launch.source:
            return launch
        item = self._items.get(index)
        return replace(launch, source=None, rerun_of=None).carrying_on(item.run if item else None)

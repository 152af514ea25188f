"""Gives the items of a `map` with a pure sub-workflow to activities, many at a time.

A run costs tens of milliseconds, and a pure item a fraction of one. `worker.item_batches` is the
other side.
"""

from dataclasses import replace

from temporalio.exceptions import FailureError

from flowdrop_temporal.core.values import LaunchInputs, dumps
from flowdrop_temporal.engine.changes import Change
from flowdrop_temporal.engine.preview import is_burstable
from flowdrop_temporal.jobs.children import ChildReport
from flowdrop_temporal.protocol.children import BatchReply, BatchRequest, MapState
from flowdrop_temporal.protocol.names import BATCH_ACTIVITY
from flowdrop_temporal.protocol.payloads import pack, size, unpack
from flowdrop_temporal.workflows.common.commands import Commands
from flowdrop_temporal.workflows.earlier_items import EarlierItems
from flowdrop_temporal.workflows.run import start
from flowdrop_temporal.workflows.run.bursts import MAX_REQUEST_BYTES, ORDINARY_SECONDS
from flowdrop_temporal.workflows.run.shared_plans import without_children

MOST_ITEMS, MOST_ITEM_BYTES = 1000, 200_000


class Batches:
    """Decides which items of one map go into a batch, and runs it."""

    def __init__(self, state: MapState, commands: Commands, earlier: EarlierItems) -> None:
        self._map, self._commands, self._earlier = state, commands, earlier
        launch, plan = state.launch, state.launch.plan
        self._is_pure = (
            Change.MAP_BATCHES in launch.changes
            and launch.fast_path
            and not state.fan.per_second
            and not plan.concurrency
            and not plan.labels  # an item is to be found by them, so it needs a run
            and all(is_burstable(node) and not node.child for node in plan.nodes)
        )
        self._runs_until = 0  # the index of the item at which the next batch is tried
        self._runs_in_a_row, self._items_at_once = 0, MOST_ITEMS

    @property
    def is_next(self) -> bool:
        """Whether the next item goes into a batch, and not into a run of its own."""
        is_tried = self._is_pure and len(self._map.results) >= self._runs_until
        return is_tried and self._earlier.count_new(1) > 0

    async def run(self) -> list[ChildReport]:
        """The reports of as many of the next items as one activity completes."""
        reply = await self._execute()
        done = len(reply.reports)
        self._items_at_once = min(2 * done + 10, MOST_ITEMS)
        # While batches get nowhere, as when every item waits, each is followed by twice the runs.
        self._runs_in_a_row = int(reply.is_stuck) if done else max(1, 2 * self._runs_in_a_row)
        self._runs_until = len(self._map.results) + done + self._runs_in_a_row
        return reply.reports

    async def _execute(self) -> BatchReply:
        launch, first = self._map.launch, len(self._map.results)
        launch = replace(launch, plan=without_children(launch.plan))
        request = BatchRequest(
            start.run_info(launch), launch, self._next_items(), first, ORDINARY_SECONDS
        )
        if not request.items or size(argument := pack(request)) > MAX_REQUEST_BYTES:
            return BatchReply()
        label = f"From item {first}: {launch.plan.name}"
        try:
            raw = await self._commands.run_pure(BATCH_ACTIVITY, argument, label)
        except FailureError:  # A run has its own retries for a lost worker, and its timeouts.
            return BatchReply()
        return unpack(raw, BatchReply)

    def _next_items(self) -> list[tuple[LaunchInputs, str | None]]:
        items, room = [], MOST_ITEM_BYTES
        count = self._earlier.count_new(self._items_at_once)
        for item in reversed(self._map.fan.launches[-count:]):
            if (room := room - len(dumps(item))) < 0:
                break
            items.append(item)
        return items

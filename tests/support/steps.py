"""A node whose jobs a test can hold in flight, and count."""

import asyncio
from collections import defaultdict
from typing import Any

from flowdrop_temporal import Context, NodeError, node


class Steps:
    """Give `steps.node` to the worker. Its type is `step`, and it passes `value` on as `result`."""

    def __init__(self):
        self.ran = []  # node ids, as their executions begin
        self.failures = defaultdict(int)  # how often each node has yet to fail
        self._held, self._begun = {}, defaultdict(asyncio.Event)

        @node
        async def step(context: Context, value: Any = None) -> dict:
            self.ran.append(id := context.node_id)
            self._begun[id].set()
            if id in self._held:
                await self._held[id].wait()
            if self.failures[id]:
                self.failures[id] -= 1
                raise NodeError("the vendor is down", code="down", retryable=True)
            return {"result": value}

        self.node = step

    def hold(self, id):
        self._held[id] = asyncio.Event()

    def release(self, id):
        self._held.pop(id).set()

    def release_all(self):
        for id in list(self._held):
            self.release(id)

    async def begun(self, id):
        await asyncio.wait_for(self._begun[id].wait(), 60)

"""The lists that a run shares with its activities, so that history holds each item only once.

A conversation goes from node to node, and is a little longer each round. Written out each time, it
would fill the history with the square of its length. So the run keeps a table of lists. A request
names lists of that table, and a reply describes its lists as pieces of them and new items.

A list enters the table when one node has had part of it before, or when it is part of a list that
is there. So a run whose lists pass only once has no table, and its jobs never ask for one.
"""

import json
import math
from dataclasses import replace
from typing import TypeVar

from temporalio import workflow
from temporalio.common import RawValue

from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.core.list_table import Definition, ListTable
from flowdrop_temporal.core.values import Json, dumps
from flowdrop_temporal.jobs.shared_lists import LEAST_BYTES, Contents, Cutter, Lists, Path
from flowdrop_temporal.jobs.tasks import RunInfo, Task
from flowdrop_temporal.protocol.activities import BurstReply, BurstRequest, JobReply, JobRequest
from flowdrop_temporal.protocol.lists import LEND_TABLE, ListsPage
from flowdrop_temporal.protocol.payloads import pack, size, unpack
from flowdrop_temporal.protocol.runs import Launch

T = TypeVar("T")
Request = TypeVar("Request", JobRequest, BurstRequest)
Reply = TypeVar("Reply", JobReply, BurstReply)

PAGE_BYTES = 200_000  # too small to become a blob
SAMPLES_KEPT = 16


class RunLists:
    """The table of one execution. It puts lists back into messages, so the engine sees values."""

    def __init__(self) -> None:
        self._table, self._contents = ListTable(), Contents()
        self._values: dict[str, list[Json]] = {}  # by name
        # A few items from the lists of each node's last task (False) and last reply (True).
        self._samples: dict[tuple[NodeId, bool], list[Json]] = {}

    @property
    def is_empty(self) -> bool:
        return not self._values

    # Between the run and its activities.

    def lightened(self, task: Task, run: RunInfo) -> tuple[Task, int]:
        """Take note of a task that is about to start.

        Return it without the lists that its request will name, and the size that it has then.
        """
        weight = size(pack(task)) if self.is_empty else None
        if weight and weight < LEAST_BYTES:
            return task, weight
        lighter = self._take_note(task, task, run, is_reply=False)
        return lighter, weight if weight and lighter is task else size(pack(lighter))

    def request(self, request: Request) -> RawValue:
        """Write a request that names the table's lists."""
        if self.is_empty:
            return pack(request)
        cutter = Cutter(self._table, request.run.max_bytes, self._overlaps, self._contents)
        request = cutter.cut(request)
        self._keep_copies(cutter.new)
        if lend := workflow.extern_functions().get(LEND_TABLE):
            lend(workflow.info().run_id, self._table)
        return pack(replace(request, lists=Lists(self._table.mark, places=cutter.places)))

    def request_alone(self, request: JobRequest) -> RawValue:
        """Write a request that holds its lists, each stretch of them once."""
        cutter = Cutter(ListTable(), request.run.max_bytes, contents=self._contents)
        return pack(replace(cutter.cut(request), lists=cutter.lists()))

    def reply(self, raw: RawValue, kind: type[Reply], task: Task, run: RunInfo) -> Reply:
        reply = unpack(raw, kind)
        if reply.lists:
            reply = unpack(raw, kind, self._put_back(reply.lists))
        if size(raw) > LEAST_BYTES:
            self._take_note(replace(reply, lists=None), task, run, is_reply=True)
        return reply

    def page(self, mark: str) -> ListsPage:
        """The lists that a worker lacks if it has the table up to `mark`."""
        definitions: list[Definition] = []
        room = PAGE_BYTES
        for definition in self._table.since(mark) if self._table.has_reached(mark) else ():
            room -= len(dumps(definition))
            if definitions and room < 0:
                break
            definitions.append(definition)
        return ListsPage(definitions)

    # Continue-as-new. The next table has only what the state refers to.

    def carried(self, launch: Launch) -> RawValue:
        """Write the next execution's launch, with each stretch of the state's lists once."""
        assert launch.state
        plain = pack(launch.as_stored()) if self.is_empty else None
        if plain and size(plain) <= launch.max_bytes:
            return plain
        state, cutter = launch.state, self.cutter(launch.max_bytes, wants_all=True)
        # Clients read the inputs, so they stay in place. Other lists can still refer to them.
        cutter.cut(state.inputs)
        cutter.new, cutter.places = [], []
        lighter = cutter.cut(replace(state, inputs={}), (launch.state_field,))
        if plain and not cutter.places:
            return plain
        lighter = replace(lighter, inputs=state.inputs)
        return pack(replace(launch, state=lighter, lists=cutter.lists()).as_stored())

    def taken_over(self, raw: RawValue, launch: Launch) -> Launch:
        """The launch that `carried` wrote, with its lists put back."""
        if not (launch.lists and launch.state):
            return launch
        cutter = Cutter(self._table, launch.max_bytes, contents=self._contents)
        cutter.room = math.inf
        cutter.cut(launch.state.inputs)
        self._keep_copies(cutter.new)
        return replace(unpack(raw, Launch, self._put_back(launch.lists)).as_read(), lists=None)

    def cutter(self, limit: int, *, wants_all: bool = False) -> Cutter:
        """A cutter for a message that stands alone, whose reader keeps one copy of each item."""
        wants = (lambda _: True) if wants_all else self._overlaps
        cutter = Cutter(ListTable(), limit, wants, self._contents.draft())
        cutter.room = math.inf
        return cutter

    def _overlaps(self, items: list[Json]) -> bool:
        return self._contents.overlaps(self._table, items)

    def _take_note(self, message: T, task: Task, run: RunInfo, *, is_reply: bool) -> T:
        """Add the lists that have come round again to the table, and cut them out."""
        may_come_round = task.repeat or task.results or task.call_path
        if not run.shares_lists or (self.is_empty and not may_come_round):
            return message
        earlier = self._samples.get((task.node.id, is_reply), ())
        samples: list[Json] = []

        def wants(items: list[Json]) -> bool:
            if not self.is_empty and self._overlaps(items):
                return True
            samples.extend((items[len(items) // 2], items[-1]))
            # Small lists come round in most loops. They are not remembered, and cost no memory.
            return any(each in items for each in earlier) and len(dumps(items)) >= LEAST_BYTES

        cutter = Cutter(self._table, run.max_bytes, wants, self._contents)
        message = cutter.cut(message)
        self._keep_copies(cutter.new)
        self._samples[task.node.id, is_reply] = samples[-SAMPLES_KEPT:]
        return message

    def _put_back(self, lists: Lists) -> list[tuple[Path, Json]]:
        for definition in lists.new:
            self._table.add(definition)
            self._keep(definition)
        return [(path, self._values[name]) for path, name in lists.places]

    def _keep_copies(self, definitions: list[Definition]) -> None:
        """Keep lists of the run's own as JSON, since a list of tools holds dataclasses."""
        for each in definitions:
            pieces = [replace(k, items=json.loads(dumps(k.items))) for k in each.pieces]
            self._keep(Definition(each.name, pieces))

    def _keep(self, definition: Definition) -> None:
        """Build the value of one of the table's lists. It shares its items with the others."""
        if definition.name in self._values:
            return
        items: list[Json] = []
        content = self._table[definition.name]
        for piece in definition.pieces:
            start = len(items)
            items += self._values[piece.of][piece.start : piece.stop] if piece.of else piece.items
            self._contents.remember(items, content, start, start + len(piece.items))
        self._values[definition.name] = items

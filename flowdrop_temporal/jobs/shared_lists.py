"""Cuts large lists of objects out of a message, so that it can name them instead of holding them.

A message says beside its values, in `Lists`, which list belongs where. Nothing inside a value is a
reference, so no value can pass for one. `workflows.common.run_lists` says when a run shares a list.

Replies refer to lists by the names that the run gave them. So a change to what is cut here is a
change to what a run decides, and needs a `Change`.
"""

import copy
from collections import ChainMap
from collections.abc import Callable, MutableMapping
from dataclasses import dataclass, field, is_dataclass
from typing import Any, TypeAlias, TypeVar, cast

from flowdrop_temporal.core.list_table import Content, Definition, ListTable
from flowdrop_temporal.core.values import Json, dumps
from flowdrop_temporal.graph.plan import Plan, PlanNode, Tool
from flowdrop_temporal.jobs.waits import Wait

T = TypeVar("T")

Path: TypeAlias = tuple[str | int, ...]
"""The keys and indexes that lead to a value in a message."""

LEAST_BYTES = 4000
"""A smaller list stays in its message."""

MOST_REPEATED_BYTES = 30_000_000
"""How much more than a message's limit its lists may come to, once a worker has put them back."""

_FEW_ITEMS, _FEW_KEYS = 8, 100
"""A list or an object that is larger is data, in which we look for no further lists."""


@dataclass(frozen=True)
class Lists:
    """The lists that were cut out of a message."""

    mark: str = ""  # the run's table as the sender knew it, or empty if the message stands alone
    new: list[Definition] = field(default_factory=list)  # the lists that this table lacks
    places: list[tuple[Path, str]] = field(default_factory=list)  # with the name of each list


class KeptWhole:
    """Marks a part of a message from which no list is cut."""


class Contents:
    """Writes lists as JSON, and remembers each list and item so as to write it only once.

    It relies on values not being changed in place, except that a list may grow or shrink.
    """

    def __init__(self) -> None:
        # Both are by `id`, and hold the object so that no other can get its id.
        self._lists: MutableMapping[int, tuple[list[Json], Content]] = {}
        self._items: MutableMapping[int, tuple[Json, bytes]] = {}

    def draft(self) -> "Contents":
        """One that knows all that this one does, and keeps what it learns to itself."""
        draft = Contents()
        draft._lists, draft._items = ChainMap({}, self._lists), ChainMap({}, self._items)
        return draft

    def of(self, items: list[Json]) -> Content:
        known = self._lists.get(id(items))
        if not known or len(known[1].texts) != len(items):
            texts = [self.text(item) for item in items]
            self.remember(items, Content.of(texts), 0, len(items))
        return self._lists[id(items)][1]

    def text(self, item: Json) -> bytes:
        known = self._items.get(id(item))
        return known[1] if known else dumps(item)

    def remember(self, items: list[Json], content: Content, start: int, stop: int) -> None:
        """Note a list, and its items from `start` to `stop`."""
        self._lists[id(items)] = items, content
        for index in range(start, stop):
            self._items[id(items[index])] = items[index], content.texts[index]

    def overlaps(self, table: ListTable, items: list[Json]) -> bool:
        """Whether the table has part of the list. A few items are tried, and not all."""
        tried = (*items[:2], items[len(items) // 2], items[-1])
        return any(table.has_item(self.text(item)) for item in tried)


class Cutter:
    """Cuts the lists that it `wants` out of messages, and adds those that are new to `table`."""

    def __init__(
        self,
        table: ListTable,
        limit: int,
        wants: Callable[[list[Json]], bool] = lambda _: True,
        contents: Contents | None = None,
    ) -> None:
        """No list of more than `limit` bytes is cut, so that each fits in a message of its own."""
        self.new: list[Definition] = []
        self.places: list[tuple[Path, str]] = []
        self.room: float = limit + MOST_REPEATED_BYTES
        self.stand_in: Json = []  # what a port gets in place of its list
        self._table, self._limit, self._wants = table, limit, wants
        self._contents = contents or Contents()

    def lists(self, mark: str = "") -> Lists | None:
        return Lists(mark, self.new, self.places) if self.places else None

    def cut(self, part: T, path: Path = ()) -> T:
        """`part`, which is at `path` in its message, without the lists. It is left unchanged."""
        value: Any = part
        if isinstance(value, list):
            value = self._cut_list(value, path)
        elif isinstance(value, dict):
            is_data = len(value) > _FEW_KEYS and not is_dataclass(next(iter(value.values())))
            if not is_data and (inner := self._cut_members(value, path)):
                value = value | {key: lighter or self.stand_in for key, lighter in inner.items()}
        elif _is_searched(value) and (inner := self._cut_members(vars(value), path)):
            vars(value := copy.copy(value)).update(inner)
        return cast(T, value)

    def _cut_members(self, members: dict[Any, Any], path: Path) -> dict[Any, Any]:
        """The members that have lost a list, as they are without it."""
        return {
            key: lighter
            for key, member in members.items()
            if member
            and not isinstance(member, str | int | float)
            and (lighter := self.cut(member, (*path, key))) is not member
        }

    def _cut_list(self, items: list[Any], path: Path) -> list[Any]:
        if not items:
            return items
        is_ours = is_dataclass(items[0]) and not isinstance(items[0], Tool)
        may_hold_lists = is_ours or (len(items) <= _FEW_ITEMS and not is_dataclass(items[0]))
        if may_hold_lists and (inner := self._cut_members(dict(enumerate(items)), path)):
            return [inner.get(index, item) for index, item in enumerate(items)]
        if not (isinstance(items[0], dict | Tool) and self._wants(items)):
            return items
        content = self._contents.of(items)
        if not LEAST_BYTES <= content.size <= min(self._limit, self.room):
            return items
        self.room -= content.size
        if content.name not in self._table:
            self.new.append(self._table.describe(items, content))
        self.places.append((path, content.name))
        return []


def _is_searched(part: object) -> bool:
    """A plan stays whole. So does a wait, as it goes on to another workflow, which has no table."""
    return is_dataclass(part) and not isinstance(part, Plan | PlanNode | Wait | KeptWhole)


def size_alone(message: object, limit: int) -> int:
    """The size of a message that stands alone, and has each stretch of its lists only once."""
    cutter = Cutter(ListTable(), limit)
    return len(dumps(cutter.cut(message))) + len(dumps(cutter.lists()))


def put_back(lists: Lists, table: ListTable) -> list[tuple[Path, Json]]:
    """Add the message's new lists to `table`, and return a fresh copy of the list of each place."""
    for definition in lists.new:
        table.add(definition)
    return [(path, table[name].parsed()) for path, name in lists.places]


def assembled(lists: Lists) -> list[tuple[Path, Json]]:
    """The list of each place, for a message that stands alone. Equal items are one object."""
    values: dict[str, list[Json]] = {}
    for definition in lists.new:
        values[definition.name] = items = []
        for piece in definition.pieces:
            items += values[piece.of][piece.start : piece.stop] if piece.of else piece.items
    return [(path, values[name]) for path, name in lists.places]

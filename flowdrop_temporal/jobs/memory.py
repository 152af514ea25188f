"""Memory as plain data, and the edits that jobs make to it. Times are Unix seconds.

A run keeps such a memory, and so does the workflow of each key that outlives runs. An edit holds
only what is new, and all who apply the same edits in the same order get the same memory.
"""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from flowdrop_temporal.core.values import Json, dumps
from flowdrop_temporal.jobs import buffers

MAX_BYTES = 1_400_000
"""The size of one memory. With its receipts, it fits in the message of a continue-as-new."""

ENTRY_BYTES = 100
"""What a key counts for, besides its value."""

RECEIPTS_KEPT = 2000

Refusal: TypeAlias = Literal["too_large", "no_conversation"]
Receipt: TypeAlias = int | Refusal
"""How many items an edit added, or why it had no effect."""


@dataclass(frozen=True)
class Edit:
    """One change to one key. An edit whose `id` has been seen before does nothing."""

    id: str
    # `append` takes messages, under the rules of a buffer. `extend` adds any objects to a list.
    action: Literal["write", "delete", "append", "extend", "touch"]
    key: str
    at: float
    value: Json = None
    ttl: float = 0  # of a write: seconds until the value is forgotten, or 0 for never
    most: int = 0  # of an append: how many messages to keep, or 0 for all


@dataclass(frozen=True)
class Entry:
    value: Json
    bytes: int
    expires: float | None = None


@dataclass
class Memory:
    """Values by key. An edit replaces a value, and never changes one in place."""

    entries: dict[str, Entry] = field(default_factory=dict)
    bytes: int = 0
    receipts: dict[str, Receipt] = field(default_factory=dict)  # of the latest edits, by their ids

    def get(self, key: str, at: float) -> Entry | None:
        entry = self.entries.get(key)
        return entry if entry and (entry.expires is None or at < entry.expires) else None

    def apply(self, edit: Edit) -> None:
        if edit.id not in self.receipts:
            self.receipts[edit.id] = self._perform(edit)
            if len(self.receipts) > RECEIPTS_KEPT:
                del self.receipts[next(iter(self.receipts))]

    def _perform(self, edit: Edit) -> Receipt:
        match edit.action:
            case "write":
                expires = edit.at + edit.ttl if edit.ttl else None
                return self._put(edit, Entry(edit.value, _size([edit.value]), expires)) or 1
            case "delete":
                self._remove(edit.key)
            case "append" | "extend":
                return self._extend(edit)
        return 0

    def _extend(self, edit: Edit) -> Receipt:
        old = self.get(edit.key, edit.at) or Entry([], 0)
        if not (_are_objects(old.value) and _are_objects(edit.value)):
            return "no_conversation"
        if edit.action == "append":
            items, count = buffers.appended(old.value, edit.value)
            items = buffers.window(items, edit.most)
        else:
            items, count = old.value + edit.value, len(edit.value)
        # Only the items that come or go are measured, as a long buffer gets many small edits.
        before, after = set(map(id, old.value)), set(map(id, items))
        size = old.bytes + _size([each for each in items if id(each) not in before])
        size -= _size([each for each in old.value if id(each) not in after])
        return self._put(edit, Entry(items, size, old.expires)) or count

    def _put(self, edit: Edit, entry: Entry) -> Refusal | None:
        def growth() -> int:
            old = self.entries.get(edit.key)
            return entry.bytes - (old.bytes if old else -ENTRY_BYTES)

        if self.bytes + growth() > MAX_BYTES:
            for key in [key for key in self.entries if not self.get(key, edit.at)]:
                self._remove(key)
        if self.bytes + growth() > MAX_BYTES:
            return "too_large"
        self.bytes += growth()
        self.entries[edit.key] = entry
        return None

    def _remove(self, key: str) -> None:
        if entry := self.entries.pop(key, None):
            self.bytes -= entry.bytes + ENTRY_BYTES


def _are_objects(value: Json) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _size(items: list[Json]) -> int:
    return sum(len(dumps(item)) + 1 for item in items)

"""A table of lists, in which each list is kept as pieces of earlier lists and its own new items.

A conversation of 200 messages is "the first 198 of that list, and these two". A list is named by a
digest of its content. The table only grows, so a *mark*, which is a digest of all names so far,
tells whether another table begins with the same lists.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from flowdrop_temporal.core.values import Json, dumps

PIECE_BYTES = 80
"""About what it takes to write a piece. A shorter item is cheaper to write again."""


@dataclass(frozen=True)
class Piece:
    """A stretch of a list: either `[start:stop]` of the list named `of`, or new `items`."""

    of: str | None = None
    start: int = 0
    stop: int = 0
    items: list[Json] = field(default_factory=list)


@dataclass(frozen=True)
class Definition:
    """A list, for someone who has the lists that its pieces name."""

    name: str
    pieces: list[Piece]


class Content(NamedTuple):
    """A list as the JSON text of each item. `size` is their length in all."""

    name: str
    texts: list[bytes]
    size: int

    @staticmethod
    def of(texts: list[bytes]) -> "Content":
        return Content(_digest(b",".join(texts)), texts, sum(map(len, texts)))

    def parsed(self, start: int = 0, stop: int | None = None) -> list[Json]:
        items: list[Json] = json.loads(b"[%s]" % b",".join(self.texts[start:stop]))
        return items


class _Entry(NamedTuple):
    number: int
    content: Content
    # The pieces as (of, start, stop). Without `of`, the numbers are places in the list itself.
    spans: list[tuple[str | None, int, int]]


class ListTable:
    """The lists of one execution of a run, or of one message.

    One thread may add to a table while others read what it had at an earlier mark.
    """

    def __init__(self) -> None:
        self.mark = ""
        self.memory = 0  # in bytes, roughly
        self._entries: dict[str, _Entry] = {}  # by name
        self._names: list[str] = []
        self._counts = {"": 0}  # how many lists there were at each mark
        self._places: dict[bytes, list[tuple[str, int]]] = {}  # where to look for each item
        self._base: tuple[ListTable, int] | None = None

    def __getitem__(self, name: str) -> Content:
        entry = self._entries.get(name)
        if not entry and self._base:
            return self._base[0][name]
        return self._entries[name].content

    def __contains__(self, name: str) -> bool:
        return self._had(name, len(self._names))

    def has_reached(self, mark: str) -> bool:
        return mark in self._counts

    def draft_at(self, mark: str) -> "ListTable":
        """A new table that can refer to what this one had at `mark`, and leaves it as it is."""
        draft = ListTable()
        draft._base = self, self._counts[mark]
        return draft

    def has_item(self, text: bytes) -> bool:
        return self._find(text, len(self._names)) is not None

    def add(self, definition: Definition) -> None:
        """Add a list that someone else has described."""
        texts: list[bytes] = []
        for piece in definition.pieces:
            if piece.of:
                texts += self[piece.of].texts[piece.start : piece.stop]
            else:
                texts += map(dumps, piece.items)
        self._enter(Content(definition.name, texts, sum(map(len, texts))), definition.pieces)

    def describe(self, items: list[Json], content: Content) -> Definition:
        """Add a list, and return it as pieces of the earlier ones.

        The search runs backwards. The newest item that the table knows leads to the list that
        brought it, and that list has all the earlier part of a conversation.
        """
        texts = content.texts
        pieces: list[Piece] = []
        end = new_until = len(texts)
        while end:
            name, stop = self._find(texts[end - 1], len(self._names)) or ("", 0)
            length = _common_end(texts, end, self[name].texts, stop) if name else 0
            if length > 1 or (length and len(texts[end - 1]) > PIECE_BYTES):
                pieces += Piece(items=items[end:new_until]), Piece(name, stop - length, stop)
                end = new_until = end - length
            else:
                end -= 1
        pieces.append(Piece(items=items[:new_until]))
        pieces = [piece for piece in reversed(pieces) if piece.of or piece.items]
        self._enter(content, pieces)
        return Definition(content.name, pieces)

    def since(self, mark: str) -> Iterator[Definition]:
        """The lists that were added after `mark`, in order."""
        for name in self._names[self._counts[mark] :]:
            _, content, spans = self._entries[name]
            pieces = [
                Piece(of, start, stop) if of else Piece(items=content.parsed(start, stop))
                for of, start, stop in spans
            ]
            yield Definition(name, pieces)

    def _enter(self, content: Content, pieces: list[Piece]) -> None:
        name, texts, _ = content
        if name in self._entries:
            return
        self._entries[name] = entry = _Entry(len(self._names), content, [])
        self._names.append(name)
        self.memory += 8 * len(texts)
        done = 0
        for piece in pieces:
            stop = done + (piece.stop - piece.start if piece.of else len(piece.items))
            entry.spans.append(
                (piece.of, piece.start, piece.stop) if piece.of else (None, done, stop)
            )
            # The last item of a known piece is noted too, since the next list likely goes on there.
            for index in range(stop - 1 if piece.of else done, stop):
                self._places.setdefault(texts[index], []).append((name, index + 1))
                self.memory += 200 + (0 if piece.of else len(texts[index]))
            done = stop
        self.mark = _digest(f"{self.mark}{name}".encode())
        self._counts[self.mark] = len(self._names)

    def _had(self, name: str, count: int) -> bool:
        if (entry := self._entries.get(name)) and entry.number < count:
            return True
        return self._base is not None and self._base[0]._had(name, self._base[1])

    def _find(self, text: bytes, count: int) -> tuple[str, int] | None:
        """The newest of the first `count` lists that notes this item, and the place after it."""
        for name, stop in reversed(self._places.get(text, ())):
            if self._entries[name].number < count:
                return name, stop
        return self._base[0]._find(text, self._base[1]) if self._base else None


def _common_end(left: list[bytes], left_end: int, right: list[bytes], right_end: int) -> int:
    """How many items before the two ends are the same. Slices are compared, as that is quick."""
    length, step, most = 0, 1, min(left_end, right_end)
    while step := min(step, most - length):
        a, b = left_end - length, right_end - length
        if left[a - step : a] == right[b - step : b]:
            length, step = length + step, 2 * step
        else:
            step //= 2
    return length


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]

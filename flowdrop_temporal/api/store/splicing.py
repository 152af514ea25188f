"""Changes a YAML or JSON text where its value has changed, and leaves every other character alone.

A round trip through a YAML library would keep comments too, but would respell a sixth of the lines
of a file that Drupal wrote.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

import yaml

from flowdrop_temporal.api.store.spelling import after_key, indented, inline, lines_of
from flowdrop_temporal.core.values import Json, dumps

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_COMMENT = re.compile(r"(?:^|\s)#")
_BLOCK_HEADER = re.compile(r"(?:[&!]\S+ +)*[|>][-+\d]*([ \t]+#.*)")
_JSON_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')

Place = str | int
"""A key of a map, or an index of a list."""


class SpliceError(ValueError):
    """The change cannot be made without losing a comment."""


@dataclass
class _Span:
    """Where a value stands in the text. An alias has no members."""

    start: int
    end: int
    anchor: str | None = None
    is_block: bool = False
    members: list["_Member"] = field(default_factory=list)


@dataclass
class _Member:
    place: Place
    start: int  # of its key, or its dash
    head_end: int
    value: _Span
    end: int  # in a block, after the comment on its last line


def spliced(text: str, old: Json, new: Json, *, is_json: bool) -> str:
    """`text`, which reads as `old`, changed to read as `new`. The caller checks that it does."""
    splicer = _Splicer(text, is_json)
    # YAML's parser reads JSON too, but for some strings, such as one with an escaped emoji.
    outline = _JSON_STRING.sub(_blanked, text) if is_json else text
    events = yaml.parse(outline, Loader=_Loader)
    root = splicer.span(next(each for each in events if isinstance(each, yaml.NodeEvent)), events)
    return text[: root.start] + splicer.changed(root, old, new) + text[root.end :]


def _blanked(string: re.Match[str]) -> str:
    return f'"{"x" * (len(string[0]) - 2)}"'


class _Splicer:
    def __init__(self, text: str, is_json: bool) -> None:
        self._text, self._is_json = text, is_json
        indent = re.search(r"\n([ \t]+)", text)
        self._json_indent = indent[1] if indent else None

    def span(self, event: Any, events: Iterator[Any]) -> _Span:
        text, start, end = self._text, event.start_mark.index, _end_of(event)
        if not isinstance(event, yaml.CollectionStartEvent):
            anchor = None if isinstance(event, yaml.AliasEvent) else event.anchor
            return _Span(start, start + len(text[start:end].rstrip(" \n")), anchor)
        made = _Span(start, end, event.anchor, is_block=not event.flow_style)
        while not isinstance(first := next(events), yaml.CollectionEndEvent):
            value = head = self.span(first, events)
            if isinstance(event, yaml.MappingStartEvent):
                value = self.span(next(events), events)
                key = json.loads(text[head.start : head.end]) if self._is_json else first.value
                member = _Member(key, head.start, head.end, value, value.end)
            else:
                begin = text.rfind("-", 0, value.start) if made.is_block else value.start
                member = _Member(len(made.members), begin, begin + 1, value, value.end)
            if made.is_block:
                line_end = text.find("\n", member.end)
                member.end = len(text) if line_end < 0 else line_end
            made.members.append(member)
        made.end = made.members[-1].end if made.is_block else _end_of(first)
        return made

    def changed(self, span: _Span, old: Json, new: Json) -> str:
        """The new text of a value."""
        if dumps(old) == dumps(new):
            return self._text[span.start : span.end]
        if (pairs := _paired(span, old, new)) is not None:
            return (self._block if span.is_block else self._flow)(span, old, new, pairs)
        if span.members and not self._is_json and comments_of(self._text[span.start : span.end]):
            raise SpliceError
        return (f"&{span.anchor} " if span.anchor else "") + self._written(new, span.start)

    def _block(self, span: _Span, old: Json, new: Json, pairs: dict[Place, Place | None]) -> str:
        text, first = self._text, span.members[0]
        margin = " " * (first.start - text.rfind("\n", 0, first.start) - 1)
        pieces = []
        for member, gap, place in _in_order(text, span, pairs, f"\n{margin}"):
            if member is None:
                addition = {place: new[place]} if isinstance(new, dict) else [new[place]]
                pieces.append(gap + indented(lines_of(addition), margin))
            elif _is_merge(member, old):
                pieces.append(gap + text[member.start : member.end])
            elif place is None:
                pieces.append(gap.rstrip())  # the comments above it stay
            else:
                pieces.append(gap + self._line(member, old[member.place], new[place], margin))
        return text[span.start : first.start] + "".join(pieces).lstrip()

    def _line(self, member: _Member, old: Json, new: Json, margin: str) -> str:
        """A member of a block, with its key or its dash, and the comment that follows it."""
        text, span = self._text, member.value
        head, tail = text[member.start : member.head_end], text[span.end : member.end]
        if dumps(old) == dumps(new) or _paired(span, old, new) is not None:
            return text[member.start : span.start] + self.changed(span, old, new) + tail
        head += "" if isinstance(member.place, int) else ":"
        head += f" &{span.anchor}" if span.anchor else ""
        if span.members:
            comments = comments_of(margin + text[member.start : span.end])
            tail += "".join(f"\n{margin}{each}" for each in comments)
        elif "#" in (between := text[member.head_end : span.start]):
            tail += " " + between[between.index("#") :].rstrip()
        value = f" {inline(new)}" if tail.strip() else after_key(new)
        if header := _BLOCK_HEADER.match(text, span.start, span.end):  # as in `key: |  # why`
            first, line_end, rest = value.partition("\n")
            value = first + header[1] + line_end + rest
        return head + indented(value, margin) + tail

    def _flow(self, span: _Span, old: Json, new: Json, pairs: dict[Place, Place | None]) -> str:
        text, first, last = self._text, span.members[0], span.members[-1]
        own_line = re.search(r"\n[ \t]*$", text[span.start : last.start][-200:])
        comma = f",{own_line[0] if own_line else ' '}"
        pieces: list[str] = []
        for member, gap, place in _in_order(text, span, pairs, comma):
            is_gone = member and place is None and not _is_merge(member, old)
            if "#" in gap and (is_gone or not pieces):
                raise SpliceError
            if is_gone:
                continue
            if member is None:
                key = f"{self._written(place, 0)}: " if isinstance(new, dict) else ""
                piece = key + self._written(new[place], last.start, in_one_line=not own_line)
            elif place is None:
                piece = text[member.start : member.end]
            else:
                value = self.changed(member.value, old[member.place], new[place])
                piece = text[member.start : member.value.start] + value
            pieces.append(gap + piece if pieces else piece)
        return text[span.start : first.start] + "".join(pieces) + text[last.end : span.end]

    def _written(self, value: Json, at: int, *, in_one_line: bool = False) -> str:
        if not self._is_json:
            return inline(value)
        indent = None if in_one_line else self._json_indent
        line = self._text[self._text.rfind("\n", 0, at) + 1 : at]
        margin = line.removesuffix(line.lstrip())
        return indented(json.dumps(value, ensure_ascii=False, indent=indent), margin)


def comments_of(text: str) -> list[str]:
    """The comments of a YAML text, which show as a `#` between two tokens."""
    found, end = [], 0
    for token in yaml.scan(text, Loader=yaml.SafeLoader) if _COMMENT.search(text) else ():
        found += re.findall("#.*", text[end : token.start_mark.index])
        end = max(end, token.end_mark.index)
    return found


def _paired(span: _Span, old: Json, new: Json) -> dict[Place, Place | None] | None:
    """For each place of `new`, the member of `old` that it continues. None if all is rewritten."""
    if not (span.members and new and type(old) is type(new)):
        return None
    if isinstance(new, list):
        pairs: dict[Place, Place | None] = dict.fromkeys(range(len(new)))
        matcher = SequenceMatcher(None, [*map(_identity, old)], [*map(_identity, new)])
        for kind, start, end, new_start, new_end in matcher.get_opcodes():
            if kind == "equal" or isinstance(old[min(start, len(old) - 1)], dict):
                pairs |= zip(range(new_start, new_end), range(start, end), strict=False)
        return pairs
    own = dict.fromkeys(member.place for member in span.members)
    merged = old.keys() - own.keys()  # by `<<`, so they cannot be removed here
    if merged - new.keys() or [k for k in new if k in own] != [k for k in own if k in new]:
        return None
    is_inherited = {key for key in merged if dumps(old[key]) == dumps(new[key])}
    return {key: key if key in own else None for key in new if key not in is_inherited}


def _end_of(event: Any) -> int:
    return int(event.end_mark.index)


def _is_merge(member: _Member, old: Json) -> bool:
    return member.place == "<<" and "<<" not in old


def _identity(item: Json) -> bytes:
    return dumps(item.get("id", item) if isinstance(item, dict) else item)


def _in_order(
    text: str, span: _Span, pairs: dict[Place, Place | None], usual_gap: str
) -> Iterator[tuple[_Member | None, str, Any]]:
    """Old members, kept or not, and new ones: each with the text before it, and its new place."""
    continued = {old: new for new, old in pairs.items() if old is not None}
    upcoming, end = iter(pairs), None
    for member in span.members:
        place = continued.get(member.place)
        while place is not None and (added := next(upcoming)) != place:
            yield None, usual_gap, added
        yield member, usual_gap if end is None else text[end : member.start], place
        end = member.end
    for added in upcoming:
        yield None, usual_gap, added

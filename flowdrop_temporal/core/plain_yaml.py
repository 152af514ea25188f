"""YAML as Drupal reads it, and as JSON values alone: `no`, `on` and `2026-01-01` are text.

The document is built from the parser's events, so its limits hold while it is read, and an alias
counts for all that it stands for.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

import yaml

from flowdrop_temporal.core.values import IN_A_FENCE, MAX_DEPTH, Json, JsonObject

MAX_ALIASED_VALUES = 100_000
"""How many values a document's aliases may expand to, since a reader visits every copy."""

MAX_SLOW_VALUES = 100_000
"""The most values in a document with surrogate escapes, which needs the slower parser."""

_MAX_TAG_DIRECTIVES = 100  # the parser compares each with all before it

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_Event: TypeAlias = Any  # a `yaml.Event`, whose attributes the library's stubs leave untyped
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_FLOAT = re.compile(r"[-+]?((0|[1-9][0-9]{0,99})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
_NO_BREAK_SPACE = re.compile("(?:^ *|[:-])\xa0")
_PASTED = re.compile(r"(?:-|[\w-]++:)?\xa0")
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")
_KINDS = ("str", "int", "float", "bool", "null", "seq", "map")
_STANDARD_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in _KINDS}


class NotYamlError(ValueError):
    """Says what is wrong, and on which line."""


@dataclass
class _Anchored:
    """A value that has an anchor, with what each alias of it counts against the limits."""

    value: Json
    size: int
    count: int
    height: int


def loads(text: str | bytes, *, max_bytes: int) -> Json:
    """`max_bytes` bounds what the document's aliases expand to."""
    try:
        # YAML has JSON's escapes for surrogates. Only the slower of the two parsers knows that.
        has_surrogates = _SURROGATE_ESCAPE.search(
            raw := text.encode() if isinstance(text, str) else text
        )
        if len(re.findall(rb"%TAG[ \t]+!", raw)) > _MAX_TAG_DIRECTIVES:
            raise NotYamlError(f"it has more than {_MAX_TAG_DIRECTIVES} %TAG directives")
        events = _with_surrogates(text) if has_surrogates else yaml.parse(text, Loader=_Loader)
        return _DocumentBuilder(events, max_bytes - len(text)).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise NotYamlError(f"line {line}: {error.problem}{_likely_cause(text, line)}") from None
    except yaml.reader.ReaderError as error:
        fault = f"it is not UTF-8 text, or has a control character, at byte {error.position}"
        raise NotYamlError(fault) from None
    except UnicodeEncodeError as error:
        raise NotYamlError(f"it has half a surrogate pair, at character {error.start}") from None


def _with_surrogates(text: str | bytes) -> Iterator[_Event]:
    try:
        for count, event in enumerate(yaml.parse(text, Loader=yaml.SafeLoader)):
            if count > MAX_SLOW_VALUES:
                fault = f"it has more than {MAX_SLOW_VALUES:,} parts, and escapes such as \\ud83d"
                _refuse(event, f"{fault}: write those characters as they are")
            if isinstance(event, yaml.ScalarEvent):  # the two halves of a pair are one character
                units = event.value.encode("utf-16", "surrogatepass")
                event.value = units.decode("utf-16", "surrogatepass")
            yield event
    except NotYamlError:
        raise
    except (ValueError, OverflowError):
        raise NotYamlError("an escape or a directive has too large a number") from None


def _likely_cause(text: str | bytes, line: int) -> str:
    """A hint at a tab, a no-break space or a code fence that may have caused a syntax error.

    The line before is searched too, as the parser may notice the mistake one line late.
    """
    lines = (text if isinstance(text, str) else text.decode(errors="replace")).split("\n")
    if line <= len(lines) and lines[line - 1].startswith("```"):
        return f" ({IN_A_FENCE})"
    for number in range(min(line, len(lines)), max(line - 2, 0), -1):
        if lines[number - 1].lstrip(" ").startswith("\t"):
            return " (YAML is indented with spaces, never tabs)"
        if _NO_BREAK_SPACE.search(lines[number - 1]):
            return f" (line {number} has a no-break space where YAML needs a plain one)"
    return ""


class _DocumentBuilder:
    """Builds a document from the parser's events, and checks the limits as it goes."""

    def __init__(self, events: Iterator[_Event], bytes_left: int) -> None:
        self._events, self._bytes_left = events, bytes_left
        self._anchors: dict[str, _Anchored] = {}
        self._size = self._deepest = self._count = self._aliased = 0
        self._line = -1  # the line on which the last scalar ended

    def document(self) -> Json:
        value = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                another = self._value(event, 0)
                if value is None:
                    value = another
                elif another is not None:  # a `---` at the end begins an empty one
                    _refuse(event, "a second document begins")
        return value

    def _value(self, event: _Event, depth: int) -> Json:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if event.tag not in (None, "!") and event.tag not in _STANDARD_TAGS:
            advice = "Text that begins with ! needs quotes"
            _refuse(event, f"the tag {event.tag} is not supported. {advice}")
        size, deepest, self._deepest = self._size, self._deepest, depth
        count, self._count = self._count, self._count + 1
        if isinstance(event, yaml.ScalarEvent):
            self._count_scalar(event)
            value = _scalar(event)
        else:
            self._size += 2
            self._check_depth(event, depth + 1)
            is_list = isinstance(event, yaml.SequenceStartEvent)
            value = (self._list if is_list else self._map)(depth + 1)
        if event.anchor:
            measures = self._size - size, self._count - count, self._deepest - depth
            self._anchors[event.anchor] = _Anchored(value, *measures)
        self._deepest = max(deepest, self._deepest)
        return value

    def _count_scalar(self, scalar: _Event) -> None:
        """Count a scalar's size, and refuse one that begins with a pasted no-break space."""
        self._size += len(scalar.value) + 2
        # Pasted from a web page, an indent, a `- ` or a `key: ` would be read as text.
        if scalar.start_mark.line > self._line and not scalar.style and _PASTED.match(scalar.value):
            line = scalar.start_mark.line + 1
            raise NotYamlError(f"line {line} has a no-break space where YAML needs a plain one")
        self._line = scalar.end_mark.line - (scalar.end_mark.column == 0)

    def _list(self, depth: int) -> list[Json]:
        return [self._value(event, depth) for event in self._members()]

    def _map(self, depth: int) -> JsonObject:
        parents: list[JsonObject] = []
        own: JsonObject = {}
        for key in self._members():
            if not isinstance(key, yaml.ScalarEvent):
                _refuse(key, "a key is not text. A value that begins with { needs quotes")
            if key.value in own:
                _refuse(key, f"the key {key.value!r} is there twice")
            self._count_scalar(key)
            value = self._value(next(self._events), depth)
            if key.value != "<<" or key.style:
                own[key.value] = value
                continue
            for parent in value if isinstance(value, list) else [value]:
                if not isinstance(parent, dict):
                    _refuse(key, "<< merges maps, and nothing else")
                parents.append(parent)
        if not parents:
            return own
        return {name: each for map in (*reversed(parents), own) for name, each in map.items()}

    def _members(self) -> Iterator[_Event]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _alias(self, event: _Event, depth: int) -> Json:
        if not (anchored := self._anchors.get(event.anchor)):
            _refuse(event, f"*{event.anchor} names no anchor that is complete by then")
        self._size += anchored.size
        self._bytes_left -= anchored.size
        if self._bytes_left < 0:
            _refuse(event, "its aliases expand past the size limit")
        self._count += anchored.count
        self._aliased += anchored.count
        if self._aliased > MAX_ALIASED_VALUES:
            _refuse(event, f"its aliases expand to more than {MAX_ALIASED_VALUES:,} values")
        self._check_depth(event, depth + anchored.height)
        return anchored.value

    def _check_depth(self, event: _Event, depth: int) -> None:
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            _refuse(event, f"it nests more than {MAX_DEPTH} levels deep")


def _scalar(event: _Event) -> Json:
    text, tag = event.value, event.tag
    if (tag or "").endswith((":str", "!")) or (event.style and not tag):
        return text
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) and math.isfinite(float(text)) else text


def _refuse(event: _Event, fault: str) -> NoReturn:
    raise NotYamlError(f"line {event.start_mark.line + 1}: {fault}")

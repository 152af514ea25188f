"""JSON values as FlowDrop means them: key order kept, `1` never equal to `true`, no NaN."""

import json
import math
from collections.abc import Callable, Hashable
from typing import Any, TypeAlias

Json: TypeAlias = Any
"""`None`, `bool`, `int`, `float`, `str`, or lists and string-keyed dicts of those."""

JsonObject: TypeAlias = dict[str, Json]
"""A JSON object from outside, whose members are not checked yet."""

JsonSchema: TypeAlias = dict[str, Json]
"""A JSON Schema in its object form."""

PortValues: TypeAlias = dict[str, Json]
"""A node's input or output values, by the name of the port."""

NodeConfig: TypeAlias = dict[str, Json]
"""What a workflow's author sets on a node, by the name of the setting."""

LaunchInputs: TypeAlias = dict[str, Json]
"""The values that a run is started with, by the name of the workflow's input."""

MAX_DEPTH = 63
"""How deeply a file, a request body or a value on a port may nest (STORE-1)."""

IN_A_FENCE = "it is inside a Markdown code fence: remove the lines with ```"

_ALWAYS_JSON = (str, int, type(None))
_TYPE_NAMES = {
    type(None): "null",
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


class NotJsonError(ValueError):
    """Says what keeps a text or a Python value from being JSON, and where."""


def loads(text: str | bytes, *, max_depth: int = MAX_DEPTH, unique_keys: bool = False) -> Json:
    """Parse JSON that came from outside."""
    try:
        value = json.loads(
            text, object_pairs_hook=_object_with_unique_keys if unique_keys else None
        )
    except RecursionError:
        raise NotJsonError(f"it nests more than {max_depth} levels deep") from None
    except json.JSONDecodeError as error:
        raise NotJsonError(f"{error}{_likely_cause(error)}") from None
    except UnicodeDecodeError as error:
        raise NotJsonError(f"it is not UTF-8 text, at byte {error.start}") from None
    except ValueError as error:
        raise NotJsonError(str(error)) from None
    check(value, max_depth=max_depth)
    return value


def _likely_cause(error: json.JSONDecodeError) -> str:
    """A hint at the common mistake behind the error. It quotes no text, which may be secret."""
    rest = error.doc[error.pos : error.pos + 3]
    if not error.doc.strip():
        cause = "it is empty"
    elif rest == "```":
        cause = IN_A_FENCE
    elif rest.startswith(("//", "/*", "#")):
        cause = "JSON has no comments"
    elif rest.startswith(("]", "}")) and error.doc[: error.pos].rstrip().endswith(","):
        cause = "JSON has no comma before a closing bracket"
    elif rest.startswith(("'", "\u201c", "\u201e")):
        cause = 'JSON has no quotes but "'
    elif rest.startswith("\xa0"):
        cause = "that is a no-break space, where JSON needs a plain one"
    elif error.msg == "Extra data" and rest.startswith(("{", "[")):
        cause = "a second value begins, as in JSON Lines"
    else:
        return ""
    return f" ({cause})"


def _object_with_unique_keys(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    members: dict[str, Json] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"the key {key!r} is there twice in one object")
        members[key] = value
    return members


def _encoder(fields: Callable[[Any], Json]) -> json.JSONEncoder:
    return json.JSONEncoder(
        ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=fields
    )


_PLAIN_ENCODER = _encoder(vars)


def dumps(value: Json, *, fields: Callable[[Any], Json] = vars) -> bytes:
    """Compact UTF-8 JSON, of a value or of dataclasses that hold values."""
    text = (_PLAIN_ENCODER if fields is vars else _encoder(fields)).encode(value)
    # Half a surrogate pair is legal in JSON but not in UTF-8. This writes it as a JSON escape.
    return text.encode(errors="backslashreplace")


def check(value: object, *, max_depth: int = MAX_DEPTH) -> None:
    """Raise `NotJsonError`, naming the dotted path, unless `value` is JSON all the way down."""

    _visit(value, (), max_depth)


def _visit(item: object, path: tuple[object, ...], max_depth: int) -> None:
    if isinstance(item, (list, dict)):
        if len(path) >= max_depth:
            raise NotJsonError(f"it nests more than {max_depth} levels deep")
        has_keys = isinstance(item, dict)
        for key, member in item.items() if isinstance(item, dict) else enumerate(item):
            if has_keys and not isinstance(key, str):
                _refuse(path, f"has the key {key!r}, which is not a string")
            if not isinstance(member, _ALWAYS_JSON):
                _visit(member, (*path, key), max_depth)
    elif isinstance(item, float):
        if not math.isfinite(item):
            _refuse(path, f"is {item}, which JSON has no number for")
    elif not isinstance(item, _ALWAYS_JSON):
        _refuse(path, f"is of type {type(item).__name__}, which has no JSON form")


def _refuse(path: tuple[object, ...], fault: str) -> None:
    raise NotJsonError(f"{'.'.join(map(str, path)) or 'the value'} {fault}")


def type_name(value: Json) -> str:
    """The JSON name of a value's type, for messages."""
    return _TYPE_NAMES.get(type(value), type(value).__name__)


def equal(left: Json, right: Json) -> bool:
    """The specification's equality (OPEN-29): same JSON type, numbers by value."""
    if type_name(left) != type_name(right):
        return False
    if isinstance(left, list):
        return len(left) == len(right) and all(map(equal, left, right))
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(equal(left[key], right[key]) for key in left)
    return bool(left == right)


def identity(value: Json) -> Hashable:
    """A key that two values share exactly if they are equal (OPEN-29)."""
    if isinstance(value, dict):
        return "object", frozenset((key, identity(member)) for key, member in value.items())
    if isinstance(value, list):
        return "array", tuple(map(identity, value))
    if type_name(value) == "number" and abs(value) >= 2**53:
        return "number", hex(int(value))  # large numbers can be picked to share one hash
    return type_name(value), value

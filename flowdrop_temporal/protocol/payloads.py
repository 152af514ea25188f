"""Our messages as Temporal payloads, under the rules of `core.stored`.

We write the JSON ourselves and pass it as a raw payload. So the team's codec still applies, but
their converter cannot sort keys or drop a signal. A message with an `ADDED` field is wrapped as
`["flowdrop/2", message]`.
"""

import dataclasses
import json
import re
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, reduce
from operator import getitem
from typing import Any, NamedTuple, TypeVar

from pydantic import TypeAdapter, ValidationError
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from flowdrop_temporal.core.per_object import per_object
from flowdrop_temporal.core.stored import (
    ADDED,
    FORMAT_VERSION,
    NewerReleaseError,
    ReadByOlderClients,
    set_fields,
)
from flowdrop_temporal.core.values import Json, dumps
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.jobs.shared_lists import Path

T = TypeVar("T")

PLANS_KEPT, LARGEST_KEPT_PLAN = 32, 200_000
"""How many parsed plans a process keeps between runs, and the most bytes of JSON in each."""

_WRAPPER = re.compile(rb'\["flowdrop/(\d{1,9})",')
_PLAN_KEY = b'"plan":'

_known_plans: deque[tuple[bytes, Plan]] = deque(maxlen=PLANS_KEPT)  # each after its JSON


def pack(message: object, *, complete: bool = False) -> RawValue:
    """Write a message without its defaults. `complete` keeps them, for readers outside FlowDrop."""
    data, has_additions = (dumps(message), False) if complete else _written(message)
    if has_additions and not isinstance(message, ReadByOlderClients):
        data = b'["flowdrop/%d",%s]' % (FORMAT_VERSION, data)
    return RawValue(Payload(metadata={"encoding": b"json/plain"}, data=data))


def _written(message: object) -> tuple[bytes, bool]:
    """The message's JSON without its defaults, and whether that has an `ADDED` field."""
    has_additions = False

    def without_defaults(part: Any) -> dict[str, Json]:
        nonlocal has_additions
        added, stored_names = _fields(type(part))  # type: ignore[arg-type]
        members = set_fields(part)
        has_additions = has_additions or not added.isdisjoint(members)
        return {stored_names.get(k, k): v for k, v in members.items()} if stored_names else members

    if not isinstance(plan := getattr(message, "plan", None), Plan):
        return dumps(message, fields=without_defaults), has_additions
    # A plan is most of each launch and of each burst's request, so it is written only once.
    members, (text, is_newer) = without_defaults(message), _written_plan(plan)
    pairs, at = list(members.items()), list(members).index("plan")
    before, after = (dumps(dict(k), fields=without_defaults) for k in (pairs[:at], pairs[at + 1 :]))
    inner = b",".join(filter(None, (before[1:-1], _PLAN_KEY + text, after[1:-1])))
    return b"{%s}" % inner, has_additions or is_newer


_written_plan = per_object(_written)


def unpack(raw: RawValue, kind: type[T], lists: Iterable[tuple[Path, Json]] = ()) -> T:
    """Read a message strictly. Code that acts on a message must understand all of it.

    `lists` are those that were cut out of it, each with its place. Raises `NewerReleaseError` if a
    later release wrote the message, or `ValueError` if it is no `kind`.
    """
    if (version := format_of(raw)) > FORMAT_VERSION:
        raise NewerReleaseError(f"a message of format {version}")
    has_plan = "plan" in getattr(kind, "__dataclass_fields__", ())
    content = (_content_with_known_plan if has_plan else _content)(raw.payload.data, lists)
    try:
        message: T = _adapter(kind).validate_python(content, extra="forbid")  # type: ignore[arg-type]
    except ValidationError as error:
        faults = error.errors(include_input=False)
        if version > 1 or all(each["type"] == "unexpected_keyword_argument" for each in faults):
            place = ".".join(map(str, faults[0]["loc"]))
            raise NewerReleaseError(f"{place[:200]!a} in a {kind.__name__}") from None
        raise
    return message


def _content_with_known_plan(data: bytes, lists: Iterable[tuple[Path, Json]]) -> Json:
    """The content with the one object that all messages with its plan share, and all its caches.

    A plan that cannot be read stays as it is, so that the error names its place in the message.
    """
    lists, start = list(lists), data.find(_PLAN_KEY) + len(_PLAN_KEY)
    with suppress(ValueError, TypeError, KeyError):
        for text, plan in tuple(_known_plans):
            if data.startswith(text, start):  # so it need not even be parsed
                content = _content(data[:start] + b"0" + data[start + len(text) :], lists)
                if content["plan"] == 0:  # or else it was a user's value that we cut out
                    return content | {"plan": plan}
    content = _content(data, lists)
    with suppress(ValueError, TypeError, KeyError):
        if len(text := dumps(content["plan"])) <= LARGEST_KEPT_PLAN:
            content["plan"] = dict(tuple(_known_plans)).get(text) or _learn_plan(text)
    return content


def _learn_plan(text: bytes) -> Plan:
    plan: Plan = _adapter(Plan).validate_python(json.loads(text), extra="forbid")
    _known_plans.append((text, plan))
    return plan


def unpack_known(raw: RawValue, kind: type[T], lists: Iterable[tuple[Path, Json]] = ()) -> T:
    """Read only the fields that this release knows, which is enough to show a message."""
    content = _content(raw.payload.data, lists)
    message: T = _adapter(kind).validate_python(content)  # type: ignore[arg-type]
    return message


def format_of(raw: RawValue) -> int:
    wrapper = _WRAPPER.match(raw.payload.data)
    return int(wrapper[1]) if wrapper else 1


def size(raw: RawValue) -> int:
    return raw.payload.ByteSize()


def prepare(*kinds: Any) -> None:
    """Build the parsers of these messages ahead of time.

    Otherwise a new worker's first workflow tasks would all build them at once, and could time out.
    """
    for kind in kinds:
        _adapter(kind)


def _content(data: bytes, lists: Iterable[tuple[Path, Json]]) -> Json:
    content = json.loads(data)
    content = content[1] if _WRAPPER.match(data) else content
    for (*above, key), items in lists:
        reduce(getitem, above, content)[key] = items
    return content


@cache
def _adapter(kind: type[Any]) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


class _Fields(NamedTuple):
    """What `pack` needs to know of a message's class."""

    added: frozenset[str]
    stored_names: dict[str, str]


@cache
def _fields(kind: type[Any]) -> _Fields:
    fields = dataclasses.fields(kind)
    added = frozenset(each.name for each in fields if each.metadata == ADDED)
    renamed = {each.name: each.metadata["alias"] for each in fields if "alias" in each.metadata}
    return _Fields(added, renamed)

"""Our messages as Temporal payloads, under the rules of `core.stored`.

We write the JSON ourselves and pass it as a raw payload. So the team's codec still applies, but
their converter cannot sort keys or drop a signal. A message with an `ADDED` field is wrapped as
`["flowdrop/2", message]`.
"""

import dataclasses
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache, reduce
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
)
from flowdrop_temporal.core.values import Json, dumps
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.jobs.shared_lists import Path

T = TypeVar("T")

PLANS_KEPT, LARGEST_KEPT_PLAN = 32, 200_000
"""How many parsed plans a process keeps between runs, and the most bytes of JSON in each."""

_TAGS = ("kind", "type")
"""These fields say which class a message has, so they are written despite their defaults."""

_WRAPPER = re.compile(rb'\["flowdrop/(\d{1,9})",')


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
        if isinstance(part, Plan) and part is not message:
            members, is_newer = _plan_as_json(part)
            has_additions |= is_newer
            return members
        defaults, added, stored_names = _fields(type(part))  # type: ignore[arg-type]
        members = {k: v for k, v in vars(part).items() if k not in defaults or v != defaults[k]}
        has_additions = has_additions or not added.isdisjoint(members)
        return {stored_names.get(k, k): v for k, v in members.items()} if stored_names else members

    return dumps(message, fields=without_defaults), has_additions


@per_object
def _plan_as_json(plan: Plan) -> tuple[dict[str, Json], bool]:
    """A plan is most of each launch and of each burst's request, so it is converted only once."""
    data, has_additions = _written(plan)
    return json.loads(data), has_additions


def unpack(raw: RawValue, kind: type[T], lists: Iterable[tuple[Path, Json]] = ()) -> T:
    """Read a message strictly. Code that acts on a message must understand all of it.

    `lists` are those that were cut out of it, each with its place. Raises `NewerReleaseError` if a
    later release wrote the message, or `ValueError` if it is no `kind`.
    """
    if (version := format_of(raw)) > FORMAT_VERSION:
        raise NewerReleaseError(f"a message of format {version}")
    content = _content(raw, lists)
    if "plan" in getattr(kind, "__dataclass_fields__", ()):
        _use_a_known_plan(content)
    try:
        message: T = _adapter(kind).validate_python(content, extra="forbid")  # type: ignore[arg-type]
    except ValidationError as error:
        faults = error.errors(include_input=False)
        if version > 1 or all(each["type"] == "unexpected_keyword_argument" for each in faults):
            place = ".".join(map(str, faults[0]["loc"]))
            raise NewerReleaseError(f"{place[:200]!a} in a {kind.__name__}") from None
        raise
    return message


def _use_a_known_plan(content: Json) -> None:
    """Put in the one object that all messages with this plan share, with all that is cached on it.

    A plan that cannot be read stays as it is, so that the error names its place in the message.
    """
    with suppress(ValueError, TypeError, KeyError):
        if len(text := dumps(content["plan"])) <= LARGEST_KEPT_PLAN:
            content["plan"] = _plan_of(text)


@lru_cache(maxsize=PLANS_KEPT)
def _plan_of(text: bytes) -> Plan:
    plan: Plan = _adapter(Plan).validate_python(json.loads(text), extra="forbid")
    return plan


def unpack_known(raw: RawValue, kind: type[T], lists: Iterable[tuple[Path, Json]] = ()) -> T:
    """Read only the fields that this release knows, which is enough to show a message."""
    message: T = _adapter(kind).validate_python(_content(raw, lists))  # type: ignore[arg-type]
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


def _content(raw: RawValue, lists: Iterable[tuple[Path, Json]]) -> Json:
    content = json.loads(data := raw.payload.data)
    content = content[1] if _WRAPPER.match(data) else content
    for (*above, key), items in lists:
        reduce(getitem, above, content)[key] = items
    return content


@cache
def _adapter(kind: type[Any]) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


class _Fields(NamedTuple):
    """What `pack` needs to know of a message's class."""

    defaults: dict[str, Any]
    added: frozenset[str]
    stored_names: dict[str, str]


@cache
def _fields(kind: type[Any]) -> _Fields:
    fields, defaults = dataclasses.fields(kind), {}
    for field in fields:
        if field.default_factory is not dataclasses.MISSING:
            defaults[field.name] = field.default_factory()
        elif field.default is not dataclasses.MISSING and field.name not in _TAGS:
            defaults[field.name] = field.default
    added = frozenset(each.name for each in fields if each.metadata == ADDED)
    renamed = {each.name: each.metadata["alias"] for each in fields if "alias" in each.metadata}
    return _Fields(defaults, added, renamed)

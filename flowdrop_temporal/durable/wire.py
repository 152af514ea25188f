"""Our messages as Temporal payloads.

We write the JSON ourselves and pass it as a raw payload. So the team's codec still applies, but
their converter cannot sort keys or drop a signal. Fields that hold their default are left out.
"""

import dataclasses
import json
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from flowdrop_temporal.values import dumps

T = TypeVar("T")


def pack(message: object, *, complete: bool = False) -> RawValue:
    """`complete` keeps every field, for a message that others read."""
    data = dumps(message, fields=vars if complete else _without_defaults)
    return RawValue(Payload(metadata={"encoding": b"json/plain"}, data=data))


def unpack(raw: RawValue, kind: type[T]) -> T:
    """Raises `ValueError` if the payload is no such message."""
    message: T = _adapter(kind).validate_python(json.loads(raw.payload.data))  # type: ignore[arg-type]
    return message


def size(raw: RawValue) -> int:
    return raw.payload.ByteSize()


def prepare(*kinds: Any) -> None:
    """Or a new worker's first workflow tasks would all do this at once, against the clock."""
    for kind in kinds:
        _adapter(kind)


@cache
def _adapter(kind: type[Any]) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _without_defaults(message: Any) -> dict[str, Any]:
    defaults = _defaults(type(message))  # type: ignore[arg-type]
    return {
        name: value
        for name, value in vars(message).items()
        if name not in defaults or value != defaults[name]
    }


@cache
def _defaults(kind: type[Any]) -> dict[str, Any]:
    defaults = {}
    for field in dataclasses.fields(kind):
        if field.default_factory is not dataclasses.MISSING:
            defaults[field.name] = field.default_factory()
        elif field.default is not dataclasses.MISSING and field.name != "kind":
            defaults[field.name] = field.default
    return defaults

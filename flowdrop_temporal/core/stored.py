"""The rules for everything that is stored in a Temporal history.

A message is stored without the fields that hold their default. So no default and no stored name
changes, and a new field has a default that keeps the earlier behaviour.

The size of a message decides when a workflow task is full, so a replay must build each message at
the size that it had. A workflow therefore fills a new field only behind a `Change`.
"""

import dataclasses
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

FORMAT_VERSION = 2
"""The format of the messages that this release writes. It reads all earlier formats too."""

ADDED = {"added": True}
"""The `metadata` of a field that format 1 lacks.

A worker of that release drops the fields that it does not know. So a message in which such a field
is set is written in a form that it cannot parse, and it leaves that message to a newer worker.
"""

_TAGS = ("kind", "type")
"""These fields say which class a message has, so they are written despite their defaults."""


def stored_as(name: str) -> dict[str, str]:
    """The `metadata` of a field that has another name in histories than in the code."""
    return {"alias": name}  # which pydantic reads too


class ReadByOlderClients:
    """Marks a message that keeps the plain form whatever it holds, so older clients can show it."""


class NewerReleaseError(Exception):
    """A message is in a newer format than this worker reads.

    Only the workflow task or the attempt fails, and an upgraded worker then takes it over.
    """

    def __init__(self, what: str) -> None:
        super().__init__(f"a newer flowdrop-temporal wrote {what}: upgrade this worker")


def set_fields(message: Any) -> dict[str, Any]:
    """The fields of a message that are stored, by their names in the code."""
    defaults = _defaults(type(message))  # type: ignore[arg-type]
    return {k: v for k, v in vars(message).items() if k not in defaults or v != defaults[k]}


@cache
def _defaults(kind: type[Any]) -> dict[str, Any]:
    fields = [each for each in dataclasses.fields(kind) if each.name not in _TAGS]
    made = {k.name: k.default_factory() for k in fields if callable(k.default_factory)}
    return {k.name: k.default for k in fields if k.default is not dataclasses.MISSING} | made


def without_additions(message: T) -> T:
    """The message without its `ADDED` fields, so that a worker of any release can read it."""
    old: Any = message
    kept = (each.name for each in dataclasses.fields(old) if each.metadata != ADDED)
    return type(message)(**{name: getattr(old, name) for name in kept})

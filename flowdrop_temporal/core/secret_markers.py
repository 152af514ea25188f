"""What a run stores in place of a secret, and what people see in place of that.

A marker is `<secret:KEY:BODY>`. The body tells a worker how to fill the secret in again, and only
a job reads it. `KEY` comes from the run's `mask_key`, which is made after the launch, so
no launch input holds it. All later text from outside passes through a job's outcome, where
anything that opens like a marker is escaped. So even someone who has read a marker cannot forge it.

A run that began on the first release has no key, and stores `MASK` itself.
"""

import dataclasses
import pickle
from collections.abc import Callable
from typing import Any, TypeVar

from flowdrop_temporal.core.values import dumps

T = TypeVar("T")

MASK = "<secret>"

ESCAPE = "="
"""The body of a marker that stands for ordinary text which looks like a marker's opening."""

NUMBER = "#"
"""The body of the marker that begins a masked number, so that it is restored as a number."""


def opening(key: str) -> str:
    return f"<secret:{key[-16:]}:"


def marker(key: str, body: str) -> str:
    return f"{opening(key)}{body}>"


def are_in(value: object, key: str) -> bool:
    """Whether the value holds a marker. Every job asks this, so it searches a pickle, which holds
    each text whole and is quicker to write than JSON.
    """
    return opening(key).encode() in pickle.dumps(value)


def replaced(text: str, key: str, meaning: Callable[[str], str]) -> str:
    """The text with each marker replaced by the `meaning` of its body."""
    before, *parts = text.split(opening(key))
    pieces = [before]
    for part in parts:
        body, is_whole, after = part.partition(">")
        if not is_whole:  # a long message was cut off here
            pieces.append(MASK)
        else:
            pieces += (opening(key) if body == ESCAPE else meaning(body), after)
    return "".join(pieces)


def shown(value: T, key: str | None) -> T:
    """The value with `MASK` for each marker, as everyone but the next node sees it.

    `value` is JSON, or dataclasses that hold JSON.
    """
    if not (key and are_in(value, key)):
        return value

    def show(text: str) -> str:
        return MASK if text.startswith(marker(key, NUMBER)) else replaced(text, key, lambda _: MASK)

    return with_texts(value, show)


def escaped(value: T, key: str | None) -> T:
    """Escape what looks like a marker, so that outside text reaches the next node unchanged."""
    # Not `are_in`, as a node may return a value that cannot be pickled.
    if not (key and opening(key).encode() in dumps(value)):
        return value
    return with_texts(value, lambda text: text.replace(opening(key), marker(key, ESCAPE)))


def with_texts(value: T, change: Callable[[str], Any]) -> T:
    """A copy in which each text, be it a key or a value, is changed."""

    def visit(part: Any) -> Any:
        if isinstance(part, str):
            return change(part)
        if isinstance(part, list | tuple):
            return type(part)(map(visit, part))
        if isinstance(part, dict):
            return {change(key): visit(member) for key, member in part.items()}
        if dataclasses.is_dataclass(part) and not isinstance(part, type):
            return dataclasses.replace(part, **{k: visit(v) for k, v in vars(part).items()})
        return part

    copy: T = visit(value)
    return copy

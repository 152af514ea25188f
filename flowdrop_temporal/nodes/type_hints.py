"""Reads type hints for `@node`, including those that pydantic refuses on Python 3.11."""

import sys
import types
import typing
from typing import Annotated, Any, Literal, NotRequired, Required, get_args, get_origin

import typing_extensions
from pydantic import TypeAdapter


def adapter_of(hint: Any) -> TypeAdapter[Any]:
    return TypeAdapter(hint if sys.version_info >= (3, 12) else _portable(hint))


def field_hints(kind: type) -> dict[str, Any]:
    """The hints of a dataclass's or a `TypedDict`'s fields, without `Required` or `NotRequired`."""
    return {
        name: get_args(hint)[0] if get_origin(hint) in (Required, NotRequired) else hint
        for name, hint in typing.get_type_hints(kind, include_extras=True).items()
        if get_origin(hint) is not typing.ClassVar
    }


def _portable(hint: Any) -> Any:
    """The same hint, with the backport's `TypedDict` wherever it has that of `typing`."""
    if typing.is_typeddict(hint):
        return _backported(hint)
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return Annotated[(_portable(arguments[0]), *arguments[1:])]
    if origin is Literal or (changed := tuple(map(_portable, arguments))) == arguments:
        return hint
    if origin in (Required, NotRequired):
        return origin[changed[0]]
    return (typing.Union if origin is types.UnionType else origin)[changed]


_copies: dict[type, Any] = {}


def _backported(original: Any) -> Any:
    if original not in _copies:
        # Cache the copy before its fields are filled in, as one of them may refer to it.
        make: Any = typing_extensions.TypedDict
        copy = _copies[original] = make(original.__name__, {})
        copy.__required_keys__ = original.__required_keys__
        hints = typing.get_type_hints(original, include_extras=True)
        copy.__annotations__ = {name: _portable(hint) for name, hint in hints.items()}
    return _copies[original]

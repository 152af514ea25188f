"""Authors' regular expressions, which release the GIL and stop when the budget is spent."""

from collections.abc import Iterator
from functools import lru_cache, partial
from importlib import import_module
from typing import Any

import regex

from flowdrop_temporal.expressions.budget import MAX_ITEMS, check_items, seconds_left
from flowdrop_temporal.expressions.errors import Fault, quote

MAX_PATTERN_CHARS = 20_000

MAX_PATTERN_PARTS = 50_000
"""With repeats written out, as the compiler does: `(a{1000}){1000}` has a million parts."""

_regex_core = import_module("regex._regex_core")  # the parser, which has no type stubs

# Brackets are delimiters in PHP too, but `(a)` and `[a]` are far likelier to be bare patterns.
_DELIMITED = regex.compile(r"(?s)([/#~%@!])((?:\\.|(?!\1)[^\\])*+)\1([imsxuADS]*)")
_FLAGS = {"i": regex.IGNORECASE, "m": regex.MULTILINE, "s": regex.DOTALL, "x": regex.VERBOSE}


def search(pattern: str, text: str, *, ignore_case: bool = False) -> bool:
    """Whether a pattern, bare or as PHP writes it (`/^a/i`), occurs in the text."""
    body, letters = pattern, ""
    if len(pattern) <= MAX_PATTERN_CHARS and (delimited := _DELIMITED.fullmatch(pattern)):
        body, letters = delimited[2], delimited[3]
    compiled = compile_pattern(body, letters + "i" * ignore_case)
    return found(compiled.match if "A" in letters else compiled.search, text)


def found(method: Any, text: str) -> bool:
    """Whether a pattern's `search`, `match` or `fullmatch` succeeds."""
    return _bounded(method, text) is not None


def split_on(literals: list[str], text: str) -> list[str]:
    """The text between the literals, at even places, and the literals found, at odd ones."""
    pattern = compile_pattern(f"({'|'.join(map(regex.escape, literals))})")
    pieces: list[str] = _bounded(partial(pattern.split, maxsplit=MAX_ITEMS // 2), text)
    check_items(len(pieces))
    return pieces


def _bounded(method: Any, text: str) -> Any:
    timeout = left = seconds_left()
    while True:
        try:
            return method(text, timeout=timeout, concurrent=True)
        except MemoryError:
            raise Fault("a regular expression needs too much memory") from None
        except TimeoutError:
            # The timeout counts the CPU time of every thread. Allow for the others' share.
            before, left = left, seconds_left()
            timeout *= left / max(before - left, left / 100)


@lru_cache(maxsize=64)
def compile_pattern(pattern: str, letters: str = "") -> regex.Pattern[str]:
    if len(pattern) > MAX_PATTERN_CHARS:
        raise Fault(f"a regular expression may have at most {MAX_PATTERN_CHARS:,} characters")
    flags = sum(flag for letter, flag in _FLAGS.items() if letter in letters)
    try:
        if _parts(_parse(pattern, flags)) > MAX_PATTERN_PARTS:
            raise Fault(f"{quote(pattern)} repeats to more than {MAX_PATTERN_PARTS:,} parts")
        return regex.compile(pattern, flags, cache_pattern=False)
    except (regex.error, ValueError, KeyError, OverflowError) as error:
        raise Fault(f"{quote(pattern)} is not a regular expression: {error}") from None


def _parse(pattern: str, flags: int) -> Any:
    """The library's own syntax tree. Compiling has no timeout, so the size is judged from this."""
    while True:
        source = _regex_core.Source(pattern)
        info = _regex_core.Info(flags, source.char_type, {})
        info.guess_encoding = regex.UNICODE
        source.ignore_space = bool(info.flags & regex.VERBOSE)
        try:
            return _regex_core._parse_pattern(source, info)
        except _regex_core._UnscopedFlagSet:
            flags = info.global_flags


def _parts(node: Any) -> int:
    if isinstance(node, _regex_core.CallGroup):
        raise Fault("a regular expression may not call itself or its groups")
    copies: int = getattr(node, "min_count", 0) + 1
    return copies * max(1, sum(map(_parts, _children(node))))


def _children(node: Any) -> Iterator[Any]:
    for member in vars(node).values():
        for child in member if isinstance(member, list | tuple) else [member]:
            if isinstance(child, _regex_core.RegexBase):
                yield child

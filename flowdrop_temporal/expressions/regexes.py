"""Regular expressions in an expression: as PHP writes them, and on the expression's budget."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import regex

from flowdrop_temporal.core.bounded_regex import (
    MAX_LITERAL_CHARS,
    MAX_PATTERN_CHARS,
    Pattern,
    PatternError,
    compile_pattern,
)
from flowdrop_temporal.expressions.budget import MAX_ITEMS, check_items, out_of_time, seconds_left
from flowdrop_temporal.expressions.errors import Fault, quote

# Brackets are delimiters in PHP too, but `(a)` and `[a]` are far likelier to be bare patterns.
_DELIMITED = regex.compile(
    r"(?s)([/#~%@!])((?:\\.|(?!\1)[^\\])*+)\1([imsxuADS]*|[imsxuADSgnJUX]{,3})"
)
_FLAGS = {"i": regex.IGNORECASE, "m": regex.MULTILINE, "s": regex.DOTALL, "x": regex.VERBOSE}


def search(pattern: str, text: str, *, ignore_case: bool = False) -> bool:
    """Whether a pattern, bare or as PHP writes it (`/^a/i`), occurs in the text."""
    body, letters = pattern, ""
    if len(pattern) <= MAX_PATTERN_CHARS and (delimited := _DELIMITED.fullmatch(pattern)):
        body, letters = delimited[2], delimited[3]
    if unknown := sorted(set(letters) & set("gnJUX")):
        advice = "remove it or, if this is no flag, put a backslash first"
        raise Fault(f"the flag {unknown[0]} of {quote(pattern)} is not supported: {advice}")
    compiled = compile_with_flags(body, letters + "i" * ignore_case)
    return is_found(compiled, text, "match" if "A" in letters else "search")


def compile_with_flags(source: str, letters: str = "") -> Pattern:
    with _as_fault(source):
        return compile_pattern(source, sum(_FLAGS.get(letter, 0) for letter in set(letters)))


def is_found(pattern: Pattern, text: str, how: Literal["search", "match", "fullmatch"]) -> bool:
    with _as_fault(pattern.source):
        return pattern.is_found(text, seconds_left(), how)


def split_on(literals: list[str], text: str) -> list[str]:
    """Split text on the literals. The result alternates between text and the literal found."""
    pattern = compile_with_flags(f"({'|'.join(map(_exactly, literals))})")
    with _as_fault(pattern.source):
        pieces = pattern.split(text, seconds_left(), MAX_ITEMS // 2)
    check_items(len(pieces))
    return pieces


def _exactly(literal: str) -> str:
    """A pattern that matches the literal. A long one is cut up, to keep to `MAX_LITERAL_CHARS`."""
    if len(literal) <= MAX_LITERAL_CHARS:
        return regex.escape(literal)
    starts = range(0, len(literal), MAX_LITERAL_CHARS)
    return "".join(f"(?>{regex.escape(literal[at : at + MAX_LITERAL_CHARS])})" for at in starts)


@contextmanager
def _as_fault(source: str) -> Iterator[None]:
    try:
        yield
    except PatternError as error:
        raise Fault(f"{quote(source)} {error}") from None
    except TimeoutError:
        raise out_of_time() from None

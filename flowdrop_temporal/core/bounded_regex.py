"""Authors' regular expressions, kept within limits of size, memory and time.

The `regex` library can stop a search after a time. It cannot stop while it compiles or while it
prepares to look for a long literal, and it lets a search take a gigabyte. So a pattern is measured
first, on the library's own syntax tree.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib import import_module
from time import thread_time
from typing import Any, Literal, TypeVar

import regex

MAX_PATTERN_CHARS = 20_000

MAX_PATTERN_PARTS = 50_000
"""Parts are counted with repeats written out, as in compiling: `(a{1000}){1000}` has a million."""

MAX_LITERAL_CHARS = 1_000
"""The most plain characters in a row. The time to prepare them can grow with their number cubed."""

MAX_SAVED_STEPS = 4_000_000
"""A search saves about 40 bytes for each step that it may have to take back."""

SECONDS_IF_MEMORY_MAY_GROW = 0.25
"""The time limit of a search that could pass `MAX_SAVED_STEPS`, and so fill 500 MB a second."""

_SMALL_PATTERN_PARTS = 1_000
_FOLDED_SET_PARTS = 250  # Under `(?fi)`, a set gets a branch for each letter that folds to several.

_core = import_module("regex._regex_core")  # the parser, which has no type stubs

T = TypeVar("T")


class PatternError(ValueError):
    """Says why a pattern is refused, in words that follow its name: "repeats to more than ..."."""


@dataclass(frozen=True)
class Pattern:
    """A pattern within the limits. Its compiled form can be large, so only a cache holds that."""

    source: str
    flags: int
    parts: int
    repeat_depth: int

    def is_found(
        self, text: str, seconds: float, how: Literal["search", "match", "fullmatch"] = "search"
    ) -> bool:
        """Raises `TimeoutError` after `seconds` of CPU time, and `PatternError` for memory."""
        return self._run(getattr(self._compiled(), how), text, seconds) is not None

    def split(self, text: str, seconds: float, most: int) -> list[str]:
        return self._run(partial(self._compiled().split, maxsplit=most), text, seconds)

    def _compiled(self) -> regex.Pattern[str]:
        cache = _compile_small if self.parts <= _SMALL_PATTERN_PARTS else _compile_large
        return cache(self.source, self.flags)

    def _run(self, method: Callable[..., T], text: str, seconds: float) -> T:
        steps = self.parts * (self._compiled().groups + 1) * (len(text) + 1) ** self.repeat_depth
        may_grow = steps > MAX_SAVED_STEPS and seconds > SECONDS_IF_MEMORY_MAY_GROW
        try:
            return _search_within(SECONDS_IF_MEMORY_MAY_GROW if may_grow else seconds, method, text)
        except MemoryError:
            pass
        except TimeoutError:
            if not may_grow:
                raise
        raise PatternError(f"needs too much memory or time for a text of {len(text):,} characters")


@lru_cache(maxsize=256)
def compile_pattern(source: str, flags: int = 0) -> Pattern:
    """Raises `PatternError` for a pattern that is malformed or past a limit."""
    if len(source) > MAX_PATTERN_CHARS:
        raise PatternError(f"is too long: it may have at most {MAX_PATTERN_CHARS:,} characters")
    try:
        tree, info = _parse(source, flags)
        pattern = Pattern(source, flags, _count_parts(tree), _repeat_depth(tree))
        if pattern.parts > MAX_PATTERN_PARTS:
            raise PatternError(f"repeats to more than {MAX_PATTERN_PARTS:,} parts")
        if len(source) > MAX_LITERAL_CHARS:
            tree.fix_groups(source, False, False)
            packed = tree.optimise(info, False).pack_characters(info)
            if _longest_literal(packed) > MAX_LITERAL_CHARS:
                raise PatternError(f"has more than {MAX_LITERAL_CHARS:,} plain characters in a row")
        pattern._compiled()
    except PatternError:
        raise
    except RecursionError:
        raise PatternError("nests too deeply") from None
    except (regex.error, ValueError, KeyError, OverflowError) as error:
        raise PatternError(f"is not a regular expression: {error}") from None
    return pattern


def _compile(source: str, flags: int) -> regex.Pattern[str]:
    return regex.compile(source, flags, cache_pattern=False)


_compile_small = lru_cache(maxsize=256)(_compile)
_compile_large = lru_cache(maxsize=4)(_compile)


def _search_within(seconds: float, method: Callable[..., T], text: str) -> T:
    """Run a search, without the GIL, for at most this much of the calling thread's CPU time."""
    deadline = thread_time() + seconds
    timeout = left = seconds
    while True:
        try:
            return method(text, timeout=timeout, concurrent=True)
        except TimeoutError:
            before, left = left, deadline - thread_time()
            if left <= 0:
                raise
            # The library counts the CPU time of every thread, so allow for the others' share.
            timeout *= left / max(before - left, left / 100)


def _parse(source: str, flags: int) -> tuple[Any, Any]:
    while True:
        reader = _core.Source(source)
        info = _core.Info(flags, reader.char_type, {})
        info.guess_encoding = regex.UNICODE
        reader.ignore_space = bool(info.flags & regex.VERBOSE)
        try:
            return _core._parse_pattern(reader, info), info
        except _core._UnscopedFlagSet:
            flags = info.global_flags


def _count_parts(node: Any) -> int:
    if isinstance(node, _core.CallGroup):
        raise PatternError("may not call itself or its groups")
    if isinstance(node, _core.SetBase | _core.Range) and node.case_flags == _core.FULLIGNORECASE:
        return _FOLDED_SET_PARTS + sum(map(_count_parts, _children(node)))
    copies: int = getattr(node, "min_count", 0) + 1
    return copies * max(1, sum(map(_count_parts, _children(node))))


def _repeat_depth(node: Any) -> int:
    """How deeply repeated groups nest. A repeat of one character saves a single step."""
    single = _core.Any | _core.Character | _core.Property | _core.Range | _core.SetBase
    repeats = getattr(node, "max_count", 1) != 1 and not isinstance(node.subpattern, single)
    return repeats + max(map(_repeat_depth, _children(node)), default=0)


def _longest_literal(node: Any) -> int:
    return max([len(getattr(node, "characters", ())), *map(_longest_literal, _children(node))])


def _children(node: Any) -> Iterator[Any]:
    for member in vars(node).values():
        for child in member if isinstance(member, list | tuple) else [member]:
            if isinstance(child, _core.RegexBase):
                yield child

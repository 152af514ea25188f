"""Suggests what a mistyped name may have meant."""

import heapq
from collections.abc import Iterable
from difflib import get_close_matches

_LONGEST = 100


def did_you_mean(written: str, known: Iterable[str]) -> str:
    """A sentence to add to a message, or nothing."""
    if len(written) > _LONGEST:
        return ""
    # difflib is slow, so it sees only the names that have much the same letters.
    letters, short = set(written), (name for name in known if len(name) <= _LONGEST)
    near = heapq.nsmallest(10, short, key=lambda name: len(letters.symmetric_difference(name)))
    return "".join(f". Did you mean {each}?" for each in get_close_matches(written, near, n=1))

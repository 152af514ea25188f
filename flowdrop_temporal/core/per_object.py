"""A cache for functions of large frozen objects, which would take too long to hash or compare."""

import weakref
from collections.abc import Callable
from functools import wraps
from typing import TypeVar

A = TypeVar("A")
R = TypeVar("R")


def per_object(function: Callable[[A], R]) -> Callable[[A], R]:
    """Keep each result for as long as its argument lives. A result must not refer to it."""
    results: dict[int, R] = {}

    @wraps(function)
    def cached(argument: A) -> R:
        if (key := id(argument)) not in results:
            results[key] = function(argument)
            weakref.finalize(argument, results.pop, key, None)
        return results[key]

    return cached

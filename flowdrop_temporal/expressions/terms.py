"""The parts of a compiled expression. Each is a closure from the variables to a JSON value.

Members are looked up in lists and maps only, never as Python attributes, and the only functions
are those in the engines' tables. That is the whole sandbox.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.expressions import php
from flowdrop_temporal.expressions.budget import check_items, hold
from flowdrop_temporal.expressions.errors import ExpressionError, Fault, quote

Scope: TypeAlias = dict[str, Json]
Evaluator: TypeAlias = Callable[[Scope], Json]

MISSING = object()


@dataclass(frozen=True)
class Term:
    """A compiled piece of an expression. `run` gives its value."""

    run: Evaluator
    probe: Evaluator | None = None
    """Like `run`, but gives `MISSING` if absent. Variables, members and literals have it."""
    shown: Evaluator | None = None
    """Like `run`, but gives `Markup` where Twig prints the value without escaping it."""
    name: str | None = None


def constant(value: Json) -> Term:
    markup = php.Markup(php.to_text(value))
    return Term(lambda scope: value, lambda scope: value, shown=lambda scope: markup)


def variable(name: str) -> Term:
    return Term(lambda scope: scope.get(name), lambda scope: scope.get(name, MISSING), name=name)


def call(function: Callable[..., Json], operands: Sequence[Term], offset: int) -> Term:
    runs = [operand.run for operand in operands]

    def run(scope: Scope) -> Json:
        arguments = []
        for operand in runs:  # A comprehension would halve how long a chain of operators can be.
            arguments.append(operand(scope))
        try:
            return hold(function(*arguments))
        except Fault as fault:
            fault.locate(offset)
            raise
        except ZeroDivisionError:
            raise Fault("division by zero", offset) from None
        except OverflowError:
            raise Fault("a number is too large", offset) from None
        except (ExpressionError, ValueError) as error:
            raise Fault(str(error)[:200], offset) from None

    return Term(run)


def lookup(owner: Json, key: Json) -> Json:
    if isinstance(owner, dict):
        return owner.get(key if isinstance(key, str) else php.key(key), MISSING)
    if isinstance(owner, list):
        at = key if type(key) is int else php.index(php.key(key))
        if isinstance(at, int) and 0 <= at < len(owner):
            return owner[at]
    return MISSING


def member(owner: Term, key: Term, offset: int, *, strict: bool) -> Term:
    """A member that is not there is null. When `strict`, a member of a scalar is a fault."""
    get_owner, probe_owner, get_key = owner.run, owner.probe or owner.run, key.run

    def run(scope: Scope) -> Json:
        value, name = get_owner(scope), get_key(scope)
        if strict and not isinstance(value, list | dict):
            cause = f"cannot read {quote(php.text(name))} of a value of type {php.kind(value)}"
            raise Fault(cause, offset)
        if isinstance(value, php.Date):
            raise Fault("a date has no members: use a format, such as |date('U')", offset)
        found = lookup(value, name)
        return None if found is MISSING else found

    return Term(run, lambda scope: lookup(probe_owner(scope), get_key(scope)))


def choice(condition: Term, then: Term, otherwise: Term) -> Term:
    """The term for `condition ? then : otherwise`."""

    def pick(first: Evaluator, second: Evaluator) -> Evaluator:
        return lambda scope: first(scope) if php.truthy(condition.run(scope)) else second(scope)

    shown = pick(then.shown or then.run, otherwise.shown or otherwise.run)
    return Term(pick(then.run, otherwise.run), shown=shown)


def fallback(first: Term, second: Term, keeps: Callable[[Json], bool]) -> Term:
    """The term for `??` and `?:`: `first` if `keeps` accepts its value, or else `second`."""
    probe = first.probe or first.run

    def pick(other: Evaluator) -> Evaluator:
        def run(scope: Scope) -> Json:
            value = probe(scope)
            return value if value is not MISSING and keeps(value) else other(scope)

        return run

    def shown(scope: Scope) -> Json:
        value = (first.shown or probe)(scope)
        kept = value is not MISSING and keeps(probe(scope) if first.shown else value)
        return value if kept else (second.shown or second.run)(scope)

    return Term(pick(second.run), shown=shown)


def logical(left: Term, right: Term, *, settled_by: bool) -> Term:
    """The term for `or` (`settled_by` true) or `and` (false). `right` runs only if it is needed."""
    first, second = left.run, right.run
    return Term(
        lambda scope: (
            settled_by if php.truthy(first(scope)) == settled_by else php.truthy(second(scope))
        )
    )


def sequence(entries: Sequence[tuple[bool, Term]]) -> Term:
    """A list, from entries that say whether they are spread."""

    def run(scope: Scope) -> Json:
        items = []
        for spread, entry in entries:
            value = entry.run(scope)
            items += php.members(value) if spread else [value]
            check_items(len(items))
        return hold(items)

    return Term(run, run)


def mapping(entries: Sequence[tuple[Term | None, Term]]) -> Term:
    """A map, from entries of which those without a key are spread."""

    def run(scope: Scope) -> Json:
        items: dict[str, Json] = {}
        for key, entry in entries:
            if key:
                items[php.key(key.run(scope))] = entry.run(scope)
            else:
                php.extend(items, entry.run(scope))
                check_items(len(items))
        return hold(items)

    return Term(run, run)

"""Gateways choose one of their `branches`, each of which names an output port (BR-4)."""

import random
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Literal, TypedDict

from pydantic import Field

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.values import Json, NotJsonError, dumps, equal, loads
from flowdrop_temporal.expressions import search, to_text
from flowdrop_temporal.expressions.php import is_word_for, numeric
from flowdrop_temporal.nodes.builtin.ports import Setting, pure, setting
from flowdrop_temporal.nodes.decorator import node

Branches = Setting[list[Json]]
TRUE_FALSE = [{"name": "True", "value": True}, {"name": "False", "value": False}]

_WORD = re.compile("(?i)true|false")
_DECIMAL = re.compile(r"\s*-?(0|[1-9][0-9]*)(\.[0-9]+)?\s*")  # "0420" is a code, and no number
_TESTS: dict[str, Callable[[str, str], bool]] = {
    "contains": str.__contains__,
    "starts_with": str.startswith,
    "ends_with": str.endswith,
}


class GatewayOutputs(TypedDict):
    active_branches: list[str]


@node(**pure("if_else", "logic"), label="If/else")
def if_else(
    data: Json = None,
    match_text: Annotated[Json, setting("matchText")] = "",
    operator: Setting[
        Literal["equals", "not_equals", "contains", "starts_with", "ends_with", "regex"]
    ] = "equals",
    case_sensitive: Annotated[bool, setting("caseSensitive")] = False,
    strict: Annotated[bool, setting("strictMode")] = False,
    branches: Branches = TRUE_FALSE,
) -> GatewayOutputs:
    """Compares its data, as text, with `matchText`."""
    fold = str if case_sensitive else str.casefold
    if operator in ("equals", "not_equals"):
        is_exact = strict and not isinstance(data, str)
        is_equal = equal(data, match_text) if is_exact else _equals(data, match_text, fold)
        return decide(branches, is_equal == (operator == "equals"))
    wanted = _with_boolean_as_word(match_text)
    # A boolean is a word where the author looks for one, and otherwise `1` or nothing, as in PHP.
    text = _with_boolean_as_word(data) if _WORD.search(wanted) else to_text(data)
    if isinstance(data, bool):
        case_sensitive, fold = False, str.casefold
    if operator == "regex":
        return decide(branches, search(wanted, text, ignore_case=not case_sensitive))
    return decide(branches, _TESTS[operator](fold(text), fold(wanted)))


def _equals(data: Json, wanted: Json, fold: Callable[[str], str]) -> bool:
    """Compare as text. Data that is not text also equals what an author would type for it."""
    if fold(to_text(data)) == fold(to_text(wanted)) or is_word_for(data, wanted):
        return True
    if data is False:
        return to_text(wanted) == "0"
    if isinstance(wanted, str) and not isinstance(data, str):
        with suppress(NotJsonError):
            return equal(data, loads(wanted))
    return False


def _with_boolean_as_word(value: Json) -> str:
    return str(value).lower() if isinstance(value, bool) else to_text(value)


@node(**pure("boolean_gateway", "logic"))
def boolean_gateway(value: Json = False, branches: Branches = TRUE_FALSE) -> GatewayOutputs:
    """Takes the branch whose value is `true`, or the one whose value is `false`."""
    return decide(branches, value)


@node(**pure("switch_gateway", "logic"))
def switch_gateway(
    expression: Json = None,
    default_branch: Setting[str | None] = "default",
    branches: Branches = [{"name": "Default", "value": "default"}],
) -> GatewayOutputs:
    """Takes the first branch whose value equals `expression`, or else the default branch."""
    return decide(branches, expression, default_branch)


@node(**pure("a_or_b", "logic"), label="A or B")
def a_or_b(
    weight_a: Setting[Annotated[float, Field(ge=0, le=1e15)]] = 50,
    weight_b: Setting[Annotated[float, Field(ge=0, le=1e15)]] = 50,
    branches: Branches = [{"name": "A", "value": "a"}, {"name": "B", "value": "b"}],
) -> GatewayOutputs:
    """Takes the branch with the value `a` or `b`, at random, by weight."""
    if weight_a + weight_b == 0:
        raise NodeError("weight_a and weight_b are both 0: raise one", code="validation")
    return decide(branches, random.choices("ab", (weight_a, weight_b))[0])


def decide(branches: list[Json], outcome: Json, default: str | None = None) -> GatewayOutputs:
    """Choose the first branch whose value is the outcome. With no match, the job fails (BR-4)."""
    named = [
        (branch["name"], branch.get("value"))
        for branch in branches
        if isinstance(branch, dict) and isinstance(branch.get("name"), str) and branch["name"]
    ]
    chosen = [name for name, value in named if equal(value, outcome)]
    # A branch's value is often typed into a text field, and an outcome may come from a form.
    chosen += [name for name, value in named if _is_typed_for(value, outcome)]
    if default and not chosen:
        # LANG-27 has the default branch's name here, and real files have its value.
        chosen = [name for name, _ in named if name.casefold() == default.casefold()]
        chosen += [name for name, value in named if value == default]
    if chosen:
        return GatewayOutputs(active_branches=chosen[:1])

    shown = _short(outcome)
    advice = "add one that has"
    for name, value in named:
        if _short(value).strip('"') == shown.strip('"'):
            advice = f"the branch {name} has {_short(value)}, which is of another type"
    if default:
        advice += f", and default_branch ({default}) names no branch"
    raise NodeError(f"no branch has the value {shown}: {advice}", code="no_matching_branch")


def _is_typed_for(left: Json, right: Json) -> bool:
    """Whether one is a boolean or a number, and the other is what a person would type for it."""
    text, other = (left, right) if isinstance(left, str) else (right, left)
    if isinstance(text, str) and type(other) in (int, float) and _DECIMAL.fullmatch(text):
        return bool(numeric(text) == other)
    return is_word_for(left, right)


def _short(value: Json) -> str:
    return dumps(value).decode()[:100]

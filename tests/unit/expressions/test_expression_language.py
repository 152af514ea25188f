"""The expression language."""

import json
import re

import pytest

from flowdrop_temporal.expressions import ExpressionError, evaluate, validate

rule = pytest.mark.rule
cases = pytest.mark.parametrize

VARIABLES = {"n": 7, "name": "Ann", "user": {"tags": ["a", "b"], "boss": None}}


@cases(
    ("expression", "value"),
    [
        ("1 + 2 * 3 - -1 /* eight */", 8),
        ("[n / 2, 6 / 2, -n % 3, 2 ** 3 ** 2, 2 ** -1]", [3.5, 3, -1, 512, 0.5]),
        ("[1_000, .5, 1e3, '3' + '4.5', true + null]", [1000, 0.5, 1000.0, 7.5, 1]),
        ("9223372036854775807 + 1", 2.0**63),
        ("[6 & 3, 6 | 3, 6 ^ 3, ~0, 1 << 4, 16 >> 2]", [2, 7, 5, -1, 16, 4]),
        (r"""name ~ ' it\'s ' ~ n ~ "\n" """, "Ann it's 7\n"),
        ("[1 == '1.0', 1 === 1.0, 0 == 'a', null == false]", [True, False, False, True]),
        ("['9' < '10', 'b' >= 'a', [1] != [1], [1] !== ['1']]", [True, True, False, True]),
        ("[n > 1 and name, !n || '0', not [], n xor n]", [True, False, True, False]),
        ("[true or 1 / 0, false && 1 / 0]", [True, False]),
        ("['a' in user.tags, '7' in [n], n not in 1..5]", [True, False, True]),
        ("[name starts with 'A', name ends with 'A', name contains 'nn']", [True, False, True]),
        ("name matches '/^a/i'", True),
        ("[n > 9 ? 'big' : n > 5 ? 'fair' : 'small', '' ?: 'x', 0 ? 1]", ["fair", "x", None]),
        ("[no ?? 1, no.such[0] ?? 2, user.boss.name ?? 3, 0 ?? 4]", [1, 2, 3, 0]),
        ("[user.tags[1], user['tags'][0], user.no, user.boss?.name.first]", ["b", "a", None, None]),
        ("{a: 1, 'b c': [TRUE], 3: {}, (name): n}", {"a": 1, "b c": [True], "3": {}, "Ann": 7}),
        ("{a: 1} + {b: 2, a: 3}", {"a": 1, "b": 2}),
        ("[min(3, n), max([3, n]), 3..1]", [3, 7, [3, 2, 1]]),
    ],
)
def test_an_expression_has_the_value_and_type_that_php_gives_it(expression, value):
    assert json.dumps(evaluate("expression_language", expression, VARIABLES)) == json.dumps(value)


@rule("LANG-6", "LANG-10")
@cases(
    ("expression", "cause"),
    [
        ("nme", 'there is no variable "nme"; there are "n, name, user" (line 1, column 1)'),
        ("true or nme", 'there is no variable "nme"'),
        ("user[nme] ?? 1", 'there is no variable "nme"'),
        ("0 ** -1", "division by zero"),
        ("1 +\n n / 0", "division by zero (line 2, column 4)"),
        ("name * 2", '"Ann" is not a number'),
        ("user.boss.name", 'cannot read "name" of a value of type null'),
        ("'A' in name", '"in" needs a list or a map'),
        ("9 ** 9 ** 9", "a number is too large"),
        ("(-8) ** 0.5", "-8 to the power of 0.5 is not a number"),
        ("1 << -1", "negative shift count"),
    ],
)
def test_valid_syntax_can_still_fail_to_evaluate(expression, cause):
    validate("expression_language", expression)
    with pytest.raises(ExpressionError, match=re.escape(f"failed to evaluate: {cause}")):
        evaluate("expression_language", expression, VARIABLES)


@rule("LANG-6", "LANG-10")
@cases(
    ("expression", "cause"),
    [
        ("1 +", "expected a value but found the end (line 1, column 4)"),
        ("n n", 'expected an operator but found "n"'),
        ("[1 2]", 'expected "," or "]" but found "2"'),
        ("'open", "the string is never closed"),
        ("$n", "unexpected '$'"),
        ("count(n)", 'there is no function "count"'),
        ("name.upper()", "data has no methods"),
    ],
)
def test_bad_syntax_neither_validates_nor_evaluates(expression, cause):
    message = re.escape(f"expression_language failed to compile: {cause}")
    with pytest.raises(ExpressionError, match=message):
        validate("expression_language", expression)
    with pytest.raises(ExpressionError, match=message):
        evaluate("expression_language", expression, VARIABLES)

"""An expression reaches JSON values only, and fails with `ExpressionError` only."""

import json
import random
from contextlib import suppress
from itertools import product

import pytest

from flowdrop_temporal.core import values
from flowdrop_temporal.expressions import ExpressionError, evaluate, search
from flowdrop_temporal.expressions.twig_library import FILTERS, FUNCTIONS, TESTS

cases = pytest.mark.parametrize

DATA = {"s": "text", "n": 1, "l": [1, "a", [2.5], None], "m": {"a": {"b": 1}}, "huge": 10**400}


@cases("owner", ["s", "n", "l", "m"])
@cases("name", ["__class__", "__doc__", "upper", "real", "append", "items"])
def test_python_attributes_are_not_members(owner, name):
    template = f"{{{{ {owner}.{name} ~ {owner}['{name}'] ~ attribute({owner}, '{name}') }}}}"
    assert evaluate("twig", template, DATA) == ""
    assert evaluate("twig", f"{{{{ [{owner}]|column('{name}') }}}}", DATA) == "[]"
    assert evaluate("expression_language", f"{owner}.{name} ?? 'no'", DATA) == "no"
    assert evaluate("property_path", f"{owner}.{name}", DATA) is None
    assert evaluate("jsonpath", f"$.{owner}['{name}']", DATA) is None
    assert evaluate("jsonpath", f"$[?@['{name}']]", DATA) is None


@cases(
    ("engine", "source", "cause"),
    [
        ("twig", "{% include 'a.txt' %}", "a template stands alone"),
        ("twig", "{% extends 'a.txt' %}", "a template stands alone"),
        ("twig", "{% import 'a.txt' as a %}", 'expected "_self"'),
        ("twig", "{{ source('a.txt') }}", 'no function "source"'),
        ("twig", "{{ s.upper() }}", "data has no methods"),
        ("twig", "{{ l|map('eval') }}", "expected a name"),
        ("twig", "{{ no|default(x => x) }}", 'but found "=>"'),
        ("twig", "{{ constant('PATH') }}", 'no constant "PATH"'),
        ("twig", "{{ 0|date('c', '../zoneinfo/UTC') }}", "no time zone"),
        ("twig", "{{ 0|date('c', 'localtime') }}", "no time zone"),
        ("expression_language", "__import__('os')", 'no function "__import__"'),
        ("expression_language", "constant('PATH')", 'no function "constant"'),
        ("expression_language", "__builtins__", 'no variable "__builtins__"'),
        ("jsonpath", "$[?eval('1')]", "'eval' is not defined"),
    ],
)
def test_code_files_and_the_environment_are_out_of_reach(engine, source, cause):
    with pytest.raises(ExpressionError, match=cause):
        evaluate(engine, source, DATA)


def test_data_is_never_read_as_a_template_or_a_python_format():
    data = {"a": "{{ 1 + 1 }} #{2} {0.__class__}"}
    assert evaluate("twig", '{{ "#{a}"|format(1) }}', data) == data["a"]


ATOMS = [
    *DATA,
    *["null", "true", "0", "-1", "2", "1.5", "1e308", "9223372036854775807", "[]", "{}", "[m, m]"],
    *["''", "'a'", "'1e999'", "'%s %5.1f %x'", "'(a'", "'\ud800'", "'now'", "'UTC'", r"'\0'"],
]
OPERATORS = [
    *["+", "-", "*", "/", "%", "**", "~", "==", "<", "===", "in", "matches", "starts with"],
    *["??", "?:", "and", "..", "//", "<=>", "b-and", "<<", ">>", "&", "contains"],
]
FRAGMENTS = {
    "twig": "{{ }} {% %} {# #} - if for in endif endfor else set endset macro endmacro apply with"
    " verbatim is not | ( ) [ ] { } , : = => . ? \" ' #{ \\ l m 1 map raw _self",
    "expression_language": "( ) [ ] { } , : . ?. ? ?? ... - ! not in ' \" \\ /* */ l m 1 1_ e min",
    "jsonpath": ".l .m .huge .. .* [ ] [?@ [?$ [?# [0] [~ ~ : , * - 1 1e999 0.5 ' \" 'a' \\u ( ) !"
    " == < =~ /a/ / in contains && | ^ _ null undefined length( count( match( typeof( value( @",
    "property_path": ". [ ] ' \" l m 0 -1 \u0661 \ud800 \0",
    "pattern": "( ) (? (?P< (?<= (?( (* [ ] [: ^ { } {2, e<= , | * + ? \\ \\p{ \\N{ \\g< \\L< \\x"
    " > - / # a i x L u V1 V0 R 1 99999999999 FAIL",
}


def answers(engine, source):
    """Whether it gives a value, which must be JSON. Only `ExpressionError` counts as no answer."""
    with suppress(ExpressionError):
        if engine == "pattern":
            return search(source, "a1") in (True, False)
        values.check(evaluate(engine, source, DATA))
        return True
    return False


def random_expression(rng, twig, depth=2):
    if not depth or rng.random() < 0.3:
        return rng.choice(ATOMS)
    a, *rest = (random_expression(rng, twig, depth - 1) for _ in range(4))
    arguments = ", ".join(rest[: rng.randrange(4)])
    forms = [f"({a} {rng.choice(OPERATORS)} {rest[0]})", f"({a})[{rest[0]}]", f"{{({a}): -{a}}}"]
    if twig:
        forms += [f"({a})|{rng.choice(list(FILTERS))}({arguments})"] * 4
        forms += [f"({a})|{rng.choice(['map', 'sort', 'reduce'])}((s, n) => {rest[0]})"]
        forms += [f"{rng.choice(list(FUNCTIONS))}({arguments})"]
        forms += [f"({a} is {rng.choice(list(TESTS))}({arguments}))"]
    return rng.choice(forms)


@cases("engine", ["twig", "expression_language"])
def test_operations_on_values_of_any_type_give_json_or_an_expression_error(engine):
    rng, before, twig = random.Random(1), json.dumps(DATA), engine == "twig"
    sources = (random_expression(rng, twig) for _ in range(2000))
    outcomes = {answers(engine, f"{{{{ {s} }}}}" if twig else s) for s in sources}
    assert outcomes == {True, False}
    assert json.dumps(DATA) == before


def test_a_filter_compares_values_of_any_type():
    operands = ["@", "@.a", "$.l", "$.huge", "1.5", "'a'", "null", "#", "length(@)", "count(@)"]
    operands += ["value(@)", "typeof(@)"]
    for left, operator, right in product(operands, ["==", "<", "in", "contains"], operands):
        assert answers("jsonpath", f"$..[?{left} {operator} {right}]")


@cases("engine", FRAGMENTS)
def test_jumbled_syntax_gives_json_or_an_expression_error(engine):
    rng, fragments = random.Random(1), FRAGMENTS[engine].split()
    start = {"twig": ["{{", "{%", ""], "jsonpath": ["$", "$[?@"]}.get(engine, [""])
    end = {"twig": ["}}", "%}", ""], "jsonpath": ["]", ""]}.get(engine, [""])
    outcomes = set()
    for _ in range(2000):
        pieces = [rng.choice(start), *rng.choices(fragments, k=rng.randrange(7)), rng.choice(end)]
        outcomes.add(answers(engine, rng.choice(["", " "]).join(pieces)))
    assert outcomes == ({True} if engine == "property_path" else {True, False})

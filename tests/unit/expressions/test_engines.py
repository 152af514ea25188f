"""What the four engines have in common."""

from typing import get_args

import pytest

from flowdrop_temporal.expressions import (
    Engine,
    ExpressionError,
    Extraction,
    evaluate,
    extract,
    validate,
)
from flowdrop_temporal.expressions.engines import _program

rule = pytest.mark.rule
cases = pytest.mark.parametrize


@rule("LANG-1")
@cases(
    ("engine", "expression", "value"),
    [
        ("jsonpath", "$.a.b", 2),
        ("jsonpath", "$", {"a": {"b": 2}}),
        ("property_path", "[a][b]", 2),
        ("property_path", "a.b + 1", None),
        ("expression_language", "a.b + 1", 3),
        ("twig", "a.b is {{ a.b }}", "a.b is 2"),
    ],
)
def test_a_path_queries_the_context_and_a_transformation_names_its_keys(engine, expression, value):
    assert evaluate(engine, expression, {"a": {"b": 2}}) == value


@rule("LANG-2")
def test_an_unknown_engine_is_refused_even_with_nothing_to_evaluate():
    with pytest.raises(ExpressionError, match='no engine "php": use one of expression_language'):
        evaluate("php", "", {})


@rule("LANG-3")
@cases("engine", get_args(Engine))
def test_an_empty_expression_is_valid_gives_null_and_extracts_the_input(engine):
    validate(engine, "")
    assert evaluate(engine, "", {"a": 1}) is None
    assert extract(engine, "", '{"a": 1}') == Extraction('{"a": 1}', matched=False, count=0)


def test_white_space_is_empty_except_in_a_template():
    assert [evaluate(engine, " ", {}) for engine in get_args(Engine)] == [None, " ", None, None]


@rule("LANG-4")
@cases(("context", "text"), [([1, 2], "[1,2]"), ("hi", "hi"), ("{}", "{}"), (0, "0"), (None, "")])
def test_a_context_that_is_no_map_is_the_variable_data(context, text):
    assert evaluate("expression_language", "data", context) == context
    assert evaluate("twig", "{{ _context|keys|join }}={{ data }}", context) == f"data={text}"


@cases(("length", "kept"), [(10, True), (20_000, False)])
def test_only_short_sources_stay_compiled(length, kept):
    source = "a" * length
    assert (_program("twig", source) is _program("twig", source)) is kept


@rule("LANG-4")
def test_a_map_is_not_the_variable_data():
    assert evaluate("twig", "{{ data is defined ? 'yes' : 'no' }}", {"a": 1}) == "no"


@cases(("expression", "found"), [("a + 1", (2, True, 1)), ("null", (None, False, 0))])
def test_a_transformation_can_extract_and_its_null_is_a_miss(expression, found):
    assert extract("expression_language", expression, '{"a": 1}') == Extraction(*found)

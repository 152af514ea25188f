"""JSONPath queries and property paths."""

import re

import pytest

from flowdrop_temporal.expressions import (
    ExpressionError,
    Extraction,
    evaluate,
    extract,
    validate,
)

rule = pytest.mark.rule
cases = pytest.mark.parametrize

ANN = {"name": "Ann", "age": 31, "tags": ["a", "b"]}
BOB = {"name": "Bob", "age": 17, "admin": True}
DATA = {"users": [ANN, BOB], "one": [7], "nothing": None, "adult": 18, "a.b": 1, "x-y": {"0": 2}}
MISS = Extraction(None, matched=False, count=0)
BAD_PATHS = ["users[0", "users..name", ".users", "users.", "users[]", "users]", "users[0]name"]


@rule("LANG-8")
@cases("path", ["no", "users.2", "users.-1", "users.name", "adult.x", "users.0.name.0", *BAD_PATHS])
def test_an_unreadable_property_path_gives_null(path):
    assert evaluate("property_path", path, DATA) is None
    assert extract("property_path", path, DATA) == MISS


@rule("LANG-8", "LANG-9")
@cases(("engine", "path"), [("property_path", "nothing"), ("jsonpath", "$.nothing")])
def test_a_stored_null_is_a_match(engine, path):
    assert extract(engine, path, DATA) == Extraction(None, matched=True, count=1)


@rule("LANG-9")
@cases("path", ["$.no", "$.users[5]", "$.users[?@.age > 99]", "$.adult.*", "$.users[0].name[0:1]"])
def test_a_query_that_matches_nothing_is_a_miss(path):
    assert evaluate("jsonpath", path, DATA) is None
    assert extract("jsonpath", path, DATA) == MISS


@rule("LANG-9", "LANG-12")
@cases("path", ["$[", " $[?@.a ==]", "$[?nope(@)]", "$.a | $.b", "$[?@ =~ /(/]", "$[?_.a]"])
def test_a_query_that_does_not_compile_is_an_error(path):
    with pytest.raises(ExpressionError, match="jsonpath failed to compile"):
        validate("jsonpath", path)
    with pytest.raises(ExpressionError, match="jsonpath failed to compile"):
        extract("jsonpath", path, DATA)


@rule("LANG-9")
def test_a_query_that_cannot_run_is_an_error():
    with pytest.raises(ExpressionError, match=re.escape('evaluate: "(" is not a regular expr')):
        extract("jsonpath", "$[?match(@, @)]", ["("])


@rule("LANG-11", "LANG-12")
@cases("path", BAD_PATHS)
def test_only_the_property_path_engine_refuses_a_path_that_does_not_parse(path):
    validate("jsonpath", path)
    with pytest.raises(ExpressionError, match=r"property_path failed to compile: .* column \d"):
        validate("property_path", path)


@rule("LANG-11", "LANG-17")
@cases("engine", ["property_path", "jsonpath"])
@cases(
    ("paths", "value"),
    [
        (["users.1.name", "users[1].name", "[users][1][name]", "users.[1]['name']"], "Bob"),
        (["x-y.0", "[x-y][0]"], 2),
        (["[a.b]", '["a.b"]'], 1),
    ],
)
def test_dots_and_brackets_validate_and_resolve_alike(engine, paths, value):
    for path in paths:
        validate(engine, path)
        assert evaluate(engine, path, DATA) == value


@rule("LANG-14")
@cases("engine", ["property_path", "jsonpath"])
@cases(("path", "value"), [(" \n$.one[*] ", [7]), (" one[0] ", 7), ("one[*]", None)])
def test_a_dollar_after_trimming_selects_jsonpath(engine, path, value):
    assert evaluate(engine, path, DATA) == value


@rule("LANG-14", "LANG-12")
def test_validation_also_trims_before_it_looks_for_the_dollar():
    with pytest.raises(ExpressionError, match="jsonpath failed to compile"):
        validate("jsonpath", " $[")


@rule("LANG-15")
@cases(
    ("path", "value"),
    [
        ("$.one[0]", 7),
        ("$.one", [7]),
        ("$.one[*]", [7]),
        ("$.one[0:1]", [7]),
        ("$.one[?@ > 1]", [7]),
        ("$.one[?count(@) == 1 && value(@) == 7]", [7]),
        ("$.users[1][?typeof(@) == 'string' && !@[0] && !@.*]", ["Bob"]),
        ("$..admin", True),
        ("$..name", ["Ann", "Bob"]),
        ("$.users[1,0].age", [17, 31]),
        ("$.users[-1]['name']", "Bob"),
        ("$.x-y['0']", 2),
        ("$.users[?(@.age >= $.adult && !@.admin)].name", ["Ann"]),
        ("$.users[?@.tags[?$.adult == 18]].name", ["Ann"]),
        ("$.users[?length(@.tags) == 2].name", ["Ann"]),
        ("$.users[?@.name =~ /^b/i].age", [17]),
        ("$.users[?match(@.name, 'A') || search(@.name, 'o')].age", [17]),
        ("$.users[?@.name in ['Bob', 'Cy']].age", [17]),
    ],
)
def test_one_match_is_unwrapped_unless_the_query_selects_many(path, value):
    assert evaluate("jsonpath", path, DATA) == value


@cases(
    ("path", "data", "found"),
    [
        ("$[0]", {"0": "a"}, []),
        ("$[?@[1]]", [{"1": "a"}, [1, 2]], [[1, 2]]),
        ("$.名前", {"名前": "a"}, ["a"]),
        ("$[?@ == 1234567890123456789]", [1234567890123456789], [1234567890123456789]),
        ("$[?@.a == @.b].a", [{"a": [1], "b": [True]}, {"a": [2], "b": [2.0]}], [[2]]),
        ("$[?@ in [1]]", [True, 1.0], [1.0]),
        ("$[?@ contains 'b']", ["abc", ["abc"], ["b"]], ["abc", ["b"]]),
        ("$[?match(@, 'a.b')]", ["a\rb", "a-b"], ["a-b"]),
        ("$[?match(@, '[.]\\\\.')]", ["..", "ab"], [".."]),
        ("$[?match(@, '(?s)a.b')]", ["a\rb"], ["a\rb"]),
    ],
)
def test_a_query_selects_what_the_standard_says(path, data, found):
    assert extract("jsonpath", path, data, extract_all=True).value == found


@cases(
    ("path", "cause"),
    [
        ("$[?@.code == 0420]", '"0420" has a leading zero'),
        ("$[?@.on == True]", "write true, not True"),
        ("$[?@.a == None]", "write null, not None"),
        ("$[?@.a <> 1]", "write !=, not <>"),
        ("$[name]", "a name in quotes"),
        ("$.a[$.b]", "a name in quotes"),
        ("$['\\ud83d']", "escape"),
    ],
)
def test_a_spelling_outside_the_standard_is_refused(path, cause):
    with pytest.raises(ExpressionError, match=cause):
        validate("jsonpath", path)


@rule("LANG-16")
@cases(
    ("path", "text", "value"),
    [
        ("$[0].a", '[{"a": 1}]', 1),
        ("0.a", '[{"a": 1}]', 1),
        ("$", "{not json", "{not json"),
        ("$", "NaN", "NaN"),
        ("$", "null", None),
        ("$", '"[1]"', "[1]"),
    ],
)
def test_a_string_is_queried_as_json_if_it_is_json(path, text, value):
    assert extract("jsonpath", path, text) == Extraction(value, matched=True, count=1)


@rule("LANG-19")
@cases(("path", "found"), [("adult", [18]), ("nothing", [None]), ("one", [[7]]), ("no", [])])
def test_extracting_all_of_a_property_path_gives_a_list(path, found):
    extraction = extract("property_path", path, DATA, extract_all=True)
    assert extraction == Extraction(found, matched=bool(found), count=len(found))


@rule("LANG-23")
@cases(
    ("engine", "path", "extract_all", "value"),
    [
        ("jsonpath", "$.users[*].age", False, 31),
        ("jsonpath", "$.users[*].age", True, [31, 17]),
        ("jsonpath", "users[0].tags", False, ["a", "b"]),
        ("jsonpath", "$.users[0].tags", False, ["a", "b"]),
        ("property_path", "$.users[*].age", False, [31, 17]),
        ("property_path", "$.one[*]", False, [7]),
    ],
)
def test_only_a_query_under_jsonpath_is_reduced_to_one_match(engine, path, extract_all, value):
    assert extract(engine, path, DATA, extract_all=extract_all).value == value

import pytest

from flowdrop_temporal.core.schemas import schema_fault, shared_cpu_allowance, violations

cases = pytest.mark.parametrize

REPEATS = "((a{1000}){1000}){1000}"


@cases(
    ("schema", "value", "messages"),
    [
        ({"minItems": 1}, [], ["must have at least 1 item"]),
        ({"maxLength": 2}, "abc", ["must have at most 2 characters"]),
        ({"items": {"exclusiveMinimum": 0}}, [1, 0], ["at 1 must be more than 0"]),
        ({"type": "integer", "title": "N"}, 1, []),
        ({"type": "integer"}, 1.0, []),
        ({"type": "integer"}, True, ["must be of type integer, not boolean"]),
        ({"type": "integer"}, 1.5, ["must be of type integer, not number"]),
        ({"type": "integer", "maximum": 1}, 2, ["must be at most 1"]),
        ({"type": ["string", "null"]}, None, []),
    ],
)
def test_a_violation_is_told_in_plain_words(schema, value, messages):
    assert [each.message for each in violations(schema, value)] == messages


def told(schema, value):
    assert schema_fault(schema) is None
    return "; ".join(each.message for each in violations(schema, value))


def doubling(level, leaf):
    """References that, if each is followed, lead to `leaf` 2**30 times."""
    levels = {f"d{n}": level({"$ref": f"#/$defs/d{n + 1}"}) for n in range(30)}
    return {"$defs": {**levels, "d30": leaf}, "$ref": "#/$defs/d0"}


@cases(
    "level",
    [
        lambda ref: {"allOf": [ref, ref]},
        lambda ref: {"anyOf": [ref, ref]},
        lambda ref: {"oneOf": [ref, {"allOf": [ref, False]}]},
        lambda ref: {"if": ref, "then": ref, "else": ref},
        lambda ref: {"not": {"not": ref}, **ref},
        lambda ref: {"allOf": [ref, ref], "unevaluatedProperties": False},
    ],
)
def test_references_that_fan_out_get_their_answer(level):
    schema = doubling(level, {"type": "object", "properties": {"a": True}})
    assert told(schema, {"a": 1}) == ""
    assert told(schema, "text").startswith("must ")


def test_a_check_that_takes_too_long_is_given_up(monkeypatch):
    schema = doubling(lambda ref: {"allOf": [ref, ref]}, {"$dynamicAnchor": "never-remembered"})
    assert schema_fault(schema) is None
    monkeypatch.setattr("flowdrop_temporal.core.cpu_allowance.BASE_SECONDS", -1)
    assert told(schema, 1) == "cannot be checked, as its schema takes more than -1 s of CPU time"
    assert "takes more than" in schema_fault({"title": "one that has not been checked yet"})


@cases(
    ("schema", "value"),
    [
        ({"pattern": REPEATS}, "a"),
        ({"propertyNames": {"pattern": REPEATS}}, {"a": 1}),
        ({"patternProperties": {REPEATS: True}}, {"a": 1}),
        ({"unevaluatedProperties": False, "patternProperties": {REPEATS: True}}, {"a": 1}),
    ],
)
def test_a_pattern_that_repeats_to_a_great_size_is_refused(schema, value):
    assert "repeats to more than" in schema_fault(schema)
    assert "repeats to more than" in violations(schema, value)[0].message


@cases(
    ("schema", "fitting", "unfitting"),
    [
        ({"format": "regex"}, r"\p{L}+", REPEATS),
        ({"multipleOf": 0.01}, 19.99, 19.999),
        ({"uniqueItems": True}, [2**60, 2**60 + 1, 1, True], [2**60, 2.0**60]),
        ({"oneOf": [{"minimum": 1}, {"maximum": 2}]}, 3, 2),
        ({"prefixItems": [True], "unevaluatedItems": {"type": "string"}}, [1, "a"], [1, 2]),
        ({"allOf": [{"contains": {"const": 1}}], "unevaluatedItems": False}, [1, 1], [1, 2]),
        (
            {
                "anyOf": [{"patternProperties": {r"^\p{Lu}": {"const": 1}}}, True],
                "unevaluatedProperties": False,
            },
            {"É": 1},
            {"É": 2},
        ),
    ],
)
def test_a_keyword_tells_values_apart(schema, fitting, unfitting):
    assert told(schema, fitting) == ""
    assert told(schema, unfitting).startswith("must satisfy")


def test_checks_can_share_one_allowance(monkeypatch):
    with shared_cpu_allowance():
        assert not violations({"minimum": 1}, 1)
        monkeypatch.setattr("flowdrop_temporal.core.cpu_allowance.BASE_SECONDS", -1)
        assert not violations({"minimum": 1}, 1)
    assert "CPU time" in violations({"minimum": 1}, 1)[0].message


def test_a_reference_to_something_malformed_is_told():
    schema = {"$ref": "#/examples/0", "examples": [{"minimum": "one"}]}
    assert told(schema, 1) == "cannot be checked, as its schema is malformed"


@pytest.mark.parametrize(
    ("pattern", "text", "fits"),
    [
        ("^INV-[0-9]+$", "INV-7", True),
        ("^INV-[0-9]+$", "INV-7\n", False),
        ("^(a$|b)", "a\n", False),
        (r"^[$]\$\\$", "$$\\", True),
    ],
)
def test_a_patterns_end_is_the_very_end(pattern, text, fits):
    assert (not violations({"pattern": pattern}, text)) == fits

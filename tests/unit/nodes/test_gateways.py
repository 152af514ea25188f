"""Which branch a gateway takes."""

from dataclasses import replace

import pytest

from flowdrop_temporal.core.errors import InvalidWorkflowError
from tests.support.jobs import Job

cases, rule = pytest.mark.parametrize, pytest.mark.rule


async def taken(job, **inputs):
    [name] = (await job.outputs(**inputs))["active_branches"]
    return name


@rule("BR-4")
async def test_a_branch_is_chosen_by_value_and_reported_by_name():
    nameless = [{"name": "", "value": True}, {"name": 1, "value": True}, {"value": True}, None]
    branches = [*nameless, {"name": "Yes", "value": True}, {"name": "No", "value": False}]
    job = Job("boolean_gateway", exported=True, branches=branches)
    assert [await taken(job, value=value) for value in (True, False)] == ["Yes", "No"]


@rule("BR-4")
@cases("value", [1, 0, "1", "maybe", "", None, []])
async def test_an_outcome_that_matches_no_branch_is_an_error(value):
    assert (await Job("boolean_gateway").error(value=value)).startswith("no_matching_branch: ")


@rule("BR-4")
async def test_a_near_miss_is_pointed_out():
    error = await Job("switch_gateway", branches={"None": "null"}).error(expression=None)
    assert 'the branch None has "null", which is of another type' in error


@cases(
    ("expression", "branch"),
    [(200, "Ok"), (200.0, "Ok"), (19.9, "Price"), ("404", "Gone"), (1, "Exact")]
    + [(other, "Rest") for other in (420, "19.9", "0404", "404e0", True)],
)
async def test_a_switch_takes_a_number_for_the_text_that_spells_it(expression, branch):
    branches = {"Ok": "200", "Price": "19.90", "Gone": 404, "Text": "1", "Exact": 1}
    branches |= {"Code": "0420", "Rest": "default"}
    assert await taken(Job("switch_gateway", branches=branches), expression=expression) == branch


@cases(("word", "branch"), [("true", "True"), (" FALSE\n", "False"), ("No", "False")])
async def test_a_word_takes_the_branch_of_its_boolean(word, branch):
    assert await taken(Job("boolean_gateway"), value=word) == branch


@cases(
    ("expression", "branch"),
    [(False, "Off"), (True, "Exact"), ("true", "Word"), ("false", "Rest"), ("420", "Rest")],
)
async def test_a_switch_takes_a_word_for_a_boolean_only_if_no_branch_is_equal(expression, branch):
    branches = {"Word": "true", "Exact": True, "Off": "False", "Code": "0420", "Rest": "default"}
    assert await taken(Job("switch_gateway", branches=branches), expression=expression) == branch


async def test_a_condition_takes_branches_whose_values_were_typed_as_text():
    job = Job("if_else", matchText="a", branches={"Same": "true", "Other": "false"})
    assert await taken(job, data="b") == "Other"


@rule("LANG-27")
@cases(
    ("expression", "branch"),
    [
        (1.0, "One"),
        ("1", "Text"),
        ({"b": [2], "a": 1}, "Map"),
        (None, "Null"),
        (True, "Rest"),
        ("0 + 1", "Rest"),
        ("A", "Rest"),
    ],
)
@cases("default", ["Rest", "other"])
async def test_a_switch_takes_the_first_equal_branch_or_the_default(expression, branch, default):
    branches = {"One": 1, "Again": 1, "Text": "1", "Map": {"a": 1, "b": [2]}, "Null": None}
    branches |= {"Letter": "a", "Rest": "other"}
    job = Job("switch_gateway", branches=branches, default_branch=default)
    assert await taken(job, expression=expression) == branch


@rule("LANG-27", "BR-4")
async def test_a_default_that_names_no_branch_is_not_taken():
    error = await Job("switch_gateway", branches=["a"], default_branch="b").error(expression="c")
    assert "default_branch (b) names no branch" in error


@rule("LANG-28")
@cases(
    ("data", "operator", "wanted", "config", "holds"),
    [
        ("HÉ", "equals", "hé", {}, True),
        ("HÉ", "equals", "hé", {"caseSensitive": True}, False),
        (None, "equals", "", {}, True),
        (5, "equals", "5", {}, True),
        (5, "equals", "5", {"strictMode": True}, False),
        ("0420", "equals", "420", {}, False),
        ("yes", "equals", "true", {}, False),
        (19.9, "equals", "19.90", {}, True),
        (420, "equals", "0420", {}, False),
        (None, "equals", "null", {}, True),
        *((True, "equals", word, {"caseSensitive": True}, True) for word in ("True", "yes", "1")),
        *((False, "not_equals", word, {}, False) for word in ("false", "No", "0", "", False)),
        (True, "equals", "false", {}, False),
        (False, "equals", "true", {}, False),
        (True, "equals", "true", {"strictMode": True}, False),
        ("false", "equals", False, {}, True),
        ("it is so", "contains", False, {}, False),
        (True, "contains", "True", {"caseSensitive": True}, True),
        (False, "regex", "^(false|no)$", {}, True),
        (False, "regex", ".+", {}, False),
        ("a", "not_equals", "A", {}, False),
        ("abc", "contains", "B", {}, True),
        ("abc", "starts_with", "b", {}, False),
        ("abc", "starts_with", "a", {}, True),
        ("abc", "ends_with", "b", {}, False),
        ("abc", "ends_with", "c", {}, True),
        ("123", "regex", r"^\D+$", {}, False),
        ("ABC", "regex", "/^[a-c]+$/", {}, True),
        ("ABC", "regex", "[a-c]", {"caseSensitive": True}, False),
    ],
)
async def test_a_condition(data, operator, wanted, config, holds):
    job = Job("if_else", operator=operator, matchText=wanted, **config)
    assert await taken(job, data=data) == str(holds)


@rule("LANG-28")
async def test_another_operator_is_refused_at_save_and_again_at_resolution():
    with pytest.raises(InvalidWorkflowError, match="operator must be one of"):
        Job("if_else", operator="greater_than")
    job = Job("if_else")
    job.node = replace(job.node, settings={"operator": "greater_than"})
    assert (await job.error()).startswith("validation: operator must be one of")


@rule("LANG-28")
async def test_a_pattern_that_does_not_compile_fails_the_node():
    assert "pattern" in await Job("if_else", operator="regex", matchText="(").error(data="a")


async def test_a_or_b_goes_by_weight():
    assert await taken(Job("a_or_b", weight_a=0)) == "B"
    assert await taken(Job("a_or_b", weight_b=0)) == "A"
    assert "both 0" in await Job("a_or_b", weight_a=0, weight_b=0).error()

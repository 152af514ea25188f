"""Numbers, lists of records and dates."""

import time

import pytest

from tests.support.jobs import Job

cases = pytest.mark.parametrize
ANN = {"name": "Ann", "age": "30", "tags": ["x"], "home": {"city": "Oslo"}, "on": True}
BOB = {"name": "Bob", "age": 4, "tags": ["xy"], "home": {"city": "Rome"}, "on": False}
CY = {"name": "Cy", "home": {"city": "Oslo"}}


@cases(
    ("operation", "values", "result"),
    [
        ("add", [0.1, "0.2", " +1"], 1.3),
        ("add", None, 0),
        ("add", "[1, 2]", 3),
        ("add", {"a": 1, "b": 2}, 3),
        ("add", [1.005], 1.01),
        ("add", [2**60, 1], 2**60 + 1),
        ("subtract", [10, 1, 2], 7),
        ("multiply", [2.5, 4], 10),
        ("divide", [-2, 3], -0.67),
        ("power", [2, -1], 0.5),
        ("power", [0, 0], 1),
        ("sqrt", "2", 1.41),
        ("average", [1, 2], 1.5),
        ("min", [3, "-1"], -1),
        ("max", [9, "10"], 10),
        ("median", [9, 1, 2, 4], 3),
        ("mode", [1, 2, 2.0], 2),
    ],
)
async def test_arithmetic(operation, values, result):
    outputs = await Job("calculator").outputs(operation=operation, values=values)
    assert repr(outputs["result"]) == repr(result)


@cases(
    ("inputs", "cause"),
    [
        ({"operation": "divide", "values": [1, "0"]}, "divides by zero"),
        ({"operation": "sqrt", "values": [-1]}, "not a real number"),
        ({"operation": "power", "values": [1e300, 1e300]}, "the result is beyond"),
        ({"operation": "power", "values": [1]}, "power takes 2"),
        ({"operation": "min", "values": []}, "values is empty"),
        ({"operation": "cube"}, "operation must be one of"),
        ({"values": [1, True]}, "values.1 must be a number, not boolean"),
        ({"values": "many"}, "values must be of type array, not string"),
    ],
)
async def test_arithmetic_that_has_no_answer(inputs, cause):
    assert cause in await Job("calculator").error(**inputs)


@cases(
    ("key", "condition", "value", "kept"),
    [
        ("age", "equals", 30, [ANN]),
        ("age", "equals", "", [CY]),
        ("on", "equals", "false", [BOB]),
        ("on", "equals", "True", [ANN]),
        ("on", "not_equals", "no", [ANN, CY]),
        ("age", "equals", "030", []),
        ("age", "equals", "4.0", [BOB]),
        ("home.city", "not_equals", "Oslo", [BOB]),
        ("tags", "contains", "x", [ANN]),
        ("tags.0", "contains", "x", [ANN, BOB]),
        ("name", "starts_with", "B", [BOB]),
        ("name", "ends_with", "y", [CY]),
        ("age", "greater_than", "5", [ANN]),
        ("age", "less_than", "5", [BOB]),
    ],
)
async def test_a_list_is_filtered(key, condition, value, kept):
    job = Job("data_operations", key=key, condition=condition, value=value)
    assert await job.outputs(data=[ANN, BOB, CY]) == {
        "result": kept,
        "operation": "filter",
        "input_count": 3,
        "output_count": len(kept),
    }


@cases(
    ("operation", "config", "data", "result"),
    [
        ("sort", {"key": "age"}, [ANN, BOB, CY], [CY, BOB, ANN]),
        ("sort", {"value": "desc"}, '[2, "b", null, "10", [1]]', ["b", [1], "10", 2, None]),
        ("sort", {}, ["420", "9", "0420", "420"], ["9", "0420", "420", "420"]),
        ("filter", {"value": "0e123"}, ["0e999", "0e123", "0"], ["0e123"]),
        ("filter", {"value": "1", "condition": "contains"}, [["01"], ["1"]], [["1"]]),
        ("filter", {"value": False}, ["FALSE", "true", 0, False], ["FALSE", False]),
        ("group", {"key": "home.city"}, [ANN, BOB, CY], {"Oslo": [ANN, CY], "Rome": [BOB]}),
        ("map", {"key": "a.b"}, [{"a.b": 1}, {"a": {"b": 2}}, 3], [1, 2, None]),
        ("map", {"key": "name"}, {"7": ANN, "9": BOB}, ["Ann", "Bob"]),
        ("reduce", {"key": "age"}, [ANN, BOB, CY], 34),
        ("unique", {"key": "home"}, [ANN, BOB, CY], [ANN, BOB]),
        ("unique", {}, [1, True, 1.0, "1"], [1, True, "1"]),
        ("merge", {}, [[1], 2, [[3]]], [1, 2, [3]]),
        ("merge", {}, [{"a": 1, "b": 1}, [], {"b": 2}], {"a": 1, "b": 2}),
        ("slice", {"value": "1,2"}, [1, 2, 3, 4], [2, 3]),
        ("slice", {"value": -1}, [1, 2, 3, 4], [4]),
        ("sort", {}, None, []),
    ],
)
async def test_the_other_operations_on_a_list(operation, config, data, result):
    outputs = await Job("data_operations", operation=operation, **config).outputs(data=data)
    assert outputs["result"] == result


@cases(
    ("config", "cause"),
    [
        ({"operation": "reduce"}, "data.0 must be a number"),
        ({"operation": "slice", "value": "some"}, "value must be an offset"),
    ],
)
async def test_an_operation_that_cannot_be_done(config, cause):
    assert cause in await Job("data_operations", **config).error(data=["a"])


@cases("given", ["2026-07-01T10:00:00Z", "2026-07-01 12:00", 1782900000, "1782900000"])
async def test_a_moment_is_shown_in_a_zone(given):
    config = {"operation": "format", "format": "D j M, H:i", "timezone": "Europe/Paris"}
    assert await Job("date_time", **config).outputs(datetime=given) == config | {
        "datetime": "Wed 1 Jul, 12:00",
        "timestamp": 1782900000,
        "iso": "2026-07-01T12:00:00+02:00",
    }


async def test_with_no_moment_it_is_now():
    before, outputs = int(time.time()), await Job("date_time").outputs()
    assert before <= outputs["timestamp"] <= time.time()


@cases(
    ("config", "given", "cause"),
    [
        ({"timezone": "../zone"}, None, "there is no timezone"),
        ({}, "soon", "is not a date"),
        ({"operation": "parse"}, None, "nothing to parse"),
        ({"operation": "format"}, " ", "nothing to format"),
    ],
)
async def test_what_is_no_moment_or_no_zone(config, given, cause):
    assert cause in await Job("date_time", **config).error(datetime=given)

"""Where a parameter's value comes from, and how it is checked."""

from typing import Annotated, Any, Literal

import pytest
from pydantic import Field

from flowdrop_temporal.graph.node_type import ABSENT
from flowdrop_temporal.jobs.outcomes import Skipped
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.decorator import Port, node
from tests.support.jobs import Job

cases, rule = pytest.mark.parametrize, pytest.mark.rule
OPEN = {"connectable": True, "configurable": True}
CLOSED = {"connectable": False, "configurable": False}


@node
def echo(a: Any = "schema", b: Any = ABSENT, c: Annotated[Any, Port("__c")] = ABSENT, **rest):
    values = {"a": a, "b": b, "__c": c, **rest}
    return {name: value for name, value in values.items() if value is not ABSENT}


@node
def dynamic(context: Context, own: Any = "own", ports: Annotated[list, Port("dynamicInputs")] = []):
    return {"own": own, "dynamic": context.dynamic}


def site(**parameters):
    return {"parameters": parameters}


@rule("CFG-3", "CFG-4", "CFG-5", "CFG-6", "CFG-7", "CFG-14", "DATA-7")
@cases("value", ["given", None, "", [], {}, False, 0])
async def test_a_wire_beats_config_beats_the_site_beats_the_schema_whatever_the_value(value):
    def job(default, **config):
        return Job(echo, site=site(a=OPEN | default), **config)

    found = [
        await job({"default": "site"}, a="config").outputs(a=value),
        await job({"default": "site"}, a=value).outputs(),
        await job({"default": value}).outputs(),
        await job({}).outputs(),
    ]
    assert repr(found) == repr([{"a": value}] * 3 + [{"a": "schema"}])


@rule("CFG-1", "CFG-4", "CFG-6")
async def test_a_flag_that_is_not_recorded_is_off():
    job = Job(echo, site=site(a={}, b={}))
    assert await job.outputs(a="wire", b="wire") == {"a": "schema"}


@rule("CFG-1", "CFG-5", "CFG-8", "CFG-13")
async def test_config_counts_only_for_a_declared_configurable_parameter():
    job = Job(echo, site=site(a={}, __c=OPEN), exported=True, a=1, __c=2, stray=3)
    assert await job.outputs() == {"a": "schema"}


@rule("CFG-8", "CFG-13", "EXPO-10")
async def test_an_internal_parameter_takes_a_runtime_value_but_must_be_declared():
    job = Job(echo, site=site(__c=CLOSED | {"exposed_by_default": False}))
    assert await job.outputs(__c=1, __other=2, stray=3) == {"a": "schema", "__c": 1}


@rule("EXPO-10", "CFG-4", "CFG-17")
@cases("inputs", [{"a": "wire"}, {"a": None}, {"input": {"a": "bundle"}}])
async def test_a_hidden_input_falls_through(inputs):
    hidden = site(a=OPEN | {"exposed_by_default": False})
    assert await Job(echo, site=hidden, a="config").outputs(**inputs) == {"a": "config"}
    assert await Job(echo, site=hidden).outputs(**inputs) == {"a": "schema"}
    exposed = await Job(echo, site=hidden, opened=["a"]).outputs(**inputs)
    assert exposed == inputs.get("input", inputs)


@rule("CFG-16")
async def test_the_bundle_fills_connectable_ports_that_have_no_wire():
    bundle = {"a": 1, "b": 2, "__c": 3, "stray": 4}
    assert await Job(echo).outputs(input=bundle, a=None) == {"a": None, "b": 2, "__c": 3}
    assert await Job(echo, site=site()).outputs(input=bundle) == {"a": "schema", "__c": 3}
    assert await Job(echo).outputs(input=[bundle]) == {"a": "schema"}


@rule("CFG-16")
async def test_a_parameter_named_input_takes_the_value_as_it_is():
    @node
    def raw(input: Any):
        return {"got": input}

    assert await Job(raw).outputs(input="text") == {"got": "text"}


@rule("CFG-9", "CFG-20")
async def test_every_missing_parameter_is_named_before_any_value_is_checked():
    @node
    def needy(first: Any, second: Any, count: int = 0):
        return {"first": first}

    failure = await Job(needy).run({"count": "not a number"})
    assert failure.code == "missing-parameter"
    assert failure.details == {"parameters": ["first", "second"]}
    assert await Job(needy).outputs(first=None, second=None) == {"first": None}


@rule("CFG-20", "CFG-21")
async def test_one_missing_skip_parameter_skips_the_node():
    @node
    def picky(first: Any, event: Annotated[Any, Port(when_missing="skip")]): ...

    skip = OPEN | {"when_missing": "skip"}
    assert await Job(picky).run() == Skipped()
    assert "nothing supplies first" in await Job(picky).error(event=None)
    assert await Job(echo, site=site(b=skip | {"required": True})).run() == Skipped()
    assert await Job(echo, site=site(b=skip)).outputs() == {"a": "schema"}


@node
def typed(
    count: int = 0,
    flag: bool = False,
    mode: Literal["a", "b"] = "a",
    code: Annotated[str, Field(min_length=3, pattern="^x")] = ABSENT,
    note: Annotated[str, Field(min_length=3)] | None = None,
    address: Annotated[str, Field(json_schema_extra={"format": "ipv4"})] = ABSENT,
    other: Annotated[str, Field(json_schema_extra={"format": "multiline"})] = ABSENT,
):
    return {"count": count}


@rule("CFG-10", "CFG-11", "CFG-12")
@cases(
    ("inputs", "constraints"),
    [
        ({"count": "1", "flag": 1}, {"count": ["type"], "flag": ["type"]}),
        ({"count": True, "flag": "true"}, {"count": ["type"], "flag": ["type"]}),
        ({"count": None, "mode": "c"}, {"count": ["type"], "mode": ["enum"]}),
        ({"mode": None}, {"mode": ["type"]}),
        ({"code": "y"}, {"code": ["minLength", "pattern"]}),
        ({"address": "nowhere", "other": "anything"}, {"address": ["format"]}),
    ],
)
async def test_every_broken_constraint_is_listed_and_nothing_is_coerced(inputs, constraints):
    failure = await Job(typed).run(inputs)
    assert (failure.code, failure.details) == ("validation", {"constraints": constraints})


@rule("CFG-10", "CFG-11")
async def test_what_json_schema_accepts_passes():
    assert repr(await Job(typed).outputs(count=2.0, note=None)) == "{'count': 2}"


@rule("DYN-4", "CFG-15")
@cases(
    ("config", "inputs", "values"),
    [
        ({}, {}, {"n": 7}),
        ({"n": 8}, {"stray": 1}, {"n": 8}),
        ({"n": 8}, {"n": 9, "free": None}, {"free": None, "n": 9}),
        ({}, {"input": {"free": 1}, "fixed": 1}, {"free": 1, "n": 7}),
    ],
)
async def test_a_dynamic_input_resolves_like_any_other(config, inputs, values):
    ports = [
        {"name": "free"},
        {"name": "fixed", "connectable": False},
        {"name": "n", "configurable": True, "schema": {"type": "integer", "default": 7}},
    ]
    job = Job(dynamic, dynamicInputs=ports, **config)
    assert (await job.outputs(**inputs))["dynamic"] == values
    assert "n must be of type integer" in await job.error(n="9")


@rule("DYN-5", "CFG-15")
async def test_a_dynamic_input_cannot_shadow_a_declared_one():
    shadow = {"name": "own", "schema": {"type": "integer", "default": 1}}
    job = Job(dynamic, exported=True, dynamicInputs=[shadow, {"name": ""}])
    assert await job.outputs(**{"": 1}) == {"own": "own", "dynamic": {}}
    assert await job.outputs(own="text") == {"own": "text", "dynamic": {}}

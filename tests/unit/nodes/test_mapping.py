"""The nodes that evaluate an author's expressions."""

from datetime import datetime

import pytest

from flowdrop_temporal.core.errors import InvalidWorkflowError
from flowdrop_temporal.jobs.outcomes import Completed
from flowdrop_temporal.nodes.builtin import mapping
from tests.support.jobs import Job

rule = pytest.mark.rule
ENGINES = ["twig", "expression_language", "jsonpath", "property_path"]
DATA = {"none": None, "zero": 0, "items": [{"id": 1}, {"id": 2}]}


@pytest.mark.parametrize(
    ("template", "variables", "prompt"),
    [
        ("{{ name }} {{ name|raw }}", {"name": "<b>"}, "&lt;b&gt; <b>"),
        ("Said: {{ variables }}", "hi", "Said: hi"),
        ("", {}, ""),
    ],
)
async def test_a_template_sees_its_variables(template, variables, prompt):
    outputs = await Job("prompt_template", template=template).outputs(variables=variables)
    assert outputs == {"prompt": prompt, "template": template, "variables": variables}


@rule("LANG-2")
@pytest.mark.parametrize("kind", ["data_mapper", "data_extractor", "data_shaper"])
async def test_an_unknown_engine_is_refused_in_config_and_on_a_wire(kind):
    with pytest.raises(InvalidWorkflowError, match="engine must be one of"):
        Job(kind, engine="python")
    job = Job(kind, site={"parameters": {"engine": {"connectable": True}}})
    assert (await job.error(engine="python")).startswith("validation: engine must be one of")


@rule("LANG-3")
@pytest.mark.parametrize("engine", ENGINES)
async def test_an_empty_expression_has_a_defined_result(engine):
    assert await Job("data_mapper", engine=engine, dynamicOutputs={"x": ""}).outputs() == {
        "x": None
    }
    found = await Job("data_extractor", engine=engine, default="unused").outputs(data=DATA)
    assert (found["data"], found["success"], found["match_count"]) == (DATA, True, 0)


async def test_a_mapper_gives_each_output_its_expression():
    job = Job("data_mapper", dynamicInputs=["a", "b"], dynamicOutputs={"sum": "a + b", "five": 5})
    assert await job.outputs(a=1, b=2) == {"sum": 3, "five": 5}


@pytest.mark.parametrize(
    ("kind", "config", "named"),
    [
        pytest.param(
            "data_mapper",
            {"dynamicOutputs": {"good": "1", "bad": "missing"}},
            ["output bad", "missing"],
            marks=rule("LANG-21"),
        ),
        pytest.param(
            "data_extractor",
            {"engine": "expression_language", "path": "1 / 0", "default": "unused"},
            ["'1 / 0'", "expression"],
            marks=rule("LANG-22"),
        ),
        pytest.param(
            "data_shaper",
            {"engine": "twig", "mapping": {"x": "{{ 1 / 0 }}"}},
            ["'{{ 1 / 0 }}'", "twig"],
            marks=rule("LANG-25"),
        ),
        pytest.param(
            "prompt_template", {"template": "{{ 1 / 0 }}"}, ["zero"], marks=rule("LANG-26")
        ),
    ],
)
@rule("LANG-29")
async def test_an_expression_error_fails_the_job_for_its_error_edge(kind, config, named):
    message = (await Job(kind, **config).error()).lower()
    assert [each for each in named if each not in message] == []


@rule("LANG-23", "LANG-24", "LANG-29")
@pytest.mark.parametrize(
    ("config", "data", "count"),
    [
        ({"path": "$.items[*].id"}, 1, 2),
        ({"path": "$.items[*].id", "extract_all": True}, [1, 2], 2),
        ({"path": "$.items[*].id", "engine": "property_path"}, [1, 2], 2),
        ({"path": "items"}, DATA["items"], 1),
        ({"path": "$.none"}, None, 1),
        ({"path": "zero"}, 0, 1),
        ({"path": "$.missing"}, "fallback", 0),
    ],
)
async def test_an_extractor_gives_a_match_and_its_default_only_on_a_miss(config, data, count):
    found = await Job("data_extractor", default="fallback", **config).outputs(data=DATA)
    assert (found["data"], found["match_count"], found["success"]) == (data, count, count > 0)
    assert found["is_jsonpath"] is config["path"].startswith("$")


@rule("LANG-25")
async def test_a_shaper_reads_sentinels_before_paths():
    sources = ["_NULL_", "_EMPTY_ARRAY_", "_EMPTY_OBJECT_", "_LITERAL: _NULL_", "zero", 7]
    ids = {"_source": "items", "_each": {"key": "id"}}
    job = Job("data_shaper", mapping={"all": sources, "ids": ids, "at": "_NOW_"})
    shaped = (await job.outputs(data=DATA | {"_NULL_": 1}))["data"]
    assert datetime.fromisoformat(shaped.pop("at")).tzinfo
    assert shaped == {"all": [None, [], {}, " _NULL_", 0, 7], "ids": [{"key": 1}, {"key": 2}]}


async def test_a_shaper_reports_fails_or_ignores_a_broken_schema_by_its_mode():
    def job(mode, schema={"required": ["y"]}):
        return Job("data_shaper", mapping={"x": "zero"}, schema=schema, validationMode=mode)

    soft = await job("soft").outputs(data=DATA)
    assert (soft["data"], soft["valid"], len(soft["errors"])) == ({"x": 0}, False, 1)
    assert (await job("none").outputs())["valid"] is True
    assert "'y' is a required property" in await job("strict").error()
    assert "not a JSON Schema" in await job("soft", {"type": "mixed"}).error()


async def test_a_mapping_that_multiplies_its_work_or_its_data_is_stopped(monkeypatch):
    copies = Job("data_shaper", mapping={"x": {"_source": [1] * 10_000, "_each": "_NOW_"}})
    assert (await copies.run(max_bytes=1000)).message.startswith("its output is 1,0")
    large = Job("data_shaper", mapping={"x": {"_source": "items", "_each": "id"}})
    inputs = {"data": {"items": [{"id": 1, "rest": "x" * 2000}]}}
    assert isinstance(await large.run(inputs, max_bytes=1000), Completed)

    monkeypatch.setattr(mapping, "MAX_CPU_SECONDS", 0.05)
    endless = {}
    for _ in range(20):
        endless = {"_source": [1] * 10, "_each": endless}
    assert "CPU time" in await Job("data_shaper", mapping={"x": endless}).error()


@pytest.mark.parametrize(
    ("mode", "merged"), [("array", [2, None]), ("object", {"b": 2, "a": None})]
)
async def test_merge_follows_the_order_of_its_ports(mode, merged):
    job = Job("merge", dynamicInputs=["b", "unwired", "a"], output_mode=mode)
    assert await job.outputs(a=None, b=2) == {"merged": merged}


async def test_a_templates_dynamic_inputs_are_its_variables():
    job = Job("prompt_template", template="{{ a }} {{ b }}", dynamicInputs=[{"name": "a"}])
    assert (await job.outputs(a=1, variables={"a": 0, "b": 2}))["prompt"] == "1 2"

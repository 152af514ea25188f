"""Workflows with one wrong value somewhere inside, where no OpenAPI schema reaches."""

import json
import random

import pytest

from tests.api.drafts import draft, drawn, port

ODD = [None, True, -1, 2**70, 1.5, "", "\ud83d", [], [None], [[]], {}, {"a": {}}]
SAMPLE = 12


def rich():
    gateway = drawn("g", "switch_gateway", branches=[{"name": "x", "value": 1}], maxRetries=1)
    gateway["data"]["config"]["ports"] = {"outputs": [{"id": "error", "exposed": True}]}
    text = {"type": "string", "title": "T", "x-data-type": "string"}
    entry = {"name": "in", "node_id": "a", "port": "text", "title": "In", "examples": ["x"]}
    document = draft(
        metadata={"tags": ["t"], "orchestrator_settings": {"type": "flowdrop_runtime:synchronous"}},
        input_ports=[entry | {"required": True, "schema": text}],
        output_ports=[{"name": "out", "node_id": "b", "port": "result"}],
        parameter_schema={"type": "object", "properties": {"in": text}, "required": ["in"]},
        schema_version="1.0.0",
        description="",
        created=1,
        config={},
    )
    document["nodes"].append(gateway)
    return document


SHAPES = {
    "standard": rich(),
    "editor": draft(interface={"inputs": [port("in", "a", "text", schema={"type": "string"})]}),
    "short": {
        "id": "flow",
        "name": "Flow",
        "inputs": {"n": "a.value"},
        "nodes": {"a": {"type": "step", "label": "A"}, "b": "step"},
        "edges": ["a.result -> b.value"],
    },
}


def places(value, path=()):
    members = value.items() if isinstance(value, dict) else enumerate(value)
    for key, member in members:
        yield (*path, key)
        if isinstance(member, dict | list):
            yield from places(member, (*path, key))


def damaged(document, path, value):
    parent = document = json.loads(json.dumps(document))
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    return document


@pytest.mark.parametrize("shape", SHAPES)
async def test_none_is_a_server_error_whether_it_is_sent_or_found_in_a_file(api, shape):
    cases = [(path, value) for path in places(SHAPES[shape]) for value in ODD]
    for path, value in random.Random(1).sample(cases, SAMPLE):
        document = damaged(SHAPES[shape], path, value)
        (api.folder / "flow.json").write_text(json.dumps(document))
        for request, body in [
            ("GET /workflows?tags=t&sort=created_at", None),
            ("GET /workflows/flow", None),
            ("GET /workflows/flow/schema?annotated=true", None),
            ("GET /nodes/workflow:flow", None),
            ("GET /workflows/flow/export?format=yaml", None),
            ("POST /workflows/validate", document),
            ("PUT /workflows/flow", {"name": "Renamed"}),
            ("PUT /workflows/flow", document),
            ("POST /workflows/import", document | {"id": "copy"}),
        ]:
            reply = await api.send(request, body)
            assert not reply.is_server_error, (path, value, request)
        (api.folder / "copy.json").unlink(missing_ok=True)


async def test_a_contract_that_is_no_schema_is_not_published(api):
    (api.folder / "flow.json").write_text(json.dumps(draft(parameter_schema=True)))
    assert (await api.send("GET /workflows/flow/schema")).json()["parameter_schema"] is None

"""Replies against the editor's own OpenAPI document, in the folder that FLOWDROP_EDITOR_API names.

That document is older than the specification. Each place where the two differ is listed here.
"""

import json
import os
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from tests.api.drafts import draft, port
from tests.api.server import operation_of, served
from tests.support.runs import ends, eventually
from tests.support.steps import Steps

FOLDER = os.environ.get("FLOWDROP_EDITOR_API")
__test__ = bool(FOLDER)

LEFT_OUT = "agentspec"
OVERRULED = {
    r"configSchema\.properties\.[\w.]+: 'type' is a required": "SCH-35: no type means any value",
    r"^execute\w+ data.status: 'queued'": "ORC-12",
    r"^get(Pipeline|Execution)\w* (data.)?status: 'paused'": "INT-5",
    r"^get(Pipeline|Execution) \S+\.status: 'interrupted'": "INT-2",
    r"^get(Pipeline|Execution) node_statuses\S+: None is not": "PIPE-4",
    r"^get(Pipeline|Execution) jobs\S+: None is not": "PIPE-7",
    r"Interrupts? data\S*: '(allowCancel|config|executionId)' is a required": "INT-22",
}


@pytest.fixture(scope="module")
def theirs():
    return yaml.safe_load((Path(FOLDER) / "openapi.yaml").read_bytes())


@pytest.fixture(scope="module")
async def replies(temporal_server, tmp_path_factory):
    """Of a session with the editor: each request, with its reply."""
    folder, steps, made = tmp_path_factory.mktemp("editor"), Steps(), []
    async with served(temporal_server, folder, nodes=[steps.node]) as api:

        async def send(request, body=None):
            made.append((request, reply := await api.send(request, body)))
            return reply.json().get("data")

        for path in ("health", "system/config", "system/version", "port-config", "categories"):
            await send(f"GET /{path}")
        interface = {"inputs": [port("text", "a", "text")], "outputs": [port("out", "b", "result")]}
        saved = await send("POST /workflows", draft(interface=interface, tags=["new"]))
        await send("PUT /workflows/flow", saved)
        await send("POST /workflows/validate", saved)
        short = {"id": "short", "nodes": {"a": "step", "b": "step"}, "edges": ["a -> b"]}
        await send("POST /workflows/import", short)
        for path in ("nodes", "nodes/step", "workflows", "workflows/flow", "workflows/flow/export"):
            await send(f"GET /{path}")
        await send("GET /workflows/short/export")

        id = (await send("POST /workflows/flow/execute", {"inputs": {}}))["execution_id"]
        await ends(api.test.flowdrop.run(id))
        await send(f"POST /pipeline/{id}/execute", {"inputs": {}, "options": {"timeout": 5}})
        await eventually(lambda: api("GET /workflow/flow/pipelines"))
        await send("GET /workflow/flow/pipelines")
        await send("GET /executions")
        for path in ("executions/{}", "executions/{}/logs", "pipeline/{}", "pipeline/{}/logs"):
            await send(f"GET /{path.format(id)}")
        await send(f"GET /pipeline/{id}/status")

        session = await send("POST /workflows/flow/playground/sessions", {"name": "Mine"})
        chat = f"/playground/sessions/{session['id']}"
        (folder / "flow.json").write_text('{"nodes": {"ask": "confirmation"}}')
        said = f"/messages/{(await send(f'POST {chat}/messages', {'content': 'Go'}))['id']}"
        await eventually(lambda: api(f"GET {chat}/interrupts"))
        for path in ("", "/messages", said, f"{said}/status", "/interrupts"):
            await send(f"GET {chat}{path}")
        await send("GET /workflows/flow/playground/sessions")
        await send(f"POST {chat}/stop")
        await send(f"DELETE {chat}")
        await send("DELETE /workflows/flow")

        for request in (
            "POST /interrupts/{prompt}",
            "POST /interrupts/{prompt}/cancel",
            "POST /executions/{run}/cancel",
            "POST /pipeline/{run}/stop",
        ):
            prompt = await api.resting(run := await api.launch("nodes: {ask: confirmation}", "ask"))
            await send(f"GET /interrupts/{prompt['id']}")
            for path in ("pipelines/{}/interrupts", "pipeline/{}", "pipeline/{}/status"):
                await send(f"GET /{path.format(run.id)}")
            await send(request.format(prompt=prompt["id"], run=run.id), {"value": True})
    return made


def faults(schema, value):
    """Each as its place, with `*` for an index, and what is wrong there."""
    for error in Draft7Validator(schema).iter_errors(value):
        place = ".".join("*" if isinstance(part, int) else part for part in error.absolute_path)
        if not (error.instance is None and error.schema.get("nullable")):
            yield f"{place}: {error.message}"


def unexplained(found):
    return sorted(each for each in found if not any(re.search(form, each) for form in OVERRULED))


def test_replies_fit_unless_the_specification_overrules(theirs, replies):
    found = set()
    for request, reply in replies:
        operation, body = operation_of(theirs, *request.split()), reply.json()
        promised = operation["responses"][str(reply.status_code)]["content"]["application/json"]
        if operation["operationId"] in ("getPipeline", "getExecution"):
            body = body["data"]  # PIPE-1 puts it in an envelope
        schema = promised["schema"] | {"components": theirs["components"]}
        found |= {f"{operation['operationId']} {each}" for each in faults(schema, body)}
    assert unexplained(found) == []
    assert [form for form in OVERRULED if not any(re.search(form, each) for each in found)] == []


def test_every_route_of_the_editor_was_called(theirs, replies):
    called = {operation_of(theirs, *request.split())["operationId"] for request, _ in replies}
    wanted = {
        operation["operationId"]
        for path, methods in theirs["paths"].items()
        for operation in methods.values()
        if not re.search(LEFT_OUT, path) and "operationId" in operation
    }
    assert called == wanted


def test_an_export_is_a_file_of_the_editor(replies):
    schema = json.loads((Path(FOLDER) / "workflow.schema.json").read_bytes())
    exports = [reply.json() for request, reply in replies if request.endswith("/export")]
    assert [unexplained(faults(schema, each)) for each in exports] == [[], []]

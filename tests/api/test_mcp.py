"""`/mcp`, through the official client."""

import asyncio
import json
import re
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from fastapi import FastAPI
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from sse_starlette.sse import AppStatus

from flowdrop_temporal.api.mcp.tools import tool_name
from flowdrop_temporal.nodes.mcp.wire import IDEMPOTENCY_KEY
from tests.api.server import bearer
from tests.support.processes import Cli
from tests.support.runs import PATIENCE, eventually

ECHO = """
description: Gives an order back.
inputs:
  order: {to: a.value, type: integer, minimum: 1, required: true, description: Its number.}
  note: {to: b.value, type: string}
outputs: {same: a.result}
nodes: {a: step, b: step}
"""
CHAT = "nodes: {hear: chat_input, say: chat_output}\nedges: [hear.message -> say.message]"
ASKING = """
outputs: {name: ask.text}
nodes: {ask: {type: text_input_interrupt, message: Who is it for}}
"""
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


@asynccontextmanager
async def connected(api, role="operator", path="/mcp", **options):
    async with (
        httpx2.AsyncClient(headers=bearer(role), trust_env=False, timeout=PATIENCE) as http,
        Client(streamable_http_client(api.origin + path, http_client=http), **options) as client,
    ):
        yield client


def serve(api, **workflows):
    for id, text in workflows.items():
        (api.folder / f"{id}.yml").write_text(text)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_workflow_is_a_tool_with_its_inputs_and_outputs(api, mode):
    serve(api, echo=ECHO, chat=CHAT, broken="nodes: {a: no_such_type}")
    async with connected(api, mode=mode) as client:
        tools = {each.name: each for each in (await client.list_tools()).tools}
        echoed = await client.call_tool("echo", {"order": 42, "note": None})
        said = await client.call_tool("chat", {"message": 'Grüezi "you"'})

    assert list(tools) == ["chat", "echo", "get_run_result"]
    assert tools["echo"].description == "Gives an order back."
    assert tools["echo"].input_schema == {
        "type": "object",
        "properties": {
            "order": {"type": "integer", "minimum": 1, "description": "Its number."},
            "note": {"type": "string"},
        },
        "required": ["order"],
    }
    assert tools["chat"].input_schema["required"] == ["message"]
    data = echoed.structured_content
    assert (echoed.is_error, data["status"], data["outputs"]) == (False, "completed", {"same": 42})
    assert json.loads(echoed.content[0].text) == data
    assert said.content[0].text == 'Grüezi "you"'
    launch = await api.test.flowdrop.run(data["run_id"]).launch()
    assert (launch.launchers, launch.inputs) == (["the operator"], {"order": 42})


async def test_a_wrong_call_starts_nothing_and_says_why(api, steps):
    serve(api, echo=ECHO, chat=CHAT, broken="nodes: {a: no_such_type}")
    other = await api.launch("nodes: {a: chat_output}")
    before = len(steps.ran)
    async with connected(api) as client:
        for name, arguments, cause in [
            ("echo", {}, "order is required"),
            ("echo", {"order": "7"}, "order must be of type integer"),
            ("echo", {"order": 7, "message": "hi"}, "'message' is not an input"),
            ("chat", {}, "`message` must be given"),
            ("broken", {}, "no_such_type"),
            ("get_run_result", {}, "run_id"),
            ("get_run_result", {"run_id": other.id}, "No tool here has started"),
            ("get_run_result", {"run_id": "mcp-" + "0" * 32}, "There is no run"),
        ]:
            result = await client.call_tool(name, arguments)
            assert (result.is_error, cause in result.content[0].text) == (True, True), result
        with pytest.raises(MCPError, match="There is no tool 'nowhere'"):
            await client.call_tool("nowhere")
    assert len(steps.ran) == before


async def test_a_failed_or_cancelled_run_is_a_tool_error(api, steps):
    serve(api, fails="nodes: {pay: step}", asking=ASKING)
    steps.failures["pay"] = 1
    async with connected(api) as client:
        failed = await client.call_tool("fails")
        id = (await client.call_tool("asking")).structured_content["run_id"]
        await api.test.flowdrop.run(id).cancel("a duplicate")
        cancelled = await client.call_tool("get_run_result", {"run_id": id})
    assert (failed.is_error, cancelled.is_error) == (True, True)
    assert failed.content[0].text.endswith("failed at pay: the vendor is down")
    assert cancelled.content[0].text == f"The run {id} was cancelled: a duplicate"


async def test_a_caller_is_told_of_a_prompt_in_a_sub_workflow(api):
    serve(api, asking=ASKING, above="nodes: {below: 'workflow:asking'}")
    async with connected(api) as client:
        assert "Who is it for" in (await client.call_tool("above")).content[0].text


async def test_a_caller_comes_back_for_a_run_that_waits_for_a_person(api):
    serve(api, asking=ASKING)
    async with connected(api) as client:
        waiting = await client.call_tool("asking")
        id = waiting.structured_content["run_id"]
        again = await client.call_tool("get_run_result", {"run_id": id, "wait_seconds": 0})
    assert (waiting.is_error, waiting.structured_content["status"]) == (False, "waiting")
    assert re.search(f"Who is it for.*get_run_result.*{id}", waiting.content[0].text)
    assert again.structured_content == waiting.structured_content

    prompt = await api.resting(api.test.flowdrop.run(id))
    assert prompt["id"] not in waiting.model_dump_json()
    await api(f"POST /interrupts/{prompt['id']}", {"value": "Ada"})
    async with connected(api) as client:
        result = await client.call_tool("get_run_result", {"run_id": id})
    assert result.structured_content["outputs"] == {"name": "Ada"}


async def test_a_caller_cannot_approve_its_own_run(api):
    serve(api, paying="nodes: {sign_off: {type: approval, message: Pay it}}")
    async with connected(api, "admin") as client:
        id = (await client.call_tool("paying")).structured_content["run_id"]
    vote = f"POST /interrupts/{(await api.resting(api.test.flowdrop.run(id)))['id']}"
    assert await api.refusal(vote, {"value": True}, role="admin") == (403, "SELF_APPROVAL")
    await api(vote, {"value": True}, role="approver")


@pytest.mark.parametrize("cause", ["its time is up", "the server is stopping"])
async def test_a_caller_comes_back_for_a_slow_run(api, steps, monkeypatch, cause):
    serve(api, echo=ECHO)
    steps.hold("a")
    async with connected(api) as client:
        with monkeypatch.context() as patch:
            is_stopping = "stopping" in cause
            patch.setattr("flowdrop_temporal.api.mcp.tools.MAX_WAIT_SECONDS", 1000 * is_stopping)
            patch.setattr(AppStatus, "should_exit", is_stopping)
            slow = (await client.call_tool("echo", {"order": 7})).structured_content
        assert slow["status"] == "running"
        steps.release("a")
        result = await client.call_tool("get_run_result", {"run_id": slow["run_id"]})
    assert result.structured_content["outputs"] == {"same": 7}


async def test_a_run_goes_on_when_its_caller_hangs_up_and_a_repeat_finds_it(api, steps):
    serve(api, once="nodes: {charge: step}")
    steps.hold("charge")
    async with connected(api) as client:
        first = asyncio.create_task(client.call_tool("once", meta={IDEMPOTENCY_KEY: "k"}))
        await eventually(lambda: "charge" in steps.ran)
        first.cancel()
        await asyncio.wait([first])
        steps.release("charge")
        repeat = await client.call_tool("once", meta={IDEMPOTENCY_KEY: "k"})
        assert (repeat.structured_content["status"], steps.ran.count("charge")) == ("completed", 1)
        await client.call_tool("once")
    assert steps.ran.count("charge") == 2


async def test_only_an_operator_may_use_it(api):
    expected = {None: 401, "stranger": 401, "operator": 200}
    for role in (*expected, "viewer", "author", "approver", "callback"):
        reply = await api.http.post(f"{api.origin}/mcp", json=LIST, headers=bearer(role))
        assert reply.status_code == expected.get(role, 403), role
        assert "mcp-session-id" not in reply.headers
    for method in ("GET", "DELETE"):
        reply = await api.http.request(method, f"{api.origin}/mcp", headers=bearer("operator"))
        assert reply.status_code == 405


async def test_mounted_and_with_no_tokens_it_refuses_other_sites(own_api):
    async with own_api(inside=FastAPI()) as api:
        serve(api, chat=CHAT)
        for path in ("/mcp", "/mcp/"):
            async with connected(api, None, path) as client:
                assert (await client.call_tool("chat", {"message": "hi"})).content[0].text == "hi"
        for headers in ({"Origin": "https://other.test"}, {"Host": "other.test"}):
            reply = await api.http.post(f"{api.origin}/mcp", json=LIST, headers=headers)
            assert reply.status_code == 403


async def test_without_the_extra_it_says_what_to_install(api, monkeypatch):
    monkeypatch.setitem(sys.modules, "flowdrop_temporal.api.mcp.server", None)
    with pytest.RaisesGroup(
        pytest.RaisesExc(MCPError, match=r"pip install 'flowdrop-temporal\[agents\]'"),
        flatten_subgroups=True,
    ):
        async with connected(api):
            pass


async def test_the_api_and_the_worker_start_without_importing_the_package():
    program = "import sys, flowdrop_temporal.api.app, flowdrop_temporal.worker.plugin\n"
    program += "print([name for name in ('mcp', 'mcp_types') if name in sys.modules])"
    async with Cli().start("-c", program, command=[sys.executable]) as running:
        assert (await running.done()).out == "[]\n"


def test_every_id_has_a_name_of_its_own_that_providers_take():
    ids = ["a_b", "a.b", "a b", "get_run_result", "注文", "x" * 64, "x" * 65, "x" * 66]
    names = [tool_name(id) for id in ids]
    assert (names[0], names[5]) == (ids[0], ids[5])
    assert len({*names, "get_run_result"}) == len(ids) + 1
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)

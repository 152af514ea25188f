"""An agent with the tools of servers made with the official package, and of another `serve`."""

import json
import sys
from pathlib import Path

import pytest

from flowdrop_temporal.cli import hosting
from flowdrop_temporal.testing import ToolCall
from tests.api.server import TOKENS, bearer, served
from tests.support import mcp_shop
from tests.support.flows import flow
from tests.support.runs import ends, eventually, histories

KEY = "shop-key-0123456789"
HELPER = """
outputs: {answer: helper.text}
nodes:
  helper: {type: agent, message: Help me}
  reading: {type: mcp_tools, server: shop, only: [find_order]}
  paying: {type: mcp_tools, server: shop, only: [refund], requiresConfirmation: require}
edges: [reading.tool -> helper.tool, paying.tool -> helper.tool]
"""
ANY_TOOL = """
nodes: {helper: {type: agent, message: Help me}, all: {type: mcp_tools, server: shop}}
edges: [all.tool -> helper.tool]
"""


@pytest.fixture(params=["stdio", "http", "sse"])
async def shop(request, monkeypatch):
    """The entry of a server that is up, or that can be started."""
    if request.param == "stdio":
        program = Path(mcp_shop.__file__)
        yield {"command": sys.executable, "args": [str(program)], "env": {"SHOP_KEY": KEY}}
        return
    monkeypatch.setenv("SHOP_KEY", KEY)
    server, listener = mcp_shop.new_server(), hosting.listen("127.0.0.1", 0)
    app = server.sse_app() if request.param == "sse" else server.streamable_http_app()
    url = hosting.url_of(listener) + ("/sse" if request.param == "sse" else "/mcp")
    async with mcp_shop.started(app), hosting.serving(app, listener):
        yield {"url": url, "headers": {"X-Key": "${SHOP_KEY}"}}


async def test_an_agent_calls_a_servers_tools_and_a_gate_shows_the_call(
    flowdrop_test, scripted_model, shop
):
    scripted_model.say(
        [
            ToolCall("find_order", {"order": 7}),
            ToolCall("find_order", {"order": 404}),
            ToolCall("find_order", {"order": "seven"}),
            ToolCall("close_shop"),
        ],
        ToolCall("refund", {"order": 7}),
        "Done.",
    )
    async with flowdrop_test(mcp_servers={"mcpServers": {"shop": shop}}) as test:
        run = await test.start(flow(HELPER))
        gate = await test.waiting(run, "paying")
        assert gate["context"]["arguments"] == {"name": "refund", "arguments": {"order": 7}}
        await test.answer(run, "paying", True)
        assert (await ends(run)).outputs == {"answer": "Done."}
        events = [event for each in await histories(test.flowdrop) for event in each.events]

    offered = scripted_model.requests[0].tools
    assert list(offered) == ["find_order", "refund"]
    assert offered["find_order"]["description"] == "Looks an order up."
    assert offered["find_order"]["parameters"]["required"] == ["order"]
    found, missing, unfit, unlisted, refunded = scripted_model.requests[-1].said("tool")
    assert json.loads(found) == {"order": 7, "total": 20}
    assert missing.startswith("Error: ") and missing.endswith("there is no order 404")
    assert "must be of type integer" in unfit
    assert "not an available tool" in unlisted
    assert refunded == "refund 1 of order 7, by <secret>"
    assert not any(KEY.encode() in event.SerializeToString() for event in events)


async def test_a_server_that_cannot_be_listed_fails_the_run_before_any_model_call(
    flowdrop_test, scripted_model
):
    async with flowdrop_test() as test:
        result = await ends(await test.start(flow(ANY_TOOL)), "failed")
    assert result.metadata["error"]["code"] == "unknown_mcp_server"
    assert scripted_model.requests == []


async def test_an_agent_calls_a_workflow_of_another_server_and_comes_back_for_its_result(
    flowdrop_test, scripted_model, temporal_server, tmp_path
):
    (tmp_path / "ship.yml").write_text(
        "inputs: {what: ask.message}\noutputs: {shipped: ask.confirmed}\nnodes: {ask: confirmation}"
    )

    def script(request):
        if not (told := request.said("tool")):
            return ToolCall("ship", {"what": "Ship order 7?"})
        latest = json.loads(told[-1])
        if latest["status"] == "completed":
            return json.dumps(latest["outputs"])
        return ToolCall("get_run_result", {"run_id": latest["run_id"]})

    scripted_model.follow(script)
    async with served(temporal_server, tmp_path, tokens=TOKENS) as theirs:
        entry = {"url": f"{theirs.origin}/mcp", "headers": bearer("operator")}
        async with flowdrop_test(mcp_servers={"shop": entry}) as test:
            run = await test.start(flow(ANY_TOOL))
            await eventually(lambda: len(scripted_model.requests) > 1)
            waiting = json.loads(scripted_model.requests[1].said("tool")[0])
            await theirs.test.answer(theirs.test.flowdrop.run(waiting["run_id"]), "ask", True)
            result = await ends(run)
    assert "Ship order 7?" in waiting["note"]
    assert result.results["helper"]["text"] == '{"shipped": true}'

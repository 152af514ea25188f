"""`mcp_tools` and its listing, against real servers on pipes and on loopback."""

import asyncio
import json
import logging
import os
import signal
import socket
import sys
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace

import pytest

from flowdrop_temporal import Settings
from flowdrop_temporal.core.limits import MAX_INLINE_BYTES
from flowdrop_temporal.jobs.outcomes import Completed
from flowdrop_temporal.jobs.tasks import RunInfo, Task
from flowdrop_temporal.nodes.mcp import results, transports
from flowdrop_temporal.nodes.registry import executors_of
from flowdrop_temporal.nodes.runner import JobRunner
from tests.support import odd_mcp_server
from tests.support.flows import plan_of
from tests.support.jobs import RUN_KEY
from tests.support.odd_mcp_server import NAMES, OddHttpServer, text
from tests.support.runs import eventually

CONNECTION = "flowdrop_temporal.nodes.mcp.connection"
KEY = "sk-live-0123456789"
NODES = {
    node.id: node
    for node in plan_of(
        """
        nodes: {it: {type: mcp_tools, server: odd}, use: flowdrop_node_processor_tool_invoke}
        edges: [it.tool -> use.tool]
        """
    ).nodes
}


def stdio(*args, **more):
    return {"command": sys.executable, "args": ["-S", odd_mcp_server.__file__, *args], **more}


class Worker:
    """Each method gives the job's output, or its failure as `code: message`."""

    def __init__(self, runner):
        self._runner = runner

    async def listing(self, **settings):
        return await self._job("it.list", settings, {})

    async def call(self, name, arguments={}, **settings):
        return await self._job("it", settings, {"name": name, "arguments": arguments})

    async def facts(self):
        return json.loads(await self.call("whoami"))

    async def _job(self, id, settings, inputs):
        node = replace(NODES[id], settings=NODES[id].settings | settings)
        run = RunInfo("run", "test", RUN_KEY, MAX_INLINE_BYTES, traceparent="", mask_key="k" * 16)
        outcome = await self._runner.run(run, Task("job", node, inputs))
        if isinstance(outcome, Completed):
            return next(iter(outcome.outputs.values()))
        assert not outcome.escaped, outcome
        return f"{outcome.code}: {outcome.message}"


@asynccontextmanager
async def working(server, **settings):
    runner = JobRunner(executors_of([]), Settings(mcp_servers={"odd": server}, **settings))
    async with aclosing(runner):
        yield Worker(runner)


@pytest.fixture(scope="module")
async def worker():
    async with working(stdio(env={"API_KEY": KEY})) as worker:
        yield worker


@pytest.fixture
def web():
    with OddHttpServer() as server:
        yield server


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


async def test_every_page_is_listed_and_only_chooses_among_the_tools(worker):
    assert [each["name"] for each in await worker.listing()] == list(NAMES)
    assert await worker.listing(only=["files.read"], prefix="crm_") == [
        {
            "name": "crm_files.read",
            "description": "",
            "parameters": {"type": "object", "properties": {}},
        }
    ]
    called = json.loads(await worker.call("crm_files.read", only=["files.read"], prefix="crm_"))
    assert called["params"]["name"] == "files.read"
    assert "has no tool 'gvie', only: give, whoami" in await worker.listing(only=["gvie"])
    assert (await worker.call("die", only=["give"])).startswith("unknown_mcp_tool")


async def test_a_list_with_no_end_is_refused():
    async with working(stdio("endless")) as worker:
        assert (await worker.listing()).startswith("limit_exceeded")


async def test_a_workflow_can_name_only_a_listed_server(worker):
    assert await worker.listing(server="/bin/sh") == (
        "unknown_mcp_server: '/bin/sh' is not in this worker's FLOWDROP_MCP_SERVERS, which has: odd"
    )


def blocks(*texts, structured=None):
    content = [{"type": "text", "text": each} for each in texts]
    return {"content": content} | ({"structuredContent": structured} if structured else {})


@pytest.mark.parametrize(
    ("result", "read"),
    [
        (blocks("a", "b"), "a\nb"),
        (blocks(), "The tool succeeded, and gave no content."),
        (blocks(structured={"né": 1}), '{"né":1}'),
        (blocks('{"n": 1}', structured={"n": 1}), '{"n": 1}'),
        (blocks("7", structured={"result": "7"}), "7"),
        (blocks("1", "2", structured={"result": [1, 2]}), "1\n2"),
        (blocks("Found one.", structured={"id": 7}), 'Found one.\n{"id":7}'),
        (blocks("a\nb", structured={"content": "a\nb"}), "a\nb"),
        (blocks("Hello", structured={"id": 7, "said": ["Hello"]}), '{"id":7,"said":["Hello"]}'),
        (text("no such order") | {"isError": True}, "mcp_tool_error: no such order"),
        (blocks() | {"isError": True}, "mcp_tool_error: the tool failed, and gave no reason"),
        (
            {
                "content": [{"type": "image", "data": "AAAAAA==", "mimeType": "image/png"}],
                "structuredContent": {"data": "AAAAAA=="},
            },
            '[Left out, as it is not text: image, image/png, 4 bytes]\n{"data":"[Left out]"}',
        ),
        ({"content": [{"type": "resource", "resource": {"uri": "a:b", "text": "c"}}]}, "c"),
        (
            {"content": [{"type": "resource", "resource": {"uri": "a:b", "blob": "AAAA"}}]},
            "[Left out, as it is not text: resource, a:b, 3 bytes]",
        ),
        ({"content": [{"type": "resource_link", "uri": "a:b", "name": "c"}]}, "[Link to c, a:b]"),
        (
            {"content": 7},
            "mcp_error: the MCP server 'odd' gave an answer that is not valid MCP."
            " The call may have had effect",
        ),
    ],
)
async def test_what_a_model_reads_of_a_result(worker, result, read):
    assert await worker.call("give", {"result": result}) == read


async def test_a_refusal_by_the_protocol_is_passed_on(worker):
    assert await worker.call("refuse") == "mcp_error: the MCP server 'odd' says: I will not"


async def test_a_long_result_is_cut_and_leaves_no_part_of_a_secret(worker):
    long = "x" * (results.MAX_CHARS - 10) + KEY + "y" * 2_000_000
    read = await worker.call("give", {"result": text(long)})
    assert read.endswith(
        "x<secret>yy\n[The result is cut here, after 100,000 of 2,099,998 characters.]"
    )


async def test_half_a_surrogate_pair_costs_no_connection(worker):
    pid = (await worker.facts())["pid"]
    facts = json.loads(await worker.call("whoami", {"text": "a\ud83d"}))
    assert (facts["params"]["arguments"], facts["pid"]) == ({"text": "a\ufffd"}, pid)


async def test_a_process_gets_its_own_variables_and_none_of_the_workers(
    monkeypatch, tmp_path, caplog
):
    caplog.set_level(logging.DEBUG, "flowdrop_temporal")
    monkeypatch.setenv("FLOWDROP_SECRET_BANK", "the-banks-s3cret")
    monkeypatch.setenv("OPENAI_API_KEY", "the-models-s3cret")
    monkeypatch.setenv("CRM", KEY)
    env = {"API_KEY": "${CRM}", "DEBUG": 1, "REGION": "${UNSET:-eu}"}
    async with working(stdio(env=env, cwd=str(tmp_path))) as worker:
        facts = await worker.facts()
        assert "s3cret" not in json.dumps(facts)
        assert {name: facts["env"][name] for name in env} == {
            "API_KEY": "<secret>",
            "DEBUG": "1",
            "REGION": "eu",
        }
        assert facts["cwd"] == str(tmp_path.resolve())
    assert "logs: starting with <secret>" in caplog.text
    assert KEY not in caplog.text


async def test_jobs_share_one_process_which_ends_with_the_worker():
    async with working({"command": f"{sys.executable} -S {odd_mcp_server.__file__}"}) as worker:
        [pid] = {each["pid"] for each in await asyncio.gather(*(worker.facts() for _ in range(20)))}
        assert is_alive(pid)
    assert not is_alive(pid)


async def test_a_process_that_died_is_replaced_and_its_last_call_is_not_repeated(monkeypatch):
    watched, hang_ups = transports.watched, []

    def counted(streams, hung_up):
        hang_ups.append(noticed := asyncio.Event())
        return watched(streams, lambda: (hung_up(), noticed.set()))

    monkeypatch.setattr(transports, "watched", counted)
    async with working(stdio()) as worker:
        first = (await worker.facts())["pid"]
        assert await worker.call("die") == (
            "mcp_disconnected: the MCP server 'odd' hung up before it answered."
            " The call may have had effect"
        )
        second = (await worker.facts())["pid"]
        os.kill(second, signal.SIGKILL)
        await eventually(hang_ups[1].is_set)  # a call before that would be in doubt
        assert (await worker.facts())["pid"] not in (first, second)
    assert (NODES["it"].at_most_once, NODES["it"].max_retries) == (True, 0)


async def test_after_a_timeout_a_slow_server_is_kept_and_a_stuck_one_replaced(monkeypatch):
    async with working(stdio()) as worker:
        pid = (await worker.facts())["pid"]
        assert await worker.call("ignore", timeout=0.1) == (
            "timeout: the MCP server 'odd' gave no answer in 0.1 s. The call may have had effect"
        )
        assert (await worker.facts())["pid"] == pid
        monkeypatch.setattr(f"{CONNECTION}.PROBE_SECONDS", 0.1)
        assert (await worker.call("freeze", timeout=0.1)).startswith("timeout")
        assert (await worker.facts())["pid"] != pid
    assert not is_alive(pid)


@pytest.mark.parametrize(
    ("server", "cause"),
    [
        ({"command": "/no/such"}, "it cannot be started: No such file or directory: /no/such"),
        (stdio(cwd="/no/where"), "No such file or directory: /no/where"),
        (stdio("broken", env={"API_KEY": KEY}), "no database"),
        (stdio(env={"API_KEY": "${UNSET}"}), "needs the variable UNSET, which is not set"),
    ],
)
async def test_a_process_that_cannot_start_says_why(server, cause):
    async with working(server) as worker:
        failure = await worker.listing()
    assert cause in failure
    assert KEY not in failure


async def test_a_process_that_never_answers_is_given_up(monkeypatch):
    monkeypatch.setattr(f"{CONNECTION}.CONNECT_SECONDS", 0.2)
    async with working(stdio("mute")) as worker:
        assert "is not available: it gave no answer in 0.2 s" in await worker.listing()


async def test_over_http_headers_are_sent_and_masked_and_the_session_is_closed(web):
    headers = {"Authorization": f"Bearer {KEY}", "X-Team": "red"}
    async with working({"url": web.url, "headers": headers}) as worker:
        sent = (await worker.facts())["headers"]
        assert (sent["Authorization"], sent["X-Team"]) == ("<secret>", "red")
        assert await worker.call("give", {"result": text(f"bad {KEY}")}) == "bad <secret>"
        assert len(web.sessions) == 1
    assert web.sessions == set()


@pytest.mark.parametrize("status", [404, 400])
async def test_a_lost_session_is_renewed_and_the_call_made_once(web, status):
    async with working({"url": web.url}) as worker:
        await worker.listing()
        web.sessions, web.status_of_loss = set(), status
        assert await worker.call("give", {"result": text("done")}) == "done"
    assert web.calls == ["give"]


async def test_a_call_whose_answer_is_lost_is_not_sent_again(web):
    async with working({"url": web.url}) as worker:
        assert (await worker.call("die")).startswith("mcp_disconnected")
        assert await worker.call("give", {"result": text("done")}) == "done"
    assert web.calls == ["die", "give"]


async def test_http_errors_are_named_and_the_address_is_not(web):
    async with working({"url": web.url}) as worker:
        web.status = 401
        assert await worker.listing() == (
            "mcp_unavailable: the MCP server 'odd' is not available:"
            " it gave HTTP 401, so check its headers"
        )
        web.status = None
        await worker.listing()
        for web.status, expected in [
            (403, "mcp_error: the MCP server 'odd' refused: it gave HTTP 403"),
            (429, "mcp_unavailable: the MCP server 'odd' is not available: it gave HTTP 429"),
            (502, "mcp_disconnected: the MCP server 'odd' gave HTTP 502. The call may have had"),
        ]:
            assert (await worker.call("whoami")).startswith(expected)


@pytest.mark.parametrize("type", ["http", "sse"])
async def test_a_server_that_is_down_is_unavailable(type):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/k3y"
        async with working({"url": url, "type": type}) as worker:
            failure = await worker.call("whoami")
    assert failure.startswith("mcp_unavailable: the MCP server 'odd' is not available: its url")
    assert "k3y" not in failure


async def test_without_the_extra_the_job_says_what_to_install(worker, monkeypatch):
    monkeypatch.setitem(sys.modules, CONNECTION, None)
    assert (await worker.listing()).endswith("pip install 'flowdrop-temporal[agents]'")

"""The server that commands start when none is named."""

import asyncio
import fcntl
import json
import os
import re
import signal
import socket
import sys
from pathlib import Path

import httpx
import pytest
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client

from flowdrop_temporal.client.run_index import RunIndex
from flowdrop_temporal.devserver.programs import find_temporal
from tests.support.runs import PATIENCE, eventually

ASKING = "{outputs: {sure: ask.confirmed}, nodes: {ask: confirmation}}"
HANGS_UP_ONCE = """
import socket, sys
with socket.create_server(("127.0.0.1", int(sys.argv[sys.argv.index("--port") + 1]))) as server:
    while not server.accept()[0].recv(1):
        pass
"""


@pytest.fixture
async def cli(cli):
    cli.env["TEMPORAL_ADDRESS"] = None
    yield cli
    await eventually(lambda: not is_up(cli))


def is_up(cli):
    """The server's process holds this lock for as long as it lives."""
    if not (path := Path(cli.env["FLOWDROP_HOME"], "server", "alive.lock")).is_file():
        return False
    with path.open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def port_of(cli):
    return json.loads((cli.env["FLOWDROP_HOME"] / "server" / "ports.json").read_text())["port"]


def stand_in(cli, script):
    """Puts a shell script on `PATH` as `temporal`."""
    (program := cli.cwd / "temporal").write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    cli.env["PATH"] = f"{cli.cwd}{os.pathsep}{os.environ['PATH']}"


async def test_it_is_shared_ends_with_its_last_user_and_keeps_the_runs(cli, write):
    words = ("run", write(ASKING), "--id", "one")
    async with cli.start(*words) as first, cli.start("worker") as second:  # which race to start it
        await first.says("[yes or no]")
        await second.says("Working on")
        async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
            page = await http.get(re.search(r"http://\S+/workflows/one", first.err)[0])
        assert "<html" in page.text

        first.process.kill()
        await first.process.wait()
        assert (await cli("runs", "--json")).json[0]["id"] == "one"
        client = await Client.connect(f"127.0.0.1:{port_of(cli)}")
        request = DescribeNamespaceRequest(namespace="default")
        namespace = await client.workflow_service.describe_namespace(request)
        assert namespace.config.workflow_execution_retention_ttl.ToTimedelta().days == 30
        assert await RunIndex(client).exists()

        second.process.kill()
        await eventually(lambda: not is_up(cli))

    with socket.create_server(("127.0.0.1", port_of(cli))):  # it has let go, and must move
        assert (await cli(*words, "--answer", "yes")).out == "sure: true\n"


async def test_a_server_ends_when_its_supervisor_is_killed(cli):
    code = "from flowdrop_temporal.devserver.supervisor import *; tethered(sys.argv[1:]).wait()"
    server = ("/bin/sh", "-c", "echo serving >&2; exec sleep 600")
    async with cli.start(*server, command=(sys.executable, "-c", code)) as running:
        await running.says("serving")
        running.process.kill()
        async with asyncio.timeout(PATIENCE):
            await running.done()  # which takes every process that shares the pipes to be gone


async def test_the_next_command_restarts_a_server_that_died_under_a_run(cli, write):
    temporal = await find_temporal()
    stand_in(cli, f'[ "$1" = server ] && echo $$ >"{cli.cwd}/pid"\nexec "{temporal}" "$@"')
    async with cli.start("run", write(ASKING), "--id", "one") as running:
        await running.says("[yes or no]")
        os.kill(int((cli.cwd / "pid").read_text()), signal.SIGKILL)
        await eventually(lambda: not is_up(cli))

        [prompt] = (await cli("inbox", "--json")).json
        await cli("answer", prompt["id"], "yes")
        assert (await running.done()).out == "sure: true\n"


async def test_a_server_that_listens_before_it_can_answer_is_waited_for(cli, write):
    await cli("runs")  # a first start is slowed by its set-up
    await eventually(lambda: not is_up(cli))
    early, temporal = write(HANGS_UP_ONCE, "early.py"), await find_temporal()
    stand_in(cli, f'"{sys.executable}" "{cli.cwd / early}" "$@"\nexec "{temporal}" "$@"')
    assert (await cli("runs", "--json")).json == []


async def test_a_server_that_does_not_start_is_quoted(cli):
    stand_in(cli, "echo the disk is full >&2; exit 1")
    assert "did not start: the disk is full" in await cli.refuses("runs")


async def test_a_home_that_cannot_be_used_is_named(cli, write):
    assert "FLOWDROP_HOME: cannot use" in await cli.refuses("runs", FLOWDROP_HOME=write("", "file"))

"""A command that signals many runs reports each of them, whatever goes wrong on the way."""

import asyncio
import shlex
from collections import Counter
from contextlib import asynccontextmanager

import grpc
import pytest

from flowdrop_temporal.cli.signalling import AT_ONCE
from tests.support.flows import flow
from tests.support.runs import eventually

COUNT = AT_ONCE + 2


@asynccontextmanager
async def failing(server):
    """A gateway to the server that fails from the first signal on."""
    failed = []

    class Relay(grpc.GenericRpcHandler):
        def service(self, details):
            async def relay(request, context):
                if failed or "/Signal" in details.method:
                    failed.append(details.method)
                    await context.abort(grpc.StatusCode.UNAVAILABLE, "The gateway is down.")
                try:
                    return await channel.unary_unary(details.method)(request)
                except grpc.aio.AioRpcError as error:
                    await context.abort(error.code(), error.details())

            return grpc.unary_unary_rpc_method_handler(relay)

    front, direct = grpc.aio.server(handlers=[Relay()]), [("grpc.enable_http_proxy", 0)]
    port = front.add_insecure_port("127.0.0.1:0")
    async with grpc.aio.insecure_channel(server.address, options=direct) as channel:
        await front.start()
        yield f"127.0.0.1:{port}"
        await front.stop(None)


@pytest.fixture
async def runs(test, queue):
    started = [await test.start(flow("nodes: {ask: confirmation}", queue)) for _ in range(COUNT)]

    async def are_listed():
        return len([each async for each in test.flowdrop.runs(workflow_id=queue)]) == COUNT

    await eventually(are_listed)
    return started


async def test_the_runs_that_an_outage_left_out_are_named(cli, server, queue, runs):
    async with failing(server) as address:
        done = await cli(
            "cancel", "--workflow", queue, "--json", status=2, TEMPORAL_ADDRESS=address
        )
    assert {each["id"] for each in done.json} == {run.id for run in runs}
    outcomes = Counter(each["outcome"] for each in done.json)
    assert outcomes == {"unknown (UNAVAILABLE)": AT_ONCE, "not sent": 2}
    assert "The gateway is down" in done.err


async def test_runs_are_listed_and_selected_by_their_labels(cli, flowdrop, write, queue):
    file, label = write("{id: labelled, nodes: {ask: confirmation}}"), f"case={queue} it's"
    wanted = (await cli("run", file, "--detach", "--label", label)).out.strip()
    await flowdrop.start(flow("nodes: {ask: confirmation}"), labels={"case": queue})

    async def are_listed():
        return len([each async for each in flowdrop.runs(search=queue)]) == 2

    await eventually(are_listed)
    version = (await flowdrop.run(wanted).summary()).version
    selected, listed, _ = await asyncio.gather(
        cli("cancel", "--label", label, "--started-after", "-1 hour", "--dry-run", "--json"),
        cli("runs", "--search", queue, "--version", version),
        cli("cancel", "--search", "", status=2),
    )
    assert selected.json == [{"id": wanted, "outcome": "selected"}]
    [row] = listed.out.splitlines()[1:]
    assert row.startswith(wanted) and shlex.split(row)[-2:] == [version, label]

"""The programs in workers/, and the `@node` options that say which worker runs a job."""

import asyncio
import signal
import sys
import time
from pathlib import Path

import pytest
from temporalio.api.enums.v1 import EventType
from temporalio.client import Client
from temporalio.worker import Worker

from flowdrop_temporal import FlowDrop, FlowDropPlugin, Settings, node
from flowdrop_temporal.cli.team_code import nodes_of
from tests.support.flows import flow
from tests.support.runs import ends

WORKERS = Path(__file__).parents[2] / "workers"


def program(name):
    return (sys.executable, str(WORKERS / name))


@pytest.fixture
async def flowdrop(temporal_server, cli, remote):
    settings = Settings(task_queue=cli.env["FLOWDROP_TASK_QUEUE"], trusted_hosts=[remote.host])
    plugin = FlowDropPlugin(settings=settings)
    return FlowDrop(await Client.connect(temporal_server.address, plugins=[plugin]))


@pytest.mark.parametrize("name", ["stock.py", "alongside.py"])
async def test_sigterm_lets_the_job_in_flight_finish_and_starts_no_other(
    cli, flowdrop, remote, name
):
    remote.hold("/first")
    two_calls = flow(f"""
        outputs: {{reply: first.json}}
        nodes:
          first: {{type: http_request, url: "{remote.url}/first"}}
          second: {{type: http_request, url: "{remote.url}/second"}}
        edges: [first -> second]
    """)
    async with cli.start(command=program(name)) as worker:
        run = await flowdrop.start(two_calls)
        call = await remote.call("/first")
        worker.process.send_signal(signal.SIGTERM)
        await worker.says("Beginning worker shutdown")
        call.reply(body=b'"finished"')
        assert (await worker.done()).status == 0
    assert remote.calls_to("/second") == []

    remote.on("/first", lambda call: pytest.fail("the job ran again"))
    async with Worker(flowdrop.client, task_queue=flowdrop.task_queue):
        assert (await ends(run)).outputs == {"reply": "finished"}
    assert [call.path for call in remote.calls] == ["/first", "/second"]


async def test_a_plugin_serves_one_worker_after_another_and_in_a_new_event_loop(
    temporal_server, flowdrop, remote, caplog
):
    """With four runs at once, so that their bursts have to wait for a turn."""

    @node(pure=True)
    def busy() -> None:
        began = time.thread_time()
        while time.thread_time() - began < 0.1:
            pass

    plugin = FlowDropPlugin([busy], settings=flowdrop.settings)
    chain = flow(f"""
        nodes: {{a: busy, b: busy, c: busy, call: {{type: http_request, url: "{remote.url}"}}}}
        edges: [a -> b, b -> c, c -> call]
    """)

    async def work():
        own = FlowDrop(await Client.connect(temporal_server.address, plugins=[plugin]))
        async with Worker(own.client, task_queue=own.task_queue):
            for run in await asyncio.gather(*(own.start(chain) for _ in range(4))):
                await ends(run)

    for _ in range(2):
        await asyncio.to_thread(asyncio.run, work())
    assert len(remote.calls) == 8
    assert [each.exc_info[1] for each in caplog.records if each.exc_info] == []


async def test_their_workflow_runs_ours_and_sigterm_lets_their_activity_finish(cli, flowdrop):
    client, queue = flowdrop.client, flowdrop.task_queue
    async with cli.start(command=program("alongside.py")) as worker:
        welcome = await client.start_workflow("Welcome", "grace", id=queue, task_queue=queue)
        await worker.says("Sending: Hello, Grace!")
        worker.process.send_signal(signal.SIGTERM)
        assert (await worker.done()).status == 0

    types = [event.event_type for event in (await welcome.fetch_history()).events]
    assert EventType.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_COMPLETED in types
    assert types.count(EventType.EVENT_TYPE_ACTIVITY_TASK_COMPLETED) == 2  # the launch, the mail


NODES = """
import os, time
from temporalio import activity
from flowdrop_temporal import node

@node(task_queue=QUEUE)
def where() -> str:
    return activity.info().task_queue

@node(at_most_once=True, task_queue=QUEUE)
def charge() -> None:
    os.write(2, b"charging")
    time.sleep(600)
"""


async def test_a_node_runs_on_its_own_queue_and_at_most_once_if_that_worker_dies(
    cli, flowdrop, tmp_path
):
    special = f"{flowdrop.task_queue}-special"
    nodes = NODES.replace("QUEUE", repr(special))
    (tmp_path / "special.py").write_text(nodes)
    plugin = FlowDropPlugin(nodes_of([str(tmp_path / "special.py")]), settings=flowdrop.settings)
    both = flow("{nodes: {where: where, pay: charge}, edges: [where -> pay]}")

    async with Worker(flowdrop.client, task_queue=flowdrop.task_queue):
        async with cli.start("worker", "--nodes", "special", FLOWDROP_TASK_QUEUE=special) as doomed:
            run = await FlowDrop(flowdrop.client, plugin=plugin).start(both)
            await doomed.says("charging")
        result = await ends(run, "failed")  # with no worker left that could run it again
    assert result.results["where"] == {"result": special}
    assert result.metadata["error"]["node_id"] == "pay"

"""A run that was cancelled or expired is Canceled in Temporal, and has its result all the same."""

import pytest
from temporalio.client import Client, WorkflowFailureError
from temporalio.client import WorkflowExecutionStatus as Temporal
from temporalio.worker import Worker

from flowdrop_temporal import FlowDrop, FlowDropPlugin, Settings
from tests.support.encryption import CONVERTER
from tests.support.estate import Outer
from tests.support.flows import flow
from tests.support.runs import ends, eventually, reaches

ASK = flow("{inputs: {say: ask.message}, nodes: {ask: confirmation}}", "ask")


async def test_an_expired_sub_workflow_is_canceled_and_its_parent_hears_of_it(working, remote):
    call = f"type: call_and_wait, url: '{remote.url}', expires_in: 0.1"
    brief = flow(f"nodes: {{call: {{{call}}}}}", "brief")
    async with working(workflows=[brief]) as test:
        run = await test.start(flow("nodes: {sub: 'workflow:brief'}"))
        assert (await run.result()).metadata["error"]["code"] == "sub_workflow_cancelled"
        [child] = await eventually(lambda: listed(test.flowdrop, parent=run.id, status="cancelled"))
        described = await test.flowdrop.client.get_workflow_handle(child.id).describe()
        assert described.status == Temporal.CANCELED
        child = test.flowdrop.run(child.id)
        assert await ends(child, "cancelled") == await child.result_so_far()


async def listed(flowdrop, **filters):
    return [each async for each in flowdrop.runs(**filters)]


async def test_the_teams_workflow_gets_the_result_which_its_codec_covers(temporal_server):
    plugin = FlowDropPlugin(workflows=[ASK], settings=Settings(task_queue=(id := "canceled")))
    client = await Client.connect(
        temporal_server.address, data_converter=CONVERTER, plugins=[plugin]
    )
    async with Worker(client, task_queue=id, workflows=[Outer]):
        outer = await client.start_workflow(
            Outer.run, args=["ask", {"say": "Sure?"}], id=id, task_queue=id
        )
        await eventually(lambda: listed(FlowDrop(client), parent=id))
        await reaches(run := FlowDrop(client).run(f"{id}-run"), "run.interrupted")
        await run.cancel("a private reason")
        assert await outer.result() == ["cancelled", {}]

    handle = client.get_workflow_handle(run.id)
    with pytest.raises(WorkflowFailureError) as canceled:
        await handle.result()
    assert canceled.value.cause.details[0]["metadata"]["reason"] == "a private reason"
    assert b"private" not in (await handle.fetch_history()).events[-1].SerializeToString()
    assert await run.result() == await run.result_so_far()

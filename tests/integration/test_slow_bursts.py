"""A local burst that outlasts its workflow task, which the worker then ends and begins anew."""

from datetime import timedelta

from temporalio.worker import Replayer

from flowdrop_temporal import node
from flowdrop_temporal.client.launches import packed
from flowdrop_temporal.protocol.names import RUN_WORKFLOW
from flowdrop_temporal.workflows.run import bursts
from flowdrop_temporal.workflows.run.workflow import RunWorkflow
from tests.support.flows import flow
from tests.support.runs import eventually


async def test_its_history_replays(working, monkeypatch):
    monkeypatch.setattr(bursts, "LOCAL_TIMEOUT", timedelta(minutes=1))

    @node(pure=True)
    async def slow() -> None:
        async def is_in_a_second_task():
            return (await client.get_workflow_handle("slow").describe()).history_length >= 6

        await eventually(is_in_a_second_task)

    async with working(nodes=[slow]) as test:
        client, queue = test.flowdrop.client, test.flowdrop.task_queue
        plan = test.compile(flow("{nodes: {a: slow, b: text_input}, edges: [a -> b]}"))
        launch, timeout = packed(test.flowdrop.launch(plan)), timedelta(seconds=4)
        handle = await client.start_workflow(
            RUN_WORKFLOW, launch, id="slow", task_queue=queue, task_timeout=timeout
        )
        assert (await handle.result())["status"] == "completed"
    await Replayer(workflows=[RunWorkflow]).replay_workflow(await handle.fetch_history())

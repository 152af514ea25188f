"""Answers that keep coming while no worker is up."""

import asyncio

import pytest
from temporalio.worker import Worker

from flowdrop_temporal import FlowDrop
from flowdrop_temporal.client import rpc
from tests.support.flows import flow
from tests.support.runs import ends, reaches


@pytest.mark.parametrize("way", ["answer", "callback"])
async def test_more_than_a_history_holds_leave_the_first_its_win(
    working, cramped_server, remote, monkeypatch, way
):
    node = {
        "answer": "{type: text_input_interrupt, message: q}",
        "callback": f"{{type: call_and_wait, url: '{remote.url}'}}",
    }[way]
    async with working(cramped_server) as test:
        client, queue = test.flowdrop.client, f"{test.flowdrop.task_queue}-own"

        def send(value):
            return getattr(FlowDrop(client, task_queue=queue), way)(interrupt["id"], value)

        async with Worker(client, task_queue=queue):
            run = await FlowDrop(client, task_queue=queue).start(flow(f"nodes: {{it: {node}}}"))
            await reaches(run, "run.interrupted")
            [interrupt] = await run.interrupts()
        with monkeypatch.context() as impatient:
            impatient.setattr(rpc, "WORKER_PATIENCE", rpc.WORKER_PATIENCE / 100)
            assert not await send("first")
            assert not any(await asyncio.gather(*(send("x" * 200_000) for _ in range(40))))
        async with Worker(client, task_queue=queue):
            assert "first" in (await ends(run)).results["it"].values()

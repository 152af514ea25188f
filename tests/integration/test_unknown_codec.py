"""A client that lacks the codec of some of its namespace's runs."""

import pytest
from temporalio.client import Client

from flowdrop_temporal import FlowDrop, SettingsError
from flowdrop_temporal.testing import harness
from tests.support.encryption import CONVERTER
from tests.support.flows import flow
from tests.support.runs import eventually

ASK = flow("nodes: {ask: confirmation}")


async def test_it_lists_the_others_and_names_the_cause_for_these(flowdrop_test, temporal_server):
    async with flowdrop_test(client_options={"data_converter": CONVERTER}) as sealed:
        hidden = await sealed.start(ASK)
        prompt = await sealed.waiting(hidden, "ask")
        namespace = {"namespace": sealed.flowdrop.client.namespace}
        async with harness(temporal_server.address, client_options=namespace) as test:
            await test.waiting(shown := await test.start(ASK), "ask")

        async def both_are_listed():
            return len(await sealed.flowdrop.inbox()) == await sealed.flowdrop.count_runs() == 2

        await eventually(both_are_listed)
        plain = FlowDrop(await Client.connect(temporal_server.address, **namespace))
        assert [run.id async for run in plain.runs()] == [shown.id]
        assert len(await plain.inbox()) == 1
        for attempt in (plain.run(hidden.id).cancel, lambda: plain.answer(prompt["id"], True)):
            with pytest.raises(SettingsError, match="codec that this client lacks"):
                await attempt()
        assert await hidden.interrupts(pending=True) == [prompt]

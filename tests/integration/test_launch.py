"""The rules about starting a run, on a real Temporal."""

import pytest

from flowdrop_temporal.errors import InputError, InvalidWorkflowError, NotFoundError
from tests.support.flows import flow
from tests.support.runs import ends

rule = pytest.mark.rule
ECHO = "{inputs: {text: say.message}, nodes: {say: chat_output}}"


@rule("VAL-LAUNCH", "MAN-12", "MAN-13")
@pytest.mark.parametrize(
    ("text", "inputs", "error"),
    [
        ("{nodes: {say: chat_output}, edges: [say -> gone]}", {}, InvalidWorkflowError),
        (ECHO, {"say": {"message": "hi"}}, InputError),
    ],
)
async def test_a_refused_launch_leaves_no_run(flowdrop_test, text, inputs, error):
    async with flowdrop_test() as test:
        id = test.flowdrop.task_queue
        with pytest.raises(error):
            await test.flowdrop.start(flow(text), inputs, id=id)
        with pytest.raises(NotFoundError):
            await test.flowdrop.run(id).summary()


@rule("SG-15", "MAN-19")
async def test_a_caller_can_wait_on_any_run_and_gets_the_id_of_its_record(flowdrop_test):
    async with flowdrop_test() as test:
        result = await ends(await test.start(flow(ECHO), {"text": "hi"}))
        record = await test.flowdrop.client.get_workflow_handle(result.execution_id).describe()
        polled = await test.flowdrop.run(result.execution_id).result_so_far()
    assert (record.task_queue, result.metadata["engine"]) == (
        test.flowdrop.task_queue,
        "asynchronous",
    )
    assert polled.results["say"]["message"] == "hi"

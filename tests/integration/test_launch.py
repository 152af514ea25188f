"""The rules about starting a run, on a real Temporal."""

import pytest

from flowdrop_temporal.errors import InputError, InvalidWorkflowError, NotFoundError
from tests.api.server import served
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


async def test_a_python_callers_slips_are_named(flowdrop_test):
    async with flowdrop_test() as test:
        for unread in ("echo.yml", {"nodes": {"say": "chat_output"}}):
            with pytest.raises(TypeError, match="load_workflow"):
                await test.flowdrop.start(unread)
        with pytest.raises(InputError, match="printable characters"):
            await test.flowdrop.start(flow(ECHO), id=42)


@rule("SG-15")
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


@rule("INT-15", "MAN-19")
@pytest.mark.parametrize(
    ("body", "named"), [({"snapshot": {}}, "snapshot"), ({"wait": True}, "asynchronous")]
)
async def test_a_snapshot_or_a_wait_on_an_asynchronous_workflow_starts_nothing(
    temporal_server, tmp_path, body, named
):
    (tmp_path / "echo.yml").write_text(ECHO)
    async with served(temporal_server, tmp_path) as api:
        id = api.test.flowdrop.task_queue
        reply = await api.send("POST /workflows/echo/execute", {"id": id, **body}, role=None)
        assert (reply.is_client_error, named in reply.json()["error"]) == (True, True)
        with pytest.raises(NotFoundError):
            await api.test.flowdrop.run(id).summary()


@rule("SG-13", "SG-17")
async def test_editing_a_workflow_changes_no_run_in_flight(temporal_server, tmp_path):
    text = """
    nodes: {ask: confirmation, say: {type: chat_output, message: old, maxIterations: 2}, z: trigger}
    edges: [ask -> say, say -> z, z -> say.loop_back]
    """
    async with served(temporal_server, tmp_path) as api:
        before = await api.launch(text)
        await api.test.waiting(before, "ask")
        after = await api.launch(text.replace("old", "new").replace("2", "3"))
        for run in (before, after):
            await api.test.answer(run, "ask", True)
        replies = [(await ends(run)).replies for run in (before, after)]
    assert replies == [["old"] * 2, ["new"] * 3]

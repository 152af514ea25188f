"""The rules about starting a run, on a real Temporal."""

import uuid

import pytest

from flowdrop_temporal import ConflictError, Context, node
from flowdrop_temporal.core.errors import InputError, InvalidWorkflowError, NotFoundError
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
        with pytest.raises(InputError, match="does not begin with"):
            await test.flowdrop.start(flow(ECHO), id="flowdrop-parcel-1")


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
    edges: [ask.True -> say, say -> z, z -> say.loop_back]
    """
    async with served(temporal_server, tmp_path) as api:
        before = await api.launch(text)
        await api.test.waiting(before, "ask")
        after = await api.launch(text.replace("old", "new").replace("2", "3"))
        for run in (before, after):
            await api.test.answer(run, "ask", True)
        replies = [(await ends(run)).replies for run in (before, after)]
    assert replies == [["old"] * 2, ["new"] * 3]


TWO = "{inputs: {a: one.value, b: two.value}, nodes: {one: step, two: step}}"


async def test_a_used_id_takes_the_same_launch_and_no_other(test):
    start, id = test.flowdrop.start, test.flowdrop.task_queue
    first = await start(flow(TWO), {"a": 1, "b": {"x": 1, "y": 2}}, id=id)
    edited = flow(TWO.replace("two: step", "two: step, three: step"))
    assert (await start(edited, {"b": {"y": 2, "x": 1}, "a": 1.0}, id=id)).id == first.id

    same = {"a": 1, "b": {"x": 1, "y": 2}}
    for differs, launch in {
        "its workflow": lambda: start(flow(TWO, "other"), same, id=id),
        "its inputs": lambda: start(flow(TWO), same | {"a": True}, id=id),
        "its message": lambda: start(flow(TWO), same, id=id, message="hi"),
        "the run that it repeats": lambda: test.flowdrop.rerun(id, id=id),
    }.items():
        with pytest.raises(ConflictError, match=differs) as refused:
            await launch()
        assert refused.value.code == "ID_TAKEN"


async def test_run_with_an_id_alone_carries_on_and_with_other_inputs_is_refused(cli, tmp_path):
    text = "{inputs: {text: {to: say.message, required: true}}, nodes: {say: chat_output}}"
    (tmp_path / "echo.yml").write_text(text)
    words = ("run", "echo.yml", "--id", tmp_path.name, "--json")
    assert "text" in (await cli(*words, status=2)).out
    await cli(*words, "-i", "text=first")

    assert (await cli(*words)).json["replies"] == ["first"]
    assert (await cli(*words, "-i", "text=second", status=2)).json["error_code"] == "ID_TAKEN"


async def test_a_launch_that_temporal_has_forgotten_gets_the_same_keys_again(
    working, restless_server, temporal_server
):
    """The second server stands for the first one past its retention."""
    keys = []

    @node
    def pay(context: Context, cents: int = 0) -> None:
        keys[-1].add(context.idempotency_key)

    parent = flow("""
        inputs: {cents: own.cents}
        nodes:
          own: pay
          one: workflow:paying
          many: {type: map, workflow_id: paying, items: [{}, {}]}
    """)
    id = f"order-{uuid.uuid4()}"
    for server, cents in ((temporal_server, 1), (restless_server, 1), (temporal_server, 2)):
        keys.append(set())
        async with working(server, [pay], workflows=[flow("nodes: {it: pay}", "paying")]) as test:
            await ends(await test.flowdrop.start(parent, {"cents": cents}, id=f"{id}-{cents}"))

    first, again, other = keys
    assert (len(first), again, other & first) == (4, first, set())

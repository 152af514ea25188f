"""What a later release wrote fails a workflow task, which a newer worker takes, and no workflow."""

import gc
import json
import uuid

import pytest
from temporalio.api.common.v1 import Payload
from temporalio.client import WorkflowExecutionStatus
from temporalio.common import RawValue

from flowdrop_temporal.core.stored import FORMAT_VERSION
from flowdrop_temporal.protocol.names import RERUN_LINK_WORKFLOW, RUN_WORKFLOW
from flowdrop_temporal.protocol.payloads import pack
from flowdrop_temporal.worker.plugin import WORKFLOWS
from tests.support.flows import flow
from tests.support.runs import eventually

THIS, NEXT = (f"flowdrop/{FORMAT_VERSION + n}" for n in (0, 1))

pytestmark = pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")


@pytest.fixture(autouse=True)
def collected():
    """The SDK drops the coroutine of a workflow that it could not begin. Its warning stays here."""
    yield
    gc.collect()


def raw(content):
    data = json.dumps(content, separators=(",", ":")).encode()
    return RawValue(Payload(metadata={"encoding": b"json/plain"}, data=data))


async def start(test, type, content):
    options = {"id": str(uuid.uuid4()), "task_queue": test.flowdrop.task_queue}
    return await test.flowdrop.client.start_workflow(type, raw(content), **options)


async def is_left_to_a_newer_worker(handle):
    async def has_failed():
        events = (await handle.fetch_history()).events
        failures = (each.workflow_task_failed_event_attributes.failure for each in events)
        return any("upgrade this worker" in each.message for each in failures)

    await eventually(has_failed)
    assert (await handle.describe()).status == WorkflowExecutionStatus.RUNNING
    await handle.terminate()


@pytest.mark.parametrize("argument", [[THIS, {"novel": 1}], [NEXT, {}]], ids=["field", "format"])
async def test_the_argument_of_each_workflow_type(test, argument):
    types = WORKFLOWS.keys() - {RERUN_LINK_WORKFLOW}  # which has no argument
    for handle in [await start(test, type, argument) for type in types]:
        await is_left_to_a_newer_worker(handle)


NOVEL_WAIT = {"waiting": {"id": "id", "type": "novel"}, "job_id": "1", "node": "it", "created": 0}


async def test_a_launch_although_it_is_never_marked(test):
    launch = test.flowdrop.launch(test.flowdrop.compile(flow("nodes: {it: step}")))
    known = json.loads(pack(launch).payload.data)
    for novelty in (
        {"novel": 1},
        {"plan": known["plan"] | {"novel": 1}},
        {"version": FORMAT_VERSION + 1, "plan": "of another shape"},
        {"changes": ["novel"]},
        {"state": {"version": FORMAT_VERSION, "started": 0, "interrupts": {"id": NOVEL_WAIT}}},
        {"changes": ["novel"], "max_parallel": "unlimited"},
    ):
        await is_left_to_a_newer_worker(await start(test, RUN_WORKFLOW, known | novelty))


@pytest.mark.parametrize(
    ("name", "message"), [("novel", [THIS, {}]), ("ping", [THIS, {}])], ids=["name", "argument"]
)
async def test_a_marked_signal(working, name, message):
    types = {"Run", "Prompt", "Map", "Watchdog", "EventWait", "EventMailbox"}
    nodes = {
        "many": {"type": "map", "workflow_id": "kid", "items": [{}]},
        "it": {"type": "wait_for_event", "key": str(uuid.uuid4())},
    }
    async with working(workflows=[flow("nodes: {ask: confirmation}", "kid")]) as test:
        await test.start(flow(str({"nodes": nodes})))
        client, queue = test.flowdrop.client, test.flowdrop.task_queue

        async def one_of_each():
            listed = client.list_workflows(f"TaskQueue = '{queue}' AND ExecutionStatus = 'Running'")
            ids = {each.workflow_type.removeprefix("FlowDrop"): each.id async for each in listed}
            return ids.keys() >= types and ids.values()

        handles = [client.get_workflow_handle(id) for id in await eventually(one_of_each)]
        for handle in handles:
            await handle.signal(name, raw(message))
        for handle in handles:
            await is_left_to_a_newer_worker(handle)

"""FlowDrop as a guest among a team's own workflows, activities and client set-up."""

import uuid

import pytest
from temporalio.api.workflowservice.v1 import SetWorkerDeploymentCurrentVersionRequest
from temporalio.client import Client, WorkflowFailureError
from temporalio.client import Interceptor as ClientInterceptor
from temporalio.common import WorkerDeploymentVersion
from temporalio.service import RPCError
from temporalio.worker import (
    ActivityInboundInterceptor,
    Interceptor,
    Worker,
    WorkerDeploymentConfig,
)

from flowdrop_temporal import FlowDrop
from tests.support import estate
from tests.support.encryption import CONVERTER
from tests.support.flows import flow
from tests.support.runs import ends, eventually, histories, leaves_nothing_open, reaches

ECHO = flow("{inputs: {v: a.value}, outputs: {r: a.result}, nodes: {a: step}}", "echo")
ASKING = flow("nodes: {ask: confirmation}", "asking")


@pytest.fixture
async def queue(temporal_server):
    """Of a worker that knows nothing of FlowDrop."""
    client, name = await Client.connect(temporal_server.address), f"theirs-{uuid.uuid4()}"
    activities = [estate.score, estate.scan]
    async with Worker(client, task_queue=name, activities=activities, workflows=[estate.Onboard]):
        yield name


@pytest.fixture
async def test(working, queue):
    allowed = {"allowed_activities": [f"sc*@{queue}"], "allowed_workflows": ["Onboard"]}
    async with working(workflows=[ECHO, ASKING], **allowed) as harness:
        yield harness


def calling(kind, name, queue, more=""):
    config = (
        f"type: temporal_{kind}, name: {name}, task_queue: {queue}, retry_interval: 0.01, {more}"
    )
    return flow(f"{{outputs: {{r: it.result}}, nodes: {{it: {{{config}}}}}}}")


async def test_an_activity_is_called_with_plain_payloads_and_its_own_retries(test, queue):
    run = await test.start(calling("activity", "score", queue, "args: [{name: A, limit: 5}, 2]"))
    assert (await ends(run)).outputs == {"r": {"score": 7}}


@pytest.mark.parametrize(
    ("name", "more", "code"),
    [
        ("score", "args: [{name: A, limit: -1}, 0]", "Unknown"),
        ("score", "args: [{name: A, limit: 1}, 0], max_attempts: 1", "RuntimeError"),
        ("scan", "", "output_not_json"),
        ("refund", "", "not_allowed"),
        ("score", "arg: '${{ secrets.KEY }}'", "validation"),
    ],
)
async def test_what_goes_wrong_with_an_activity_fails_its_job(
    test, queue, monkeypatch, name, more, code
):
    monkeypatch.setenv("FLOWDROP_SECRET_KEY", "hunter2hunter2")
    run = await test.start(calling("activity", name, queue, more))
    assert (await ends(run, "failed")).metadata["error"]["code"] == code


async def test_an_activitys_error_comes_with_its_cause(test, queue):
    run = await test.start(calling("activity", "score", queue, "args: [5, 0], max_attempts: 1"))
    message = (await ends(run, "failed")).metadata["error"]["message"]
    assert "Failed decoding arguments" in message and "Customer" in message


async def test_an_allowed_name_is_refused_on_another_queue(test):
    run = await test.start(calling("activity", "score", "elsewhere"))
    assert "FLOWDROP_ALLOWED_ACTIVITIES" in (await ends(run, "failed")).metadata["error"]["message"]


async def test_their_workflow_is_a_child_that_a_cancel_reaches(test, queue):
    run = await test.start(calling("workflow", "Onboard", queue, "arg: A"))
    assert (await ends(run)).outputs == {"r": "welcome, A"}

    run = await test.start(calling("workflow", "Onboard", queue, "arg: for ever"))
    child = test.flowdrop.client.get_workflow_handle(
        (await test.waiting(run, "it"))["context"]["id"]
    )

    async def has_started():
        try:
            return await child.describe()
        except RPCError:
            return None

    await eventually(has_started)
    await run.cancel()
    await ends(run, "cancelled")
    assert (await child.describe()).status.name == "CANCELED"


async def test_their_workflow_runs_one_of_ours_in_one_call(test, steps):
    client, queue = test.flowdrop.client, f"{test.flowdrop.task_queue}-both"

    def outer(*args):
        return client.start_workflow("Outer", args=args, id=str(uuid.uuid4()), task_queue=queue)

    async with Worker(client, task_queue=queue, workflows=[estate.Outer]):
        assert await (await outer("echo", {"v": 1})).result() == ["completed", {"r": 1}]
        steps.failures["a"] = 1
        assert await (await outer("echo", {})).result() == ["failed", {}]
        with pytest.raises(WorkflowFailureError) as refusal:
            await (await outer("echo", {"w": 1})).result()
        assert refusal.value.cause.cause.type == "INVALID_INPUT"

        parent = await outer("asking", {})
        await eventually(lambda: _has_prompt(test.flowdrop, f"{parent.id}-run"))
        await parent.cancel()
        await ends(test.flowdrop.run(f"{parent.id}-run"), "cancelled")
        await leaves_nothing_open(FlowDrop(client, task_queue=queue))


@pytest.mark.parametrize("slip", ["dataclass", "time", "nan", "id"])
async def test_what_their_workflow_cannot_pass_to_ours_fails_it_and_wedges_nothing(test, slip):
    client, queue = test.flowdrop.client, f"{test.flowdrop.task_queue}-both"
    async with Worker(client, task_queue=queue, workflows=[estate.Careless]):
        with pytest.raises(WorkflowFailureError) as refusal:
            await client.execute_workflow("Careless", slip, id=str(uuid.uuid4()), task_queue=queue)
    assert refusal.value.cause.type == "INVALID_INPUT"


async def _has_prompt(flowdrop, run_id):
    return any(each["pipelineId"] == run_id for each in await flowdrop.inbox())


class Counting(ClientInterceptor, Interceptor):
    activities = 0

    def intercept_activity(self, next):
        counting = self

        class Inbound(ActivityInboundInterceptor):
            async def execute_activity(self, input):
                counting.activities += 1
                return await super().execute_activity(input)

        return Inbound(next)


async def test_with_their_codec_no_data_is_readable_in_any_history_or_blob(
    working, remote, tmp_path
):
    everything = flow(f"""
        on_failure: echo
        inputs: {{v: sub.v}}
        nodes:
          sub: {{type: "workflow:echo", label: PRIVATE label}}
          call: {{type: call_and_wait, url: "{remote.url}/PRIVATE"}}
          ask: {{type: text_input_interrupt, message: PRIVATE question}}
          event: {{type: wait_for_event, key: PRIVATE key}}
          fail: {{type: data_mapper, dynamicOutputs: {{x: PRIVATE_name}}}}
        edges: [sub.r -> call.payload, call -> ask, ask -> event, event -> fail]
    """)
    theirs = Counting()
    options = {"data_converter": CONVERTER, "interceptors": [theirs]}
    async with working(workflows=[ECHO], client_options=options, blob_store=str(tmp_path)) as test:
        run = await test.start(everything, {"v": {"z": "PRIVATE " * 50_000, "a": 1}})
        for node in ("call", "ask", "event"):
            await test.answer(run, node, "PRIVATE answer")
        result = await ends(run, "failed")
        recorded = await histories(test.flowdrop)

    assert list(result.results["sub"]["r"]) == ["z", "a"]
    assert "PRIVATE_name" in result.metadata["error"]["message"]
    assert (len(recorded), theirs.activities > 0) == (9, True)
    blobs = [path.read_bytes() for path in tmp_path.glob("??/*")]
    events = [event.SerializeToString() for history in recorded for event in history.events]
    assert blobs
    assert not any(b"PRIVATE" in each for each in blobs + events)


async def test_a_secret_is_in_no_history_even_without_a_codec(working, remote, monkeypatch):
    monkeypatch.setenv("FLOWDROP_SECRET_TOKEN", "hunter2hunter2")

    async def echo(call):
        call.reply(body=call.headers["authorization"].encode() + call.body)

    remote.on("/x", echo)
    config = f'url: "{remote.url}/x", headers: {{Authorization: "Key ${{{{ secrets.TOKEN }}}}"}}'
    both = flow(
        f"nodes: {{a: {{type: http_request, {config}}}, b: {{type: call_and_wait, {config}}}}}"
    )
    async with working(callback_secret="s") as test:
        run = await test.start(both)
        await reaches(run, "run.interrupted")
        await test.answer(run, "b", 1)
        assert (await ends(run)).results["a"]["body"] == "Key <secret>"
        events = [e.SerializeToString() for h in await histories(test.flowdrop) for e in h.events]

    [token] = [c.json["callback_url"].partition("?token=")[2] for c in remote.calls if c.body]
    assert {call.headers["authorization"] for call in remote.calls} == {"Key hunter2hunter2"}
    assert not any(b"hunter2" in each or token.encode() in each for each in events)


async def test_under_worker_versioning_a_waiting_run_moves_to_the_current_build(test, steps):
    own = FlowDrop(test.flowdrop.client, task_queue=f"{test.flowdrop.task_queue}-versioned")
    client, name = own.client, f"deployment-{uuid.uuid4()}"

    def worker(build):
        config = WorkerDeploymentConfig(WorkerDeploymentVersion(name, build), True)
        return Worker(client, task_queue=own.task_queue, deployment_config=config)

    async def make_current(build):
        request = SetWorkerDeploymentCurrentVersionRequest(
            namespace=client.namespace, deployment_name=name, build_id=build
        )
        try:
            return await client.workflow_service.set_worker_deployment_current_version(request)
        except RPCError:  # it has not polled yet
            return None

    async with worker("1"):
        await eventually(lambda: make_current("1"))
        run = await own.start(flow("{nodes: {ask: confirmation, a: step}, edges: [ask.True -> a]}"))
        id = (await reaches(run, "run.interrupted")).data["interrupt_id"]
    async with worker("2"):
        await eventually(lambda: make_current("2"))
        await own.answer(id, True)
        await ends(run)
    assert steps.ran == ["a"]


async def test_a_secret_in_the_items_of_a_map_is_in_no_history(test, monkeypatch):
    monkeypatch.setenv("FLOWDROP_SECRET_KEY", "hunter2hunter2")
    config = "type: map, workflow_id: echo, items: ['${{ secrets.KEY }}']"
    await ends(await test.start(flow(f"nodes: {{m: {{{config}}}}}")))
    events = [event for each in await histories(test.flowdrop) for event in each.events]
    assert not any(b"hunter2" in event.SerializeToString() for event in events)


@pytest.mark.parametrize(("kind", "name"), [("activity", "score"), ("workflow", "Onboard")])
async def test_arguments_are_weighed_as_their_converter_writes_them(test, queue, kind, name):
    """The default one writes each of these two-byte letters as six."""
    run = await test.start(calling(kind, name, queue, "arg: " + "\u044f" * 350_000))
    assert (await ends(run, "failed")).metadata["error"]["code"] == "value_too_large"

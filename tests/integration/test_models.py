"""Calls of a model in real runs: their retries, their usage, and their text as it comes."""

import asyncio
import json
import threading
from contextlib import aclosing

import pytest

from flowdrop_temporal.testing import HttpError, Reply, ScriptedModel, harness
from tests.support.encryption import CONVERTER
from tests.support.flows import flow
from tests.support.runs import PATIENCE, ends, eventually, types

CHAT = "{type: flowdrop_ai_provider_chat, message: Hi, retryBackoff: 0.01}"
ONE = flow(f"{{id: one, outputs: {{reply: chat.response}}, nodes: {{chat: {CHAT}}}}}")
FAILS = flow(f"""
    id: fails
    nodes: {{chat: {CHAT}, bad: {{type: json_to_data, json: "{{"}}}}
    edges: [chat -> bad]
""")


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture(scope="module")
async def test(restless_server, model):
    """Its client encrypts, and its runs continue as new after a few steps."""
    options = {"client_options": {"data_converter": CONVERTER}, "workflows": [ONE, FAILS]}
    async with harness(
        restless_server.address, models=model.routes(), stream_interval=0.02, **options
    ) as test:
        yield test


def used(calls):
    return {"model_calls": calls, "input_tokens": 10 * calls, "output_tokens": 5 * calls}


def paced(go_on, *pieces):
    """Each piece waits until the reader has had the one before."""
    for piece in pieces:
        yield piece
        go_on.acquire(timeout=PATIENCE)


async def deltas(run, go_on):
    """The text of each delta, and the types of all that came."""
    texts, kinds = [], []
    async with asyncio.timeout(PATIENCE), aclosing(run.stream()) as stream:
        async for event in stream:
            kinds.append(event.type)
            if event.type == "job.delta":
                texts.append(event.data["text"])
                go_on.release()
    return texts, kinds


async def test_a_failed_call_is_retried_on_a_timer_and_counted_once(test, model):
    model.say(
        HttpError(429, retry_after=0.3), HttpError(503), Reply("Ha", ending="broken"), "Hello"
    )
    run = await test.start(ONE)
    result = await ends(run)
    assert (result.outputs, result.metadata["usage"]) == ({"reply": "Hello"}, used(1))
    [job] = [job async for job in run.jobs()]
    assert (job.retry_count, job.metadata["usage"]) == (3, used(1) | {"model": "scripted"})
    assert job.execution_time_us > 300_000


async def test_usage_includes_children_and_maps_and_outlives_continue_as_new(test, model):
    model.follow(lambda _: "ok")
    workflow = flow(f"""
        nodes:
          own: {CHAT}
          child: "workflow:one"
          many: {{type: map, workflow_id: one, items: [{{}}, {{}}, {{}}], concurrency: 1}}
          later: {{type: workflow_executor, workflow_id: one, execution_mode: job_async}}
          collect: workflow_results_retriever
          last: "workflow:fails"
        edges: [own -> child, child -> many, many -> later, later.session_id -> collect.session_id,
                collect -> last]
    """)
    run = await test.start(workflow)
    assert (await ends(run, "failed")).metadata["usage"] == used(7)
    by_node = {job.node_id: job.metadata.get("usage", {}) async for job in run.jobs()}
    assert [by_node[id]["model_calls"] for id in ("own", "child", "many", "last")] == [1, 1, 3, 1]
    described = await test.flowdrop.client.get_workflow_handle(run.id).describe()
    assert described.run_id != described.raw_info.first_run_id


async def test_a_cancelled_run_counts_the_call_that_its_child_was_making(test, model):
    may_reply = threading.Event()
    model.follow(lambda _: may_reply.wait(PATIENCE) and "ok")
    run = await test.start(flow("nodes: {child: 'workflow:one'}"))
    await eventually(lambda: model.requests)
    await run.cancel()
    may_reply.set()
    assert (await ends(run, "cancelled")).metadata["usage"] == used(1)


async def test_text_comes_as_it_is_written_and_a_retry_repeats_none(test, model):
    go_on = threading.Semaphore(0)

    def again():
        yield "It is "
        yield from paced(go_on, "nearly ")
        yield "noon."

    model.say(Reply(paced(go_on, "It ", "is "), ending="broken"), again())
    run = await test.start(ONE)
    texts, kinds = await deltas(run, go_on)
    assert texts == ["It ", "is ", "nearly ", "noon."]
    assert kinds[-3:] == ["job.delta", "job.completed", "run.completed"]
    assert (await deltas(run, go_on))[1] == await types(run)  # nothing is replayed


async def test_text_costs_no_history_and_goes_through_the_codec(test, model):
    go_on = threading.Semaphore(0)
    model.say("Hello", paced(go_on, *["confidential "] * 5))
    plain = await test.start(ONE)
    await ends(plain)
    streamed = await test.start(ONE)
    handles = [test.flowdrop.client.get_workflow_handle(run.id) for run in (plain, streamed)]

    async def details():
        pending = (await handles[1].describe()).raw_description.pending_activities
        return [payload for each in pending for payload in each.heartbeat_details.payloads]

    [payload] = await eventually(details)
    assert b"confidential" not in payload.data
    assert (await deltas(streamed, go_on))[0] == ["confidential "] * 5
    lengths = [(await handle.describe()).history_length for handle in handles]
    assert lengths[0] == lengths[1]


async def test_a_long_reply_arrives_whole_and_without_the_key(test, model):
    go_on, long = threading.Semaphore(0), json.dumps(list(range(1000)))

    def pieces():
        yield from paced(go_on, long + model.KEY[:9], model.KEY[9:] + long, long)
        yield long * 3

    model.say(pieces())
    texts, _ = await deltas(await test.start(ONE), go_on)
    assert texts == [long, f"<secret>{long}", long, long * 3]

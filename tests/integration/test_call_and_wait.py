"""INT-20, and the promises that an answer is never lost and that nothing waits for ever."""

import asyncio
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from temporalio.worker import Worker

from flowdrop_temporal import ConflictError, FlowDrop, InputError, TooLargeError
from tests.support.flows import flow
from tests.support.runs import ends, eventually, leaves_nothing_open, reaches, types

rule = pytest.mark.rule


def asking(url, more=""):
    return flow(f"""
        outputs: {{answer: ask.response}}
        nodes: {{ask: {{type: call_and_wait, url: "{url}/ask", payload: {{order: 42}}, {more}}}}}
    """)


async def waiting(flowdrop, remote, more=""):
    run = await flowdrop.start(asking(remote.url, more))
    await reaches(run, "run.interrupted")
    return run, remote.calls[-1].json["interrupt_id"]


@rule("INT-20", "INT-1", "INT-2", "INT-3", "INT-4", "INT-22", "ORC-13")
async def test_the_remote_is_told_where_to_answer_and_its_answer_arrives_verbatim(test, remote):
    run, id = await waiting(test.flowdrop, remote)
    [call] = remote.calls
    address = f"http://callbacks.test/api/flowdrop/interrupts/{id}/callback"
    assert call.json == {"payload": {"order": 42}, "interrupt_id": id, "callback_url": address}
    so_far = await run.result_so_far()
    assert (so_far.status, so_far.metadata["interrupt"]["id"]) == ("interrupted", id)
    assert len(await test.flowdrop.interrupt(id)) == 24
    assert id not in [each["id"] for each in await test.flowdrop.inbox()]

    value = {"z": None, "a": [2**80, 1.0, "ü\ud83d"], "m": {}}
    assert await test.flowdrop.callback(id, value)

    assert repr((await ends(run)).outputs["answer"]) == repr(value)


@rule("INT-20")
@pytest.mark.parametrize("status", [200, 500])
async def test_an_answer_before_the_call_returns_stands(test, remote, status):
    remote.hold("/ask")
    run = await test.start(asking(remote.url))
    call = await remote.call("/ask")
    assert await test.flowdrop.callback(call.json["interrupt_id"], "early")
    call.reply(status)
    assert (await ends(run)).outputs == {"answer": "early"}
    assert "run.interrupted" not in await types(run)


@rule("INT-20", "NET-1")
@pytest.mark.parametrize("more", ["", "allow_internal_requests: true"])
async def test_a_refused_address_creates_no_interrupt(flowdrop_test, remote, more):
    async with flowdrop_test(allow_internal=False) as test:
        run = await test.start(asking(remote.url, more))
        assert (await ends(run, "failed")).metadata["error"]["code"] == "address_refused"
        assert (await run.interrupts(), remote.connections) == ([], 0)


@rule("INT-20", "NET-2")
@pytest.mark.parametrize("fault", ["status", "hang up", "redirect"])
async def test_a_failed_call_cancels_the_interrupt_and_then_fails_the_node(test, remote, fault):
    remote.hold("/ask")
    run = await test.start(asking(remote.url))
    call = await remote.call("/ask")
    if fault == "hang up":
        call.hang_up()
    else:  # the remote is trusted by its address, and not by this name
        elsewhere = {"location": f"ftp://localhost:{remote.port}/"}
        call.reply(503 if fault == "status" else 302, headers=elsewhere)

    await ends(run, "failed")
    assert (await types(run))[-3:] == ["interrupt.cancelled", "job.failed", "run.completed"]
    with pytest.raises(ConflictError):
        await test.flowdrop.callback(call.json["interrupt_id"], "late")


@rule("INT-18", "INT-20", "INT-23")
async def test_a_silent_remote_cancels_the_run(test, remote):
    run = await test.start(asking(remote.url, "expires_in: 0.2"))
    assert (await ends(run, "cancelled")).metadata["signal_id"] is None
    with pytest.raises(ConflictError) as late:
        await test.flowdrop.callback(remote.calls[0].json["interrupt_id"], "late")
    assert late.value.code == "INTERRUPT_EXPIRED"
    await leaves_nothing_open(test.flowdrop)


@rule("INT-19")
async def test_of_simultaneous_answers_one_wins_and_only_it_is_told_so(test, remote):
    run, id = await waiting(test.flowdrop, remote)
    tries = (test.flowdrop.callback(id, number) for number in range(20))
    outcomes = await asyncio.gather(*tries, return_exceptions=True)
    assert outcomes.count(True) == 1
    assert sum(isinstance(each, ConflictError) for each in outcomes) == 19
    assert (await ends(run)).outputs == {"answer": outcomes.index(True)}


async def test_an_answer_during_a_pause_is_kept(test, remote):
    run, id = await waiting(test.flowdrop, remote)
    await run.pause()
    assert await test.flowdrop.callback(id, "kept")
    assert (await run.result_so_far()).status == "paused"
    await run.resume()
    assert (await ends(run)).outputs == {"answer": "kept"}


async def test_an_answer_counts_though_all_workers_are_down_past_the_deadline(test, remote):
    own = FlowDrop(test.flowdrop.client, task_queue=f"{test.flowdrop.task_queue}-own")
    async with Worker(own.client, task_queue=own.task_queue, max_cached_workflows=0):
        run, id = await waiting(own, remote, "expires_in: 5")
    deadline = datetime.fromisoformat((await own.interrupt(id))["expiresAt"])

    assert not await own.callback(id, "in time")
    await eventually(lambda: datetime.now(UTC) > deadline + timedelta(seconds=1))

    async with Worker(own.client, task_queue=own.task_queue):
        assert (await ends(run)).outputs == {"answer": "in time"}


async def test_a_deadline_can_be_moved_on_but_not_back_nor_to_never(test, remote):
    run, id = await waiting(test.flowdrop, remote, "expires_in: 4")
    first = datetime.fromisoformat((await test.flowdrop.interrupt(id))["expiresAt"])
    later = first + timedelta(days=3)
    assert await test.flowdrop.extend(id, later)
    for wrong in (first, later + timedelta(days=4000)):
        with pytest.raises(InputError):
            await test.flowdrop.extend(id, wrong)
    await eventually(lambda: datetime.now(UTC) > first + timedelta(seconds=1))

    assert (await test.waiting(run, "ask"))["expiresAt"][:19] == later.isoformat()[:19]
    assert await test.flowdrop.callback(id, "after the first deadline")
    await ends(run)


async def test_extensions_are_refused_before_they_fill_the_history(test, remote, monkeypatch):
    monkeypatch.setattr("flowdrop_temporal.client.interrupts.NO_EXTENSION_ABOVE_EVENTS", 30)
    run, id = await waiting(test.flowdrop, remote)
    with pytest.raises(ConflictError, match="too often"):
        for days in range(1, 10):
            await test.flowdrop.extend(id, datetime.now(UTC) + timedelta(days=days))
    assert await test.flowdrop.callback(id, "still in time")
    await ends(run)


async def test_cancel_ends_a_wait_at_once(test, remote):
    run, id = await waiting(test.flowdrop, remote)
    await run.cancel()
    await ends(run, "cancelled")
    assert (await test.flowdrop.interrupt(id))["status"] == "cancelled"
    await leaves_nothing_open(test.flowdrop)


async def test_an_answer_that_is_too_large_leaves_the_interrupt_pending(test, remote):
    run, id = await waiting(test.flowdrop, remote)
    with pytest.raises(TooLargeError, match="FLOWDROP_BLOB_STORE"):
        await test.flowdrop.callback(id, "x" * 2_000_000)
    assert await test.flowdrop.callback(id, None)
    assert (await ends(run)).outputs == {"answer": None}


async def test_without_a_callback_address_nothing_is_created(working, remote):
    async with working(public_url=None) as test:
        run = await test.start(asking(remote.url))
        assert "FLOWDROP_PUBLIC_URL" in (await ends(run, "failed")).metadata["error"]["message"]
        assert (await run.interrupts(), remote.calls) == ([], [])


async def test_http_request_gives_an_error_status_as_an_output_and_retries_with_one_key(
    test, remote
):
    remote.hold("/x")
    config = f'url: "{remote.url}/x", method: PUT, body: {{a: 1}}, maxRetries: 1'
    run = await test.start(flow(f"nodes: {{get: {{type: http_request, {config}}}}}"))
    (first := await remote.call("/x")).hang_up()
    (second := await remote.call("/x", 2)).reply(404, b'{"why": "gone"}')

    outputs = (await ends(run)).results["get"]
    assert (outputs["status_code"], outputs["json"]) == (404, {"why": "gone"})
    assert (second.method, second.json) == ("PUT", {"a": 1})
    assert first.headers["idempotency-key"] == second.headers["idempotency-key"]


async def test_the_same_launch_calls_with_the_same_key(
    working, remote, restless_server, temporal_server
):
    """The second server stands for the first one past its retention."""
    id = f"order-{uuid.uuid4()}"
    for nth, server in enumerate((temporal_server, restless_server), 1):
        async with working(server) as test:
            run = await test.flowdrop.start(asking(remote.url), id=id)
            await test.flowdrop.callback((await remote.call("/ask", nth)).json["interrupt_id"], 1)
            await ends(run)
    first, again = remote.calls
    assert first.headers["idempotency-key"] == again.headers["idempotency-key"]
    assert first.json["interrupt_id"] != again.json["interrupt_id"]


async def test_a_failed_call_is_made_again_after_its_backoff_with_a_new_interrupt(test, remote):
    remote.hold("/ask")
    run = await test.start(asking(remote.url, "maxRetries: 1, retryBackoff: 0.05"))
    (first := await remote.call("/ask")).reply(503)
    (second := await remote.call("/ask", 2)).reply(202)
    assert first.json["interrupt_id"] != second.json["interrupt_id"]
    assert first.headers["idempotency-key"] != second.headers["idempotency-key"]
    await test.flowdrop.callback(second.json["interrupt_id"], "second")
    assert (await ends(run)).outputs == {"answer": "second"}

"""A secret crosses every kind of wire to a remote, and is on no record on the way."""

import re
import uuid

import pytest
from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.decorator import node
from tests.support.flows import flow
from tests.support.runs import ends, histories, reaches

TOKEN = "k7Qw2Zr9xB-m4Tn8Vd3cL"
BUILD = "build: {type: prompt_template, template: 'Bearer ${{ secrets.TOKEN }}'}"
PASSES = flow("{inputs: {v: a.data}, outputs: {r: a.text}, nodes: {a: text_input}}", "passes")


@pytest.fixture(autouse=True)
def secret(monkeypatch, remote):
    async def echo(call):
        call.reply(body=call.body)

    monkeypatch.setenv("FLOWDROP_SECRET_TOKEN", TOKEN)
    remote.on("/", echo)


@pytest.fixture
def send(remote):
    return f"send: {{type: http_request, method: POST, url: '{remote.url}/'}}"


async def seen(run):
    """All that a caller can read of the run."""
    parts = [await run.result_so_far(), await run.interrupts()]
    parts += [job async for job in run.jobs()] + [e async for e in run.events(follow=False)]
    return repr(parts)


async def is_on_no_record(test, run):
    shown = await seen(run)
    assert "<secret>" in shown and "<secret:" not in shown
    events = [e.SerializeToString() for each in await histories(test.flowdrop) for e in each.events]
    return not re.search(rb"(?i)k7Qw|m4Tn", b"".join(events) + shown.encode())


@pytest.mark.parametrize("fast_path", [True, False])
async def test_through_a_loop_the_state_and_a_filter(working, remote, send, fast_path):
    workflow = flow(f"""
        outputs: {{echo: send.body}}
        nodes:
          {BUILD}
          each: foreach
          keep: {{type: state_storage, operation: set, key: k}}
          read: {{type: state_storage, key: k}}
          loud: {{type: prompt_template, template: "{{{{ variables|upper }}}}"}}
          {send}
        edges:
          - build.prompt -> each.items
          - each.current_item -> keep.value
          - keep.value -> each.loop_back
          - each.collected_results -> read.default
          - read.value -> loud.variables
          - loud.prompt -> send.body
    """)
    async with working(fast_path=fast_path) as test:
        result = await ends(run := await test.start(workflow))
        assert remote.calls[0].body.decode() == f"BEARER {TOKEN.upper()}"
        assert result.outputs == {"echo": "BEARER <secret>"}
        assert await is_on_no_record(test, run)


async def test_into_a_sub_workflow_and_a_map_and_out_again(working, remote, send):
    workflow = flow(f"""
        nodes:
          {BUILD}
          one: "workflow:passes"
          list: {{type: repeat, count: 2}}
          many: {{type: map, workflow_id: passes}}
          {send}
        edges: [build.prompt -> one.v, one.r -> list.value, list.items -> many.items,
                many.results -> send.body]
    """)
    async with working(workflows=[PASSES]) as test:
        await ends(run := await test.start(workflow))
        assert remote.calls[0].json == [{"r": f"Bearer {TOKEN}"}] * 2
        child = await test.child(run, "one")
        assert (await child.result()).outputs == {"r": "Bearer <secret>"}
        assert await is_on_no_record(test, run)


async def test_as_the_key_of_an_event_and_past_an_open_prompt(test, remote, send):
    workflow = flow(f"""
        nodes: {{{BUILD}, wait: wait_for_event, ask: confirmation, {send}}}
        edges: [build.prompt -> wait.key, build.prompt -> ask.message, build.prompt -> send.body,
                wait.received -> ask, ask.True -> send]
    """)
    run = await test.start(workflow)
    assert (await test.waiting(run, "wait"))["context"] == {"key": "Bearer <secret>"}
    await test.flowdrop.deliver(f"Bearer {TOKEN}", 1)
    assert (await test.waiting(run, "ask"))["message"] == "Bearer <secret>"
    assert "<secret:" not in await seen(run)
    await test.answer(run, "ask", True)
    await ends(run)
    assert remote.calls[0].body.decode() == f"Bearer {TOKEN}"
    assert await is_on_no_record(test, run)


async def test_a_rotation_reaches_the_authors_text_and_fails_a_reply(
    working, remote, send, monkeypatch
):
    async def reply(call):
        call.reply(body=b'{"role": "admin"}')

    monkeypatch.setenv("FLOWDROP_SECRET_TOKEN", "admin")
    remote.on("/admin", reply)
    post = f"type: http_request, method: POST, url: '{remote.url}/"
    workflow = flow(f"""
        nodes:
          {BUILD}
          get: {{{post}${{{{ secrets.TOKEN }}}}'}}
          ask: confirmation
          {send}
          address: {{{post}'}}
          data: {{{post}'}}
        edges: [get -> ask, ask.True -> send, send -> address, address -> data,
                build.prompt -> send.body, get.url -> address.body, get.json -> data.body]
    """)
    async with working() as test:
        await test.waiting(run := await test.start(workflow), "ask")
        monkeypatch.setenv("FLOWDROP_SECRET_TOKEN", "root")
        await test.answer(run, "ask", True)
        result = await ends(run, "failed")

    assert [call.body.decode() for call in remote.calls[1:]] == [
        "Bearer root",
        f"{remote.url}/root",
    ]
    assert "FLOWDROP_SECRET_TOKEN has had another value" in result.metadata["error"]["message"]


async def test_the_harness_answers_a_wait_whose_key_holds_a_secret(test):
    wait = "{type: wait_for_event, key: 'paid-${{ secrets.TOKEN }}'}"
    run = await test.start(flow(f"{{outputs: {{got: it.value}}, nodes: {{it: {wait}}}}}"))
    await test.answer(run, "it", 7)
    assert (await ends(run)).outputs == {"got": 7}


async def marker_in(test, run):
    history = await test.flowdrop.client.get_workflow_handle(run.id).fetch_history()
    written = b"".join(event.SerializeToString() for event in history.events)
    return re.search(rb"<secret:.*?>", written)[0].decode()


async def test_whoever_has_read_a_marker_cannot_call_the_secret_up(working, remote, send):
    undo = flow(f"{{nodes: {{{send}, go: trigger}}, edges: [go.data -> send.body]}}", "undo")
    workflow = flow(f"""
        on_cancel: undo
        nodes: {{{BUILD}, ask: text_input_interrupt, {send}, more: confirmation}}
        edges: [build.prompt -> ask.message, ask.text -> send.body, send -> more]
    """)
    async with working(workflows=[undo]) as test:
        await reaches(run := await test.start(workflow), "run.interrupted")
        await test.answer(run, "ask", marker := await marker_in(test, run))
        await test.waiting(run, "more")
        await run.cancel(marker)
        await test.compensation(run)

    answered, undone = remote.calls
    assert answered.body.decode() == undone.json["metadata"]["reason"] == marker
    assert undone.json["results"]["send"]["body"] == marker
    assert undone.json["results"]["build"]["prompt"] == f"Bearer {TOKEN}"


async def test_on_an_error_edge_and_in_the_error_of_a_run(working, remote, send):
    @node
    def refuses(context: Context):
        raise NodeError(f"refused {context.secret('TOKEN')}")

    workflow = flow(f"""
        nodes: {{first: refuses, {send}, second: refuses}}
        edges: [first.error -> send.body, send -> second]
    """)
    async with working(nodes=[refuses]) as test:
        result = await ends(run := await test.start(workflow), "failed")
        assert remote.calls[0].json["message"] == f"refused {TOKEN}"
        assert result.metadata["error"]["message"] == "refused <secret>"
        assert await is_on_no_record(test, run)


async def test_a_wired_secret_is_no_argument_for_the_teams_activity(working):
    workflow = flow(f"""
        nodes: {{{BUILD}, call: {{type: temporal_activity, name: score}}}}
        edges: [build.prompt -> call.arg]
    """)
    async with working(allowed_activities=["score"]) as test:
        result = await ends(run := await test.start(workflow), "failed")
        assert "holds the secret TOKEN" in result.metadata["error"]["message"]
        assert await is_on_no_record(test, run)


async def test_a_marker_in_the_result_of_the_teams_activity_stays_text(working, remote, send):
    @activity.defn
    async def forge() -> str:
        return await marker_in(test, run)

    queue = f"theirs-{uuid.uuid4()}"
    workflow = flow(f"""
        nodes:
          {BUILD}
          call: {{type: temporal_activity, name: forge, task_queue: {queue}}}
          {send}
        edges: [build -> call, call.result -> send.body]
    """)
    async with working(allowed_activities=["forge"]) as test:
        run = await test.start(workflow)
        theirs = await Client.connect(test.flowdrop.client.service_client.config.target_host)
        async with Worker(theirs, task_queue=queue, activities=[forge]):
            await ends(run)
        assert remote.calls[0].body.decode() == await marker_in(test, run)

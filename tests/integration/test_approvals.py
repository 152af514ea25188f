"""Votes, deadlines, reminders and notices on a real server."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice import v1 as service

from flowdrop_temporal import ConflictError, NotAskedError
from flowdrop_temporal.client import rpc
from flowdrop_temporal.testing import ScriptedModel, ToolCall
from flowdrop_temporal.workflows import approval
from tests.support.flows import flow
from tests.support.runs import ends, eventually, histories, leaves_nothing_open, reaches, types

pytestmark = pytest.mark.usefixtures("patient")


def asking(settings="", edges="ok -> pay"):
    return flow(f"""
        outputs: {{decisions: ok.decisions}}
        nodes: {{ok: {{type: approval, {settings}}}, pay: text_input, other: text_input}}
        edges: [{edges}{"" if "other" in edges else ", pay -> other"}]
    """)


def voters(result):
    return [each["by"] for each in result.outputs["decisions"]]


async def refusal(vote):
    with pytest.raises((ConflictError, NotAskedError)) as refused:
        await vote
    return refused.value.code


async def test_of_votes_at_one_moment_just_those_that_count_are_told_so(test):
    run = await test.start(asking("required: 3"))
    id = (await test.waiting(run, "ok"))["id"]
    names = ["ann", "bob", "cy", "dee", "eve"] * 3
    votes = (test.flowdrop.answer(id, True, by=name) for name in names)
    replies = await asyncio.gather(*votes, return_exceptions=True)

    counted = [name for name, reply in zip(names, replies, strict=True) if reply is True]
    assert sorted(voters(await ends(run))) == sorted(counted) == sorted(set(counted))
    assert sum(isinstance(reply, ConflictError) for reply in replies) == len(names) - 3
    assert await types(run, "interrupt.") == [
        *("interrupt.created", *["interrupt.voted"] * 3, "interrupt.resolved")
    ]


async def test_votes_count_while_no_worker_is_up_until_after_the_deadline(working, monkeypatch):
    async with working() as gone:
        run = await gone.start(asking("required: 2, expires_in: 10"), by="clerk")
        prompt = await gone.waiting(run, "ok")
    flowdrop, id = gone.flowdrop, prompt["id"]

    with monkeypatch.context() as patch:
        patch.setattr(rpc, "WORKER_PATIENCE", timedelta(0))
        repeats = (flowdrop.answer(id, True, by="ann") for _ in range(8))
        assert (await asyncio.gather(*repeats, return_exceptions=True)).count(False) == 1
        assert await refusal(flowdrop.answer(id, False, by="ann")) == "ALREADY_ANSWERED"
        assert await refusal(flowdrop.answer(id, True, by="clerk")) == "SELF_APPROVAL"
        assert await flowdrop.answer(id, True, by="bob") is False
        assert await refusal(flowdrop.answer(id, False, by="cy")) == "INTERRUPT_NOT_PENDING"
    assert len((await flowdrop.interrupt(id))["context"]["decisions"]) == 2
    events = (await flowdrop.stored_interrupts.handle(id).fetch_history()).events
    assert sum(e.HasField("workflow_execution_signaled_event_attributes") for e in events) == 2

    await eventually(lambda: datetime.now(UTC) > datetime.fromisoformat(prompt["expiresAt"]))
    async with working(task_queue=flowdrop.task_queue):
        assert voters(await ends(run)) == ["ann", "bob"]


async def test_a_vote_that_comes_during_a_workflow_task_is_not_refused(working, monkeypatch):
    """The server keeps such a signal out of the history until the task is over."""
    async with working() as gone:
        run = await gone.start(asking("required: 2"))
        id = (await gone.waiting(run, "ok"))["id"]
    flowdrop, temporal = gone.flowdrop, gone.flowdrop.client.workflow_service
    namespace, queue = flowdrop.client.namespace, TaskQueue(name=flowdrop.task_queue)

    with monkeypatch.context() as patch:
        patch.setattr(rpc, "WORKER_PATIENCE", timedelta(0))
        await flowdrop.answer(id, True, by="ann")
        poll = service.PollWorkflowTaskQueueRequest(namespace=namespace, task_queue=queue)
        while (
            id
            not in (
                task := await temporal.poll_workflow_task_queue(poll)
            ).workflow_execution.workflow_id
        ):
            pass
        votes = [asyncio.create_task(flowdrop.answer(id, True, by=k)) for k in ("bob", "cy")]
        await asyncio.wait(votes, timeout=1)
        await temporal.respond_workflow_task_failed(
            service.RespondWorkflowTaskFailedRequest(
                namespace=namespace, task_token=task.task_token
            )
        )
        replies = await asyncio.gather(*votes, return_exceptions=True)
    assert replies.count(False) == 1
    async with working(task_queue=flowdrop.task_queue):
        assert voters(await ends(run)) == ["ann", ["bob", "cy"][replies.index(False)]]


async def test_reminders_fill_no_history_and_lose_no_vote(working, restless_server, monkeypatch):
    monkeypatch.setattr(approval, "MOST_EVENTS", 25)
    monkeypatch.setattr(approval, "ANNOUNCED_IN_FULL", 5)
    async with working(restless_server) as test:
        run = await test.start(asking("required: 2, remind_every: 9000, expires_in: 90000"))
        id, stored = (await test.waiting(run, "ok"))["id"], test.flowdrop.stored_interrupts
        await test.answer(run, "ok", True, by="ann", comment="Seen.")
        await test.flowdrop.extend(id, until := datetime(2035, 1, 1, tzinfo=UTC))

        async def has_reminded_16_times():
            await stored.signal(id, "remind")
            return len(await types(run, "interrupt.reminded")) >= 7

        await eventually(has_reminded_16_times)
        counts = [e.data["count"] async for e in run.events(follow=False) if "count" in e.data]
        assert counts[:7] == [1, 2, 3, 4, 5, 8, 16]
        assert (await stored.load(id)).argument.voting and (await run.launch()).state
        for shown in (await test.flowdrop.interrupt(id), await test.waiting(run, "ok")):
            assert [each["comment"] for each in shown["context"]["decisions"]] == ["Seen."]
            assert datetime.fromisoformat(shown["expiresAt"]) == until

        assert await refusal(test.answer(run, "ok", True, by="ann")) == "ALREADY_ANSWERED"
        await test.answer(run, "ok", True, by="bob")
        assert voters(await ends(run)) == ["ann", "bob"]


async def test_the_launcher_of_a_run_above_cannot_vote_and_a_no_fails_the_parent(working):
    async with working(workflows=[flow("nodes: {ok: approval}", "check")]) as test:
        text = "{nodes: {check: 'workflow:check', pay: step}, edges: [check -> pay]}"
        child = await test.child(run := await test.start(flow(text), by="ann"), "check")
        assert await refusal(test.answer(child, "ok", True, by="ann")) == "SELF_APPROVAL"
        await test.answer(child, "ok", False, by="bob", comment="Paid already.")
        assert (
            "bob rejected it: Paid already."
            in (await ends(run, "failed")).metadata["error"]["message"]
        )

        run = await test.start(asking("allow_self: true"), by="ann")
        await test.answer(run, "ok", True, by="ann")
        await ends(run)


async def test_silence_takes_its_branch_on_every_wait(test, steps, remote):
    kinds = {
        "ok": "type: approval, required: 2, expires_in: 900",
        "text": "type: text_input_interrupt, message: Why, expires_in: 900",
        "call": f"type: call_and_wait, url: '{remote.url}'",
        "gated": "type: step, requiresConfirmation: require",
    }
    nodes = [f"{id}: {{{kind}}}, {id}_late: text_input" for id, kind in kinds.items()]
    edges = [f"{id} -> pay, {id}.timed_out -> {id}_late" for id in kinds]
    run = await test.start(
        flow(f"{{nodes: {{{', '.join(nodes)}, pay: step}}, edges: [{', '.join(edges)}]}}")
    )
    await test.answer(run, "ok", True, by="ann")
    late = (await test.waiting(run, "ok"))["id"]
    for id in kinds:
        await test.expire(run, id)

    results = (await ends(run)).results
    assert results.keys() == {*kinds, *(f"{id}_late" for id in kinds)}
    assert results["gated"] == {"active_branches": ["timed_out"]}
    assert [each["by"] for each in results["ok"]["decisions"]] == ["ann"]
    assert await refusal(test.flowdrop.answer(late, True, by="bob")) == "INTERRUPT_EXPIRED"

    await test.expire(run := await test.start(asking("expires_in: 900")), "ok")
    await ends(run, "cancelled")


async def test_a_channel_that_is_down_shows_on_the_run_and_holds_nothing_up(working, remote):
    remote.hold("/s3cret")
    channels = {name: f"json://{remote.host}/{name}" for name in ("chat", "leads")}
    channels["down"] = f"json://{remote.host}/s3cret"
    settings = """message: "Refund @here?", details: hidden, approvers: [ann, bob], required: 2,
        notify: [chat, down], remind_every: 9000,
        escalate_after: 9000, escalate_to: "group:leads", escalate_notify: leads"""
    async with working(channels=channels) as test:
        run = await test.start(asking(settings))
        id = (await test.waiting(run, "ok"))["id"]
        notice = (await remote.call("/chat")).json
        assert notice["title"] == "test needs an answer"
        assert notice["message"].split("\n\n") == [
            *("Refund @\u200bhere?", "Asked: ann, bob. 2 more people must approve."),
            f"http://callbacks.test/console/#/inbox/{id}",
        ]

        (await remote.call("/s3cret")).reply(503)
        failed = await reaches(run, "interrupt.notice_failed", channel="down")
        assert failed.data["error"] == "the channel 'down' replied with status 503"
        (await remote.call("/s3cret", 2)).reply()
        await reaches(run, "interrupt.notice_sent", channel="down")

        await test.remind(run, "ok")  # from here on, that channel never replies
        assert (await remote.call("/chat", 2)).json["title"].startswith("Reminder:")
        lead = {"by": "cy", "groups": ["leads"]}
        assert await refusal(test.answer(run, "ok", True, **lead)) == "NOT_ASSIGNED"
        await test.escalate(run, "ok")
        assert "group:leads" in (await remote.call("/leads")).json["message"]
        await test.answer(run, "ok", True, **lead)
        await test.answer(run, "ok", True, by="ann")
        assert voters(await ends(run)) == ["cy", "ann"]
        for call in remote.calls_to("/s3cret")[2:]:
            call.reply()
        stored = [e.SerializeToString() for k in await histories(test.flowdrop) for e in k.events]
        assert b"s3cret" not in b"".join(stored)


async def test_the_reminders_of_a_terminated_run_end(test):
    run = await test.start(asking("remind_every: 1"))
    await test.waiting(run, "ok")
    await test.flowdrop.client.get_workflow_handle(run.id).terminate()
    await leaves_nothing_open(test.flowdrop)


async def test_notify_tries_again_only_where_it_failed(working, remote, monkeypatch):
    monkeypatch.setenv("FLOWDROP_SECRET_KEY", "k7Qw2Zr9xB")
    remote.hold("/down")
    text = """nodes: {tell: {type: notify, channels: [chat, down], title: Paid, retryBackoff: 0,
                             message: "With ${{ secrets.KEY }}", requiresConfirmation: require}}"""
    channels = {name: f"json://{remote.host}/{name}" for name in ("chat", "down")}
    async with working(channels=channels) as test:
        await test.answer(run := await test.start(flow(text)), "tell", True)
        (await remote.call("/down")).reply(500)
        (await remote.call("/down", 2)).reply()
        assert (await ends(run)).results == {"tell": {"sent": ["chat", "down"]}}

        run = await test.start(
            flow("nodes: {a: {type: notify, channels: [chat, chta], message: x}}")
        )
        assert (await ends(run, "failed")).metadata["error"]["code"] == "unknown_channel"
    [call] = remote.calls_to("/chat")
    assert (call.json["title"], call.json["message"]) == ("Paid", "With <secret>")


async def test_as_a_tool_a_no_reaches_the_model_which_chooses_no_approvers(working):
    text = """
        nodes:
          helper: {type: agent, message: Refund}
          ok: {type: approval, approvers: [bob]}
          open: approval
        edges: [ok.tool -> helper.tool, open.tool -> helper.tool]
    """
    its_own = {"approvers": ["ann"], "required": 2, "allow_self": True, "escalate_to": ["ann"]}
    with ScriptedModel() as model:
        ask = ToolCall("ok", {"message": "Refund 5?", "details": {"order": 7}} | its_own)
        model.say(ask, ToolCall("ok", {"message": "And 4?"}), "Done.")
        async with working(models=model.routes()) as test:
            run = await test.start(flow(text), by="ann")
            shown = (await test.waiting(run, "ok"))["context"]
            assert [shown[key] for key in ("details", "approvers", "required", "escalate_to")] == [
                *({"order": 7}, ["bob"], 1, [])
            ]
            assert await refusal(test.answer(run, "ok", True, by="ann")) == "SELF_APPROVAL"
            await test.answer(run, "ok", False, by="bob", comment="Too much.")
            await test.answer(run, "ok", True, by="bob")
            await ends(run)
    no, yes = model.requests[-1].said("tool")
    assert "Error" in no and "bob rejected it: Too much." in no
    assert json.loads(yes)["decisions"][0]["approved"] is True
    for tool in model.requests[0].tools.values():
        assert tool["parameters"]["properties"].keys() == {"message", "details"}

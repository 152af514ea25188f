"""The turns of a session: their order, their owner, and the transcript that they leave."""

import time

import pytest

from flowdrop_temporal import ConflictError, InputError, NotFoundError
from flowdrop_temporal.client import turns
from flowdrop_temporal.jobs.memory import Edit
from flowdrop_temporal.memory.ledgers import Ledger
from flowdrop_temporal.memory.places import Ledgers
from tests.support.flows import flow
from tests.support.runs import ends, leaves_nothing_open, reaches

REMEMBERS = flow("""
    outputs: {messages: buffer.messages}
    nodes: {ask: chat_input, slow: step, buffer: conversation_buffer}
    edges: [ask.message -> slow.value, slow.result -> buffer.content]
""")
ECHO = flow("""
    outputs: {history: ask.history, session: ask.sessionId}
    nodes: {ask: chat_input, say: chat_output}
    edges: [ask.message -> say.message]
""")


def contents(result):
    return "".join(message["content"] for message in result.outputs["messages"])


async def transcript(test, name, **by):
    sessions = test.flowdrop.sessions
    lines = [line async for line in sessions.lines(await sessions.get(name, **by))]
    return [(line["role"], line["content"]) for line in reversed(lines) if line["role"] != "log"]


async def test_turns_run_one_at_a_time_in_the_order_of_their_launches(test, steps):
    steps.hold("slow")
    runs = [await test.start(REMEMBERS, message=text, session="one") for text in "abcd"]
    await steps.begun("slow")
    await runs[1].cancel()
    await ends(runs[1], "cancelled")
    assert steps.ran == ["slow"]
    steps.release("slow")
    assert [contents(await ends(runs[n])) for n in (0, 2, 3)] == ["a", "ac", "acd"]


@pytest.mark.rule("INT-13", "INT-14", "SG-12")
async def test_a_cancelled_turn_stays_so_and_the_next_has_its_conversation(test):
    turn = flow("""
    outputs: {messages: buffer.messages}
    nodes:
      each: {type: foreach, items: [x, y]}
      buffer: conversation_buffer
      sure: confirmation
    edges: [each.current_item -> buffer.content, buffer -> sure, sure.confirmed -> each.loop_back]
    """)
    first = await test.start(turn, session="one")
    await reaches(first, "run.interrupted")
    await first.cancel()
    await ends(first, "cancelled")
    with pytest.raises(ConflictError) as refusal:
        await first.resume()
    assert (refusal.value.code, (await first.summary()).status) == (
        "PIPELINE_TERMINAL",
        "cancelled",
    )

    second = await test.start(turn, session="one")
    for _ in "xy":
        await test.answer(second, "sure", True)
    assert contents(await ends(second)) == "xxy"


@pytest.mark.rule("STORE-12")
async def test_a_turn_that_fails_or_is_terminated_frees_the_session(test, steps):
    sessions, steps.failures["slow"] = test.flowdrop.sessions, 1
    await ends(await test.start(REMEMBERS, message="a", session="one"), "failed")
    assert (await sessions.get("one")).status == "failed"
    stuck = await test.start(flow("nodes: {sure: confirmation}"), message="b", session="one")
    last = await test.start(REMEMBERS, message="c", session="one")
    await reaches(stuck, "run.interrupted")
    await test.flowdrop.client.get_workflow_handle(stuck.id).terminate()
    assert contents(await ends(last)) == "c"
    session = await sessions.get("one")
    assert [turn.status for turn in session.turns] == ["failed", "failed", "completed"]
    assert session.status == "completed"
    assert (await transcript(test, "one"))[:5] == [
        ("user", "a"),
        ("system", "The turn failed at slow: the vendor is down"),
        ("user", "b"),
        ("assistant", "Do you want to continue?"),
        ("system", "The turn failed: Temporal shows the run as terminated"),
    ]


@pytest.mark.rule("MEM-9")
async def test_to_others_a_session_does_not_exist(test):
    flowdrop = test.flowdrop
    first = await test.start(REMEMBERS, message="a", session="anns", by="ann")
    await ends(await test.start(REMEMBERS, message="x", session="nobodys"))
    for name, by in ("anns", "bob"), ("anns", None), ("nobodys", "bob"):
        with pytest.raises(NotFoundError):
            await test.start(REMEMBERS, message="b", session=name, by=by)
        for method in flowdrop.sessions.get, flowdrop.sessions.stop, flowdrop.sessions.delete:
            with pytest.raises(NotFoundError):
                await method(name, by=by)
    with pytest.raises(NotFoundError):
        await flowdrop.rerun(first.id, by="bob")
    assert contents(await ends(await flowdrop.rerun(first.id, by="ann"))) == "aa"


async def test_a_repeated_launch_is_one_turn(test):
    flowdrop, id = test.flowdrop, f"{test.flowdrop.task_queue}-turn"
    for _ in range(2):
        await ends(await flowdrop.start(ECHO, id=id, message="a", session="any text / at all"))
    assert len((await flowdrop.sessions.get("any text / at all")).turns) == 1
    with pytest.raises(ConflictError, match="its session"):
        await flowdrop.start(ECHO, id=id, message="a")
    for name in "", "x" * 1001, 7:
        with pytest.raises(InputError):
            await flowdrop.start(ECHO, session=name)


async def test_the_transcript_outlives_its_runs_and_is_the_chats_history(test, monkeypatch):
    monkeypatch.setattr(turns, "PAGE_BYTES", 2000)
    for text in "abc":
        result = await ends(await test.start(ECHO, message=text, session="one"))
    said = [(role, text) for text in "abc" for role in ("user", "assistant")]
    history = [{"role": role, "content": text} for role, text in said[:4]]
    assert result.outputs == {"history": history, "session": "one"}
    assert await transcript(test, "one") == said


async def test_a_deleted_session_leaves_nothing_and_its_name_starts_afresh(test):
    await ends(await test.start(REMEMBERS, message="a", session="one", by="ann"))
    waiting = await test.start(flow("nodes: {sure: confirmation}"), session="one", by="ann")
    await reaches(waiting, "run.interrupted")
    await test.flowdrop.sessions.delete("one", by="ann")
    await ends(waiting, "cancelled")
    await leaves_nothing_open(test.flowdrop)
    again = await test.start(REMEMBERS, message="b", session="one", by="bob")
    assert contents(await ends(again)) == "b"


async def test_a_key_that_is_first_written_during_a_delete_goes_too(test, monkeypatch):
    sessions, ledgers = (
        test.flowdrop.sessions,
        Ledgers(test.flowdrop.client, test.flowdrop.task_queue),
    )
    session = (await sessions.create("flow")).stored
    during, after = ledgers.key_in(session, "during"), ledgers.key_in(session, "after")
    await ledgers.add_key(session, after)
    end = Ledger.end

    async def write_and_end(ledger):
        if ledger.id == ledgers.session(session.name).id:
            await ledgers.add_key(session, during)
            await during.edit(Edit("1", "write", during.key, time.time(), "private"))
        await end(ledger)

    monkeypatch.setattr(Ledger, "end", write_and_end)
    await sessions.delete(session.name)
    await after.edit(Edit("2", "write", after.key, time.time(), "private"))
    assert [(await key.read()).value for key in (during, after)] == [None, None]

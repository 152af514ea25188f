"""The memory nodes, in each scope."""

import asyncio
import logging
import time
import uuid

import pytest

from flowdrop_temporal import Context, NodeError, node
from flowdrop_temporal.jobs.memory import Edit
from flowdrop_temporal.memory import ledgers
from flowdrop_temporal.memory.places import Ledgers
from flowdrop_temporal.nodes.memory import MemoryKey
from tests.support.flows import flow
from tests.support.messages import said
from tests.support.runs import ends, eventually, histories, leaves_nothing_open, open_workflows


def buffer_in(scope, more=""):
    return flow(f"""
        inputs: {{say: buffer.content}}
        outputs: {{messages: buffer.messages, added: buffer.appended_any}}
        nodes: {{buffer: {{type: conversation_buffer, scope: {scope}, {more}}}}}
    """)


async def outputs(test, workflow, inputs=None, **launch):
    return (await ends(await test.start(workflow, inputs, **launch))).outputs


async def contents(test, workflow, say, **launch):
    found = await outputs(test, workflow, {"say": say}, **launch)
    return "".join(message["content"] for message in found["messages"])


@pytest.mark.rule("MEM-8")
@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        ("pipeline", "a b c d"),
        ("session", "a ab c d"),
        ("user", "a ab abc d"),
        ("global", "a ab abc abcd"),
    ],
)
async def test_a_scope_is_shared_by_these_runs(test, scope, expected):
    launches = [("a", "one", "ann"), ("b", "one", "ann"), ("c", None, "ann"), ("d", "two", "bob")]
    workflow = buffer_in(scope)
    got = [await contents(test, workflow, say, session=s, by=by) for say, s, by in launches]
    assert " ".join(got) == expected


@pytest.mark.rule("MEM-6", "MEM-7", "MEM-13")
async def test_a_refused_scope_gives_neutral_results_and_stores_nothing(test, caplog):
    workflow = flow("""
        nodes:
          write: {type: memory_write, scope: user, key: k, value: 1}
          read: {type: memory_read, scope: user, key: k, default_value: none}
          delete: {type: memory_delete_raw, scope: session, key: k}
          buffer: {type: conversation_buffer, scope: user, content: hi}
    """)
    with caplog.at_level(logging.WARNING, "flowdrop_temporal.nodes.memory"):
        run = await test.start(workflow)
        results = (await ends(run)).results
    assert results == {
        "write": {"success": False},
        "read": {"value": "none", "found": False},
        "delete": {"success": False},
        "buffer": {"messages": [], "count": 0, "appended_any": False},
    }
    assert [each.args[:2] for each in caplog.records] == [(id, run.id) for id in results]
    assert len(await histories(test.flowdrop)) == 1


@pytest.mark.rule("MEM-9")
async def test_a_raw_node_reaches_only_its_owners_sessions(test):
    await contents(test, buffer_in("session"), "private", session="anns", by="ann")
    peek = flow("""
        outputs: {found: read.found}
        nodes: {read: {type: memory_read_raw, scope: session, scope_id: anns, key: chat_history}}
    """)
    found = [(await outputs(test, peek, by=by))["found"] for by in ("ann", "bob", None)]
    assert found == [True, False, False]


async def test_values_are_written_read_deleted_and_forgotten(test):
    def doing(node):
        port = "value" if "read" in node else "success"
        return flow(f"outputs: {{is: it.{port}}}\nnodes: {{it: {{key: 7, {node}}}}}")

    async def read():
        return (await outputs(test, doing("type: memory_read, default_value: gone")))["is"]

    async def is_gone():
        return await read() == "gone"

    assert await outputs(test, doing("type: memory_write, value: {b: 1, a: [null]}")) == {
        "is": True
    }
    assert list((await read()).items()) == [("b", 1), ("a", [None])]
    assert await outputs(test, doing("type: memory_delete")) == {"is": True}
    assert await is_gone()
    await outputs(test, doing("type: memory_write, value: 2, ttl: 0.5"))
    await eventually(is_gone)
    await leaves_nothing_open(test.flowdrop)


async def test_a_runs_own_memory_takes_no_workflow_keeps_order_and_continues_as_new(
    working, restless_server
):
    workflow = flow("""
        outputs: {messages: all.messages}
        nodes:
          each: {type: foreach, items: [a, b, c]}
          first: {type: conversation_buffer, scope: pipeline}
          second: {type: conversation_buffer, scope: pipeline, content: "-"}
          all: {type: conversation_buffer, scope: pipeline, content: "."}
        edges:
          - each.current_item -> first.content
          - each.current_item -> second.trigger
          - second -> all
          - all.count -> each.loop_back
    """)
    async with working(restless_server) as test:
        messages = (await outputs(test, workflow))["messages"]
        executions = await histories(test.flowdrop)
    assert "".join(each["content"] for each in messages) == "a-.b-.c-."
    assert len({each.workflow_id for each in executions}) == 1 < len(executions)


@pytest.mark.parametrize("session", [None, "named"])
async def test_a_sub_workflow_has_its_parents_session_and_its_own_pipeline(working, session):
    appends = """
          shared: {{type: conversation_buffer, content: {0}}}
          own: {{type: conversation_buffer, scope: pipeline, content: {0}}}"""
    child = flow(f"""
        id: child
        outputs: {{shared: shared.count, own: own.count}}
        nodes: {appends.format("child")}
    """)
    parent = flow(f"""
        outputs: {{shared: child.shared, own: child.own}}
        nodes: {appends.format("parent")}
          child: workflow:child
        edges: [shared -> own, own -> child]
    """)
    async with working(workflows=[child]) as test:
        assert await outputs(test, parent, session=session) == {"shared": 2, "own": 1}


@pytest.mark.rule("MEM-12")
@pytest.mark.parametrize("scope", ["pipeline", "global"])
async def test_an_append_takes_effect_once_beside_others_and_through_retries(working, scope):
    @node(max_retries=2)
    async def append(context: Context) -> dict:
        buffer = await MemoryKey(context, scope, "log").append([said(context.run_id)])
        if context.attempt < 3:
            raise NodeError("not yet", retryable=True)
        return {"count": len(buffer.messages), "appended": buffer.appended}

    workflow = flow("{outputs: {n: append.count, new: append.appended}, nodes: {append: append}}")
    async with working(nodes=[append]) as test:
        found = await asyncio.gather(*(outputs(test, workflow) for _ in range(4)))
    assert max(each["n"] for each in found) == (4 if scope == "global" else 1)
    assert {each["new"] for each in found} == {1}


async def test_a_secret_goes_through_memory_and_is_in_no_history(working, monkeypatch):
    monkeypatch.setenv("FLOWDROP_SECRET_KEY", "hunter2-hunter2")
    got = []

    @node
    def use(value: str) -> None:
        got.append(value)

    write = flow("nodes: {it: {type: memory_write, key: k, value: 'is ${{ secrets.KEY }}'}}")
    read = flow("""
        outputs: {value: it.value}
        nodes: {it: {type: memory_read, key: k}, use: use}
        edges: [it.value -> use.value]
    """)
    async with working(nodes=[use]) as test:
        await outputs(test, write)
        assert (await outputs(test, read), got) == (
            {"value": "is <secret>"},
            ["is hunter2-hunter2"],
        )
        await Ledgers(*_home(test)).key("global", "", "k", 1).ledger.end()
        stored = [e.SerializeToString() for h in await histories(test.flowdrop) for e in h.events]
    assert b"hunter2" not in b"".join(stored)


@pytest.mark.parametrize("scope", ["pipeline", "global"])
async def test_a_large_buffer_is_read_whole_and_refuses_past_its_limit(working, tmp_path, scope):
    workflow = flow(f"""
        inputs: {{one: one.content, two: two.content}}
        nodes:
          one: {{type: conversation_buffer, scope: {scope}}}
          two: {{type: conversation_buffer, scope: {scope}}}
    """)
    async with working(blob_store=str(tmp_path)) as test:
        run = await test.start(workflow, {"one": "é" * 400_000, "two": "x" * 700_000})
        result = await ends(run, "failed")
    assert result.results["one"]["messages"] == [said("é" * 400_000)]
    assert "set max_messages" in result.metadata["error"]["message"]


@pytest.mark.parametrize("has_worker", [True, False])
async def test_a_key_keeps_its_history_short_and_loses_no_edit(test, monkeypatch, has_worker):
    client, task_queue = _home(test)
    if not has_worker:
        monkeypatch.setattr(ledgers, "MOST_EDITS", 5)
        task_queue = f"unserved-{uuid.uuid4()}"
    place = Ledgers(client, task_queue).key("global", "", "k", 3600)
    # Writers in other processes do not share a lock.
    monkeypatch.setattr(ledgers, "one_writer", lambda _: asyncio.Lock())

    async def write(name):
        for number in range(10):
            message = said(f"{name}{number}".ljust(3000))
            await place.edit(Edit(f"{name}{number}", "append", place.key, time.time(), [message]))

    await asyncio.gather(*map(write, "abc"))
    kept = [message["content"].strip() for message in (await place.read()).value]
    assert sorted(kept, key=lambda text: text[0]) == [f"{x}{n}" for x in "abc" for n in range(10)]

    async def has_several_executions():
        return (await client.count_workflows(f"WorkflowId = '{place.ledger.id}'")).count > 1

    await eventually(has_several_executions)
    await place.ledger.end()


async def test_idle_memory_ends_but_not_while_its_session_is_in_use(working, steps):
    slow = flow("""
        outputs: {count: after.count}
        nodes:
          before: {type: conversation_buffer, content: hi}
          shared: {type: memory_write, key: k, value: 1}
          slow: step
          after: conversation_buffer
        edges: [before -> shared, shared -> slow, slow -> after]
    """)
    async with working(session_idle=1.5, memory_idle=3) as test:
        steps.hold("slow")
        run = await test.start(slow, session="one")
        await steps.begun("slow")

        async def has_only_the_sessions_key():
            return (await open_workflows(test.flowdrop)).count("FlowDropMemory") == 1

        await eventually(has_only_the_sessions_key)
        steps.release("slow")
        assert (await ends(run)).outputs == {"count": 1}
        await leaves_nothing_open(test.flowdrop)


def _home(test):
    return test.flowdrop.client, test.flowdrop.task_queue

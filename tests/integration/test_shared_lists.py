"""A list that comes round again is stored once, and no node or reader can tell."""

import json
from typing import Any

import pytest
from temporalio import activity
from temporalio.client import Interceptor, OutboundInterceptor
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import Worker

from flowdrop_temporal import node
from flowdrop_temporal.worker import list_tables
from tests.support.conversations import Listener, chat, conversation, heard_in
from tests.support.encryption import CONVERTER
from tests.support.flows import flow
from tests.support.runs import ends, histories, reaches

pytestmark = pytest.mark.usefixtures("patient")


class Queries(Interceptor):
    """Counts a client's queries, and can refuse those for lists, as a proxy might."""

    def __init__(self, *, refuses=False):
        self.names, self.refuses = [], refuses

    def intercept_client(self, next):
        queries = self

        class Outbound(OutboundInterceptor):
            async def query_workflow(self, input):
                queries.names.append(input.query)
                if queries.refuses and input.query == "lists":
                    raise RPCError("no", RPCStatusCode.PERMISSION_DENIED, b"")
                return await super().query_workflow(input)

        return Outbound(next)


@pytest.fixture
def apart(monkeypatch):
    """Ordinary activities find no run in their own process, as on another machine."""
    lent = list_tables._lent

    class OnlyLocally:
        __setitem__ = lent.__setitem__

        def get(self, id):
            return lent.get(id) if activity.info().is_local else None

    monkeypatch.setattr(list_tables, "_lent", OnlyLocally())


async def stored(test):
    """All events of the test's workflows, as bytes."""
    found = await histories(test.flowdrop)
    return b"".join(event.SerializeToString() for each in found for event in each.events)


@pytest.mark.parametrize(
    ("settings", "fast_path"),
    [
        ({"size": 5000}, True),
        ({"size": 10, "each": 150}, False),
        ({"size": 5000, "window": 6}, True),
    ],
    ids=["large messages", "many small ones", "a window"],
)
async def test_a_later_message_is_stored_once(working, settings, fast_path):
    listener, queries = Listener(), Queries()
    options = {"fast_path": fast_path, "client_options": {"interceptors": [queries]}}
    async with working(nodes=listener.nodes, **options) as test:
        run = await test.start(chat(12, **settings))
        result = await ends(run)
        history = await stored(test)
        jobs = [job async for job in run.jobs() if job.node_id == "listen"]

    expected = heard_in(12, **settings)
    assert listener.heard == [job.input_data["messages"] for job in jobs] == expected
    assert result.outputs == {"messages": expected[-1]}
    before_the_result = history[: history.rindex(b'"execution_id"')]
    assert [before_the_result.count(b'"%d.0 x' % round) for round in range(4, 12)] == [1] * 8
    assert "lists" not in queries.names


async def test_another_worker_asks_only_for_what_is_new_through_the_teams_codec(
    working, restless_server, apart, monkeypatch
):
    """The run continues as new on the way, and its messages hold a secret."""
    monkeypatch.setenv("FLOWDROP_SECRET_PIN", "481516234")
    listener, queries = Listener(task_queue="models"), Queries()
    options = {"client_options": {"interceptors": [queries], "data_converter": CONVERTER}}
    async with (
        working(restless_server, listener.nodes, **options) as test,
        Worker(test.flowdrop.client, task_queue="models"),
    ):
        run = await test.start(chat(8, size=5000, word="${{ secrets.PIN }}"))
        result = await ends(run)
        assert (await run.launch()).lists
        jobs = [job async for job in run.jobs()]

    assert listener.heard == heard_in(8, 5000, word="481516234")
    assert 0 < queries.names.count("lists") <= 3 * 8
    shown = json.dumps([result.outputs, [job.input_data for job in jobs]])
    assert "7.0 <secret>.." in shown
    assert "481516234" not in shown
    assert "<secret:" not in shown


async def test_a_worker_that_may_not_query_is_sent_the_lists(working, apart):
    listener, queries = Listener(at_most_once=True), Queries(refuses=True)
    async with working(nodes=listener.nodes, client_options={"interceptors": [queries]}) as test:
        await ends(await test.start(chat(5, size=5000)))
    assert listener.heard == heard_in(5, 5000)
    assert "lists" in queries.names


async def test_a_state_that_has_the_conversation_three_times_continues_as_new(
    working, restless_server
):
    listener = Listener()
    async with working(restless_server, listener.nodes) as test:
        run = await test.start(chat(7, size=200_000))
        result = await run.result()
        assert (await run.launch()).state.latest["recall"].repeat >= 4
        stored_result = await test.flowdrop.client.get_workflow_handle(run.id).result()
    assert result.outputs == stored_result["outputs"] == {"messages": heard_in(7, 200_000)[-1]}


async def test_a_conversation_past_the_limit_fails_its_job_and_names_the_cure(working):
    listener = Listener()
    async with working(nodes=listener.nodes) as test:
        error = (await (await test.start(chat(5, size=400_000))).result()).metadata["error"]
    assert (error["node_id"], error["code"], len(listener.heard)) == (
        "recall",
        "value_too_large",
        3,
    )
    assert "over the limit of 1,500,000: set FLOWDROP_BLOB_STORE" in error["message"]


async def test_a_list_that_is_twice_in_one_message_counts_once(working):
    @node
    async def twice() -> dict:
        return {"a": conversation(10, 100_000), "b": conversation(11, 100_000)}

    @node
    async def compare(a: list[Any], b: list[Any]) -> bool:
        return (a, b) == (conversation(10, 100_000), conversation(11, 100_000))

    text = """
        outputs: {same: compare.result}
        nodes: {twice: twice, compare: compare}
        edges: [twice.a -> compare.a, twice.b -> compare.b]
    """
    async with working(nodes=[twice, compare]) as test:
        assert (await (await test.start(flow(text))).result()).outputs == {"same": True}


async def test_lists_that_pass_once_are_written_out_and_cost_no_query(working, apart):
    """A table goes through two nodes and a `foreach`, and each round has a page of its own."""
    listener, queries = Listener(), Queries()

    @node
    async def page(row: dict) -> dict:
        return {"messages": conversation(3, 3000, word=row["content"][:3])}

    text = """
        nodes: {table: {type: recall, round: 5, size: 3000}, preface: preface, each: foreach,
                page: page, listen: listen}
        edges: [table.messages -> preface.messages, preface.messages -> each.items,
                each.current_item -> page.row, page.messages -> listen.messages,
                listen.count -> each.loop_back]
    """
    options = {"client_options": {"interceptors": [queries]}}
    async with working(nodes=[*listener.nodes, page], **options) as test:
        await ends(await test.start(flow(text)))
        assert b'"lists"' not in await stored(test)
    assert len(listener.heard) == 6
    assert "lists" not in queries.names


async def test_the_jobs_of_an_open_run_are_read_in_few_queries(working):
    listener, queries = Listener(), Queries()
    waiting = chat(15, size=20_000, then="confirmation")
    async with working(nodes=listener.nodes, client_options={"interceptors": [queries]}) as test:
        run = await test.start(waiting)
        await reaches(run, "run.interrupted")
        queries.names.clear()
        jobs = [job async for job in run.jobs() if job.node_id == "listen"]
        await run.cancel()
    assert [job.input_data["messages"] for job in jobs] == heard_in(15, 20_000)
    assert queries.names.count("journal") <= 4

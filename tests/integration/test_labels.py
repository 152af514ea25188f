"""Labels pass to all that a run starts, and find it whether or not the namespace is indexed."""

import asyncio
import random
import uuid
from datetime import UTC, datetime
from itertools import pairwise

import pytest
from temporalio import workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from flowdrop_temporal import ConflictError, FlowDrop, InputError, run_child
from flowdrop_temporal.client import run_index, run_list
from flowdrop_temporal.client.run_filter import RunFilter
from flowdrop_temporal.client.run_index import IS_RUN
from flowdrop_temporal.devserver.embedded import add_search_attribute
from flowdrop_temporal.protocol.listing import label_keyword
from tests.support.flows import flow
from tests.support.runs import ends, eventually

ITEM = """
    inputs: {sku: say.message}
    labels: {sku: sku}
    nodes: {say: chat_output}
"""
UNDO = "nodes: {say: {type: chat_output, message: undone}}"
ORDER = """
    inputs: {order_id: {}, skus: each.items}
    labels: {order: order_id}
    on_failure: undo
    nodes:
      each: {type: map, workflow_id: item}
      ship: step
    edges: [each -> ship]
"""
IDLE = "{inputs: {given: {}}, labels: {taken: given}, nodes: {say: text_input}}"


async def found(flowdrop, count, **filters):
    async def listed():
        runs = [each async for each in flowdrop.runs(**filters)]
        return len(runs) >= count and runs

    return await eventually(listed)


@pytest.fixture
async def idle(temporal_server):
    """A client with no worker, in a namespace that has no search attribute."""
    namespace = await temporal_server.new_namespace()
    return FlowDrop(await Client.connect(temporal_server.address, namespace=namespace))


@pytest.mark.parametrize("is_indexed", [True, False])
async def test_items_compensations_and_reruns_inherit_labels(
    working, temporal_server, steps, is_indexed
):
    namespace = "default" if is_indexed else await temporal_server.new_namespace()
    order, steps.failures["ship"] = uuid.uuid4().hex, 1
    known = [flow(ITEM, "item"), flow(UNDO, "undo")]
    async with working(workflows=known, client_options={"namespace": namespace}) as test:
        inputs = {"order_id": order, "skus": [{"sku": "a"}, {"sku": "x" * 101}]}
        run = await test.start(flow(ORDER, "order"), inputs, labels={"shop": 7})
        await ends(run, "failed")
        await ends(await test.flowdrop.rerun(run.id))
        runs = await found(test.flowdrop, 7, labels={"order": order, "shop": "7"})
        assert await test.flowdrop.index.exists() is is_indexed
        if is_indexed:  # as a person would ask in Temporal's UI
            query = f"{IS_RUN} AND FlowDropLabels = 'order:{order}'"
            assert (await test.flowdrop.client.count_workflows(query)).count == 7
    assert sorted((each.workflow_id, each.labels.get("sku", "")) for each in runs) == [
        *[("item", "")] * 2,
        *[("item", "a")] * 2,
        *[("order", "")] * 2,
        ("undo", ""),
    ]
    assert len({each.version for each in runs} - {None}) == 3


async def test_a_secret_that_reaches_a_childs_input_is_no_label(working, monkeypatch):
    monkeypatch.setenv("FLOWDROP_SECRET_PIN", "hunter2-hunter2")
    parent = "nodes: {each: {type: map, workflow_id: item, items: [{sku: '${{ secrets.PIN }}'}]}}"
    async with working(workflows=[flow(ITEM, "item")]) as test:
        labels = {"case": uuid.uuid4().hex}
        await ends(await test.start(flow(parent), labels=labels))
        assert [each.labels for each in await found(test.flowdrop, 2, labels=labels)] == [
            labels
        ] * 2


async def test_a_run_that_has_continued_is_found_by_its_first_start(working, restless_server):
    names = [f"s{number}" for number in range(8)]
    edges = [f"{a} -> {b}" for a, b in pairwise(names)]
    long = flow(str({"nodes": dict.fromkeys(names, "step"), "edges": edges}))
    async with working(restless_server) as test:
        labels = {"case": uuid.uuid4().hex}
        await ends(run := await test.start(long, labels=labels))
        last_start = (await test.flowdrop.client.get_workflow_handle(run.id).describe()).start_time
        filters = {"labels": labels, "status": "completed"}
        [row] = await found(test.flowdrop, 1, started_before=last_start, **filters)
        assert (row.labels, row.version) == (labels, test.compile(long).version)
        assert await test.flowdrop.runs(started_after=last_start, **filters).page(0, 9) == ([], 0)


@workflow.defn
class Team:
    @workflow.run
    async def run(self, case: str) -> None:
        queue = workflow.info().task_queue.removesuffix("-team")
        await run_child("item", {"sku": "a"}, labels={"case": case}, task_queue=queue)


async def test_a_child_of_the_teams_workflow_has_labels(working):
    async with working(workflows=[flow(ITEM, "item")]) as test:
        client, queue, case = test.flowdrop.client, test.flowdrop.task_queue, uuid.uuid4().hex
        runner = UnsandboxedWorkflowRunner()
        async with Worker(
            client, task_queue=f"{queue}-team", workflows=[Team], workflow_runner=runner
        ):
            await client.execute_workflow(Team.run, case, id=case, task_queue=f"{queue}-team")
        [row] = await found(test.flowdrop, 1, labels={"case": case, "sku": "a"})
        assert row.version


async def test_runs_from_before_the_attribute_are_listed_with_the_others(idle, monkeypatch):
    monkeypatch.setattr(run_index, "TRUSTED_FOR", 0)
    labels, plan = {"order": "42"}, idle.compile(flow(IDLE))

    async def scheduled(id):
        await idle.schedule(plan, cron="", id=id, labels=labels)
        await idle.schedule(plan, cron="", id=id, labels=labels)  # which replaces it

    await scheduled("early")
    await idle.start(plan, id="first", labels=labels)
    await asyncio.gather(*(idle.start(plan) for _ in range(3)))
    await found(idle, 4)
    cut = idle.runs(labels=labels, max_searched=3)
    assert (await cut.page(0, 9), cut.is_cut_short) == (([], 0), True)

    await add_search_attribute(idle.client)
    await eventually(idle.index.exists)
    await idle.start(plan, id="second", labels=labels)
    await scheduled("late")
    for count, id in enumerate(("early", "late"), 3):
        await idle.schedules.act(id, "trigger")
        runs = await found(idle, count, labels=labels)
    assert [each.id.split("-")[0] for each in runs] == ["late", "early", "second", "first"]
    cut = idle.runs(labels=labels, max_searched=0)
    assert ([each.id[:4] async for each in cut], cut.is_cut_short) == (["late", "seco"], True)


async def test_temporal_matches_each_label_exactly_whatever_its_text(temporal_server):
    """The count is Temporal's own, so no comparison of memos hides a match too many."""
    pick, flowdrop = random.Random(16), FlowDrop(await Client.connect(temporal_server.address))
    pieces = [*"aAéÉß'\"\\:=%_* \n\0♡😀-", "e\u0301", " OR ", "@"]
    values = {"", "a", "A", "a ", "😀" * 100, "x" * 100, "x" * 99}
    while len(values) < 200:
        values.add("".join(pick.choices(pieces, k=pick.randint(1, 4))))
    names = ["n", "N", "n ", "'", '"', "\\", "@", "%", "♡", "n" * 100]
    case, ordered = uuid.uuid4().hex, sorted(values)
    plan = flowdrop.compile(flow(IDLE, case))
    flowdrop.task_queue = case
    sets = [dict(zip(names, ordered[at::20], strict=True)) for at in range(20)]
    sets += [dict.fromkeys(names, "a" * 90), {f"{n}{'n' * 19}": "v" * 99 for n in range(10)}]
    runs = await asyncio.gather(*(flowdrop.start(plan, labels=each) for each in sets))
    listed = await found(flowdrop, len(sets), workflow_id=case)
    assert {k.id: k.labels for k in listed} == {k.id: v for k, v in zip(runs, sets, strict=True)}
    for name, value in [*(pair for each in sets for pair in each.items()), ("N", "A" * 90)]:
        query = f"TaskQueue = '{case}' AND FlowDropLabels = '{label_keyword(name, value)}'"
        wanted = sum(each.get(name) == value for each in sets)
        assert (await flowdrop.client.count_workflows(query)).count == wanted, (name, value)
    await asyncio.gather(*(flowdrop.client.get_workflow_handle(k.id).terminate() for k in runs))


async def test_a_list_longer_than_a_search_has_all_its_pages_and_its_total(idle, monkeypatch):
    monkeypatch.setattr(run_list, "PAGE_SIZE", 2)
    await add_search_attribute(idle.client)
    await eventually(idle.index.exists)
    plan, began = idle.compile(flow(IDLE)), datetime.now(UTC)
    await idle.start(plan, id="oldest", labels={"order": "42"})
    await asyncio.gather(*(idle.start(plan) for _ in range(7)))
    await found(idle, 8)
    for filters in ({}, {"workflow_id": plan.workflow_id}, {"started_after": began}):
        assert (await idle.runs(max_searched=3, **filters).page(0, 1))[1] == 8
    for filters in ({"version": plan.version}, {"status": "running"}):
        rows, total = await idle.runs(max_searched=3, **filters).page(7, 9)
        assert ([each.id for each in rows], total) == (["oldest"], 8)
    one = idle.runs(labels={"order": 42}, max_searched=3)
    assert ([each.id async for each in one], one.is_cut_short) == (["oldest"], False)
    [query] = await RunFilter(is_allowed=lambda id: True).queries(idle.index)
    assert query.is_exact and not query.is_search


@pytest.mark.parametrize(
    ("labels", "given", "outcome"),
    [
        (None, 42.0, {"taken": "42"}),
        (None, False, {"taken": "false"}),
        (None, None, {}),
        (None, "is hunter2-hunter2", {}),
        ({"taken": "mine"}, "x" * 101, {"taken": "mine"}),
        (None, "x" * 101, "The input given is the label 'taken', but it has 101 characters"),
        (None, [1], "must be text or a number, not array"),
        ({f"n{i}": "" for i in range(10)}, 1, "at most 10 labels, and this has 11"),
        ({"a": None}, 1, "not null"),
        ({"a": float("nan")}, 1, "too large a number"),
        ({"a": "\ud800"}, 1, "surrogate"),
        ({"": "a"}, 1, "not empty"),
        ({"a=b": "c"}, 1, "may hold no"),
        ({"key": "is hunter2-hunter2"}, 1, "one of the secrets"),
        (["order"], 1, "must be a map"),
    ],
)
async def test_what_a_launch_makes_of_labels(temporal_server, monkeypatch, labels, given, outcome):
    monkeypatch.setenv("FLOWDROP_SECRET_PIN", "hunter2-hunter2")
    flowdrop = FlowDrop(await Client.connect(temporal_server.address, lazy=True))
    arguments = flowdrop.compile(flow(IDLE)), {"given": given}, None, labels
    if isinstance(outcome, dict):
        assert flowdrop.launch(*arguments).labels == outcome
    else:
        with pytest.raises(InputError, match=outcome):
            flowdrop.launch(*arguments)


async def test_a_migration_and_a_rerun_take_on_the_labels_of_todays_file(test):
    text, case = "inputs: {id: {}}\nnodes: {ask: confirmation}", {"case": uuid.uuid4().hex}
    fixed = test.compile(flow(text + "\nlabels: {order: id, case: id}"))
    run = await test.start(flow(text), {"id": 42}, labels=case)
    again = await test.flowdrop.rerun(run.id, latest=fixed)
    await test.waiting(run, "ask")
    await test.flowdrop.migrate(run.id, fixed)
    runs = await found(test.flowdrop, 2, labels={"order": 42, **case}, version=fixed.version)
    assert {each.id for each in runs} == {run.id, again.id}
    await asyncio.gather(run.cancel(), again.cancel())


async def test_a_later_file_cannot_make_a_secret_a_label(test, monkeypatch):
    monkeypatch.setenv("FLOWDROP_SECRET_KEY", "a-long-secret")
    text = "inputs: {key: ask.message}, nodes: {ask: confirmation}"
    later = flow(f"{{labels: {{key: key}}, {text}}}")
    run = await test.start(flow(f"{{{text}}}"), {"key": "a-long-secret"})
    with pytest.raises(ConflictError, match="one of the secrets"):
        await test.flowdrop.migrate(run.id, later)
    with pytest.raises(InputError, match="one of the secrets"):
        await test.flowdrop.rerun(run.id, latest=later)

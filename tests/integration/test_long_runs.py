"""Continue-as-new, on a server that suggests it every few steps."""

import asyncio
from collections import Counter

import pytest

from flowdrop_temporal import ConflictError, node
from flowdrop_temporal.workflows.run import host, partners
from tests.support.flows import flow
from tests.support.runs import (
    bursts_after_the_signal,
    ends,
    eventually,
    leaves_nothing_open,
    reaches,
    types,
)

pytestmark = pytest.mark.usefixtures("patient")
rule = pytest.mark.rule


@node(pure=True)
async def double(number: int) -> int:
    return 2 * number


def loop(count, body="step", port="value", nodes="", edges=""):
    return flow(f"""
        outputs: {{all: each.collected_results}}
        nodes: {{items: {{type: range, end: {count}}}, each: foreach, body: {body}, {nodes}}}
        edges: [items.items -> each.items, each.current_item -> body.{port},
                body.result -> each.loop_back, {edges}]
    """)


CHILDREN = [
    flow("nodes: {ask: confirmation}", "asking"),
    flow("{inputs: {n: it.number}, outputs: {r: it.result}, nodes: {it: double}}", "doubling"),
]


@pytest.fixture
async def test(working, restless_server):
    async with working(restless_server, nodes=[double], workflows=CHILDREN) as harness:
        yield harness


async def executions(test, id):
    return (await test.flowdrop.client.count_workflows(f"WorkflowId = '{id}'")).count


@rule("ORC-10", "INT-12", "SG-7")
async def test_callers_see_one_unbroken_run(test, steps):
    run = await test.start(loop(20))
    followed = [event async for event in run.events()]

    result = await ends(run)

    assert result.outputs == {"all": list(range(1, 21))}
    assert await executions(test, run.id) > 3
    assert [e.type for e in followed if e.type[:3] == "run"] == ["run.started", "run.completed"]
    assert followed[50:] == [event async for event in run.events(after=50)]
    bodies = [job.input_data["value"] async for job in run.jobs() if job.node_id == "body"]
    assert bodies == list(range(1, 21))
    assert [each.id async for each in test.flowdrop.runs()].count(run.id) == 1


async def test_waits_of_every_kind_outlast_a_sibling_loops_rollovers(test, remote):
    waits = f"""call: {{type: call_and_wait, url: "{remote.url}"}}, ask: confirmation,
        sub: "workflow:asking", nap: {{type: delay, value: 1, unit: days}},
        event: {{type: wait_for_event, key: {test.flowdrop.task_queue}}}"""
    run = await test.start(loop(12, nodes=waits))
    await reaches(run, "run.interrupted")
    assert await executions(test, run.id) > 2

    child = test.flowdrop.run((await test.waiting(run, "sub"))["targetPipelineId"])
    await test.answer(child, "ask", False)
    await test.expire(run, "nap")
    for waiting in ("call", "ask", "event"):
        await test.answer(run, waiting, True)

    results = (await ends(run)).results
    assert results["call"]["response"] is results["event"]["value"] is True
    assert Counter(await types(run, "interrupt.")) == {
        "interrupt.created": 5,
        "interrupt.resolved": 5,
    }
    await leaves_nothing_open(test.flowdrop)


async def test_signals_and_answers_that_come_during_rollovers_are_kept(test, steps):
    asks = ", ".join(f"ask{n}: {{type: text_input_interrupt, message: q}}" for n in range(12))
    run = await test.start(loop(40, nodes=asks))
    prompts = [await test.waiting(run, f"ask{n}") for n in range(12)]

    async def fidget():
        for _ in range(8):
            assert (await run.pause()).confirmed
            assert (await run.resume()).confirmed

    async def answer():
        for prompt in prompts[1:]:
            assert await test.flowdrop.answer(prompt["id"], prompt["nodeId"])

    await asyncio.gather(fidget(), answer())
    await test.flowdrop.answer(prompts[0]["id"], "ask0")

    results = (await ends(run)).results
    assert all(results[f"ask{n}"]["text"] == f"ask{n}" for n in range(12))
    assert len(steps.ran) == 40


async def test_a_cancel_after_rollovers_leaves_no_child_running(test):
    run = await test.start(loop(12, nodes='sub: "workflow:asking"'))
    await reaches(run, "run.interrupted")
    await run.cancel()
    await ends(run, "cancelled")
    await leaves_nothing_open(test.flowdrop)


async def test_map_rolls_over_with_runs_open(test):
    config = f"type: map, workflow_id: doubling, concurrency: 5, items: {list(range(40))}"
    config += ", per_second: 1000"  # with a rate, each item is a run
    run = await test.start(flow(f"{{outputs: {{r: m.results}}, nodes: {{m: {{{config}}}}}}}"))
    assert (await ends(run)).outputs["r"] == [{"r": 2 * n} for n in range(40)]
    assert await executions(test, (await run.interrupts())[0]["targetPipelineId"]) > 2


async def test_a_long_pure_loop_keeps_the_latest_results_and_says_so(working, monkeypatch):
    monkeypatch.setattr(host, "MOST_JOURNAL_ENTRIES", 3000)
    async with working(nodes=[double]) as test:
        run = await test.start(loop(4000, "double", "number"))
        result = await run.result()
        await eventually(lambda: _more_than_one(test, run))
    assert result.outputs["all"] == list(range(2, 8001, 2))
    assert list(result.results) == ["items", "body:3999", "each:4000"]
    assert result.metadata["results_truncated"]


async def _more_than_one(test, run):
    return await executions(test, run.id) > 1


@rule("INT-5")
async def test_a_cancel_reaches_a_busy_pure_loop_within_two_bursts(working):
    async with working(nodes=[double]) as test:
        run = await test.start(loop(100_000, "double", "number"))
        await reaches(run, "job.completed", node_id="body")
        await run.cancel()
        assert (await run.result()).status == "cancelled"
        assert await bursts_after_the_signal(test.flowdrop.client, run.id) <= 2


async def test_a_resume_that_coincides_with_a_rollover_reaches_the_child(test):
    async def resume_after(refused_signals):
        run = await test.start(flow("nodes: {sub: 'workflow:asking'}"))
        child = await test.child(run, "sub")
        prompt = await test.waiting(child, "ask")
        await run.pause()
        await reaches(child, "run.paused")
        for _ in range(refused_signals):  # each makes the history a little longer
            with pytest.raises(ConflictError):
                await run.retry()
        await run.resume()
        await test.flowdrop.answer(prompt["id"], True)
        await ends(run)

    await asyncio.gather(*map(resume_after, range(6)))


async def test_a_run_at_rest_rolls_over_when_its_daily_checks_have_added_up(test, monkeypatch):
    monkeypatch.setattr(partners, "CHECK_EVERY", 0.2)
    run = await test.start(loop(6, nodes="ask: confirmation"))
    await reaches(run, "run.interrupted")
    before = await executions(test, run.id)

    async def has_rolled_over_twice():
        return await executions(test, run.id) >= before + 2

    await eventually(has_rolled_over_twice)
    await test.answer(run, "ask", True)
    await ends(run)

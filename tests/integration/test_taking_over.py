"""A long loop that takes over its bursts' states shows the same as one that decides each job."""

import pytest

from flowdrop_temporal import NodeError, node
from flowdrop_temporal.engine import flow as engine_flow
from flowdrop_temporal.engine import preview
from flowdrop_temporal.worker import burst_runner
from tests.support.flows import flow
from tests.support.runs import ends

ROUNDS = 700
LOOP = f"""
outputs: {{all: last.result}}
nodes: {{items: {{type: range, end: {ROUNDS}}}, each: foreach, body: double, last: check}}
edges: [items.items -> each.items, each.current_item -> body.number,
        body.result -> each.loop_back, each.collected_results -> last.numbers]
"""


@pytest.fixture(autouse=True)
def _short_loops_are_long(monkeypatch):
    monkeypatch.setattr(engine_flow, "MAX_EARLIER_BYTES", 0)
    monkeypatch.setattr(preview, "ITEMS_AHEAD", 200)
    monkeypatch.setattr(burst_runner, "LEEWAY", 1000)  # so that a busy machine cuts no burst short


async def test_collected_results_are_not_stored_a_second_time(working):
    @node(pure=True)
    async def double(number: int) -> str:
        return f"{number}-round".ljust(500, "x")

    @node(pure=True)
    async def check(numbers: list[str]) -> int:
        return len(numbers)

    async with working(nodes=[double, check]) as test:
        await ends(run := await test.start(flow(LOOP)))
        history = await test.flowdrop.client.get_workflow_handle(run.id).fetch_history()
    replies = (k for k in history.events if k.HasField("activity_task_completed_event_attributes"))
    written = [k for k in (each.SerializeToString() for each in replies) if b"-round" in k]
    assert written and all(k.count(b"-round") <= k.count(b'"completed"') + 1 for k in written)


async def test_its_jobs_can_be_read_and_a_later_run_keeps_them(working):
    checked = []

    @node(pure=True)
    async def double(number: int) -> int:
        return 2 * number

    @node
    async def check(numbers: list[int]) -> list[int]:
        checked.append(numbers)
        if len(checked) == 1:
            raise NodeError("not yet")
        return numbers

    async with working(nodes=[double, check]) as test:
        await ends(run := await test.start(flow(LOOP)), "failed")
        history = await test.flowdrop.client.get_workflow_handle(run.id).fetch_history()
        events, jobs = [k async for k in run.events()], [k async for k in run.jobs()]
        result = await ends(await test.flowdrop.rerun(run.id, from_failure=True))

    assert any(b'"reached"' in each.SerializeToString() for each in history.events)
    assert [each.seq for each in events] == list(range(1, len(events) + 1))
    bodies = [(each.input_data, each.output_data) for each in jobs if each.node_id == "body"]
    assert bodies == [({"number": n}, {"result": 2 * n}) for n in range(1, ROUNDS + 1)]
    assert checked == [result.outputs["all"]] * 2 == [list(range(2, 2 * ROUNDS + 1, 2))] * 2

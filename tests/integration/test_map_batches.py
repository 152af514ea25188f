"""A `map` whose sub-workflow is pure."""

import pytest

from flowdrop_temporal import Context, NodeError, node
from tests.support.flows import flow
from tests.support.runs import ends, eventually, histories


@node(pure=True)
def halve(context: Context, number: int) -> list[object]:
    if number % 2:
        raise NodeError(f"{number} is odd")
    return [number // 2, context.idempotency_key]


@node(pure=True)
async def spoil(items: list[object]) -> int:
    items.clear()
    return 0


@node(pure=True)
async def echo(value: int) -> int:
    return value


@node(pure=True)
async def draw(number: int, refused: int = -1, lot: str = "") -> str:
    if number == refused:
        raise NodeError("it is refused")
    return lot


def drawing(settings):
    nodes = f"nodes: {{it: {{type: draw, {settings}}}}}"
    return flow(f"{{inputs: {{n: it.number}}, outputs: {{lot: it.result}}, {nodes}}}", "drawing")


CHILDREN = [
    flow("{inputs: {n: it.number}, outputs: {half: it.result}, nodes: {it: halve}}", "halving"),
    flow(
        """
        inputs: {n: some.end}
        outputs: {all: each.collected_results, list: some.items}
        nodes: {some: range, spoil: spoil, each: foreach, say: echo}
        edges: [some.items -> spoil.items, some.items -> each.items,
                each.current_item -> say.value, say.result -> each.loop_back]
        """,
        "looping",
    ),
    flow("{inputs: {s: wait.value}, nodes: {wait: delay}}", "waiting"),
]


def mapping(child, items, more=""):
    return flow(f"""
        outputs: {{results: fan.results, errors: fan.errors}}
        nodes: {{fan: {{type: map, workflow_id: {child}, items: {items}, {more}}}}}
    """)


@pytest.fixture
async def test(working):
    async with working(nodes=[halve, spoil, echo], workflows=CHILDREN) as test:
        yield test


async def runs_of(test, workflow_id):
    return [each async for each in test.flowdrop.runs(workflow_id=workflow_id)]


async def test_many_items_take_fewer_events_than_there_are_items(test):
    result = await ends(await test.start(mapping("halving", list(range(0, 1200, 2)))))
    halves, keys = zip(*(each["half"] for each in result.outputs["results"]), strict=True)
    assert halves == tuple(range(600)) and len(set(keys)) == 600
    assert sum(len(each.events) for each in await histories(test.flowdrop)) < 600
    assert not await runs_of(test, "halving")


async def test_a_failed_item_has_a_run_that_can_be_found_and_read(test):
    run = await test.start(mapping("halving", [2, 3, 4, 6, 7], "tolerated_failures: 2"))
    outputs = (await ends(run)).outputs
    assert [each and each["half"][0] for each in outputs["results"]] == [1, None, 2, 3, None]
    assert [(k["index"], k["message"]) for k in outputs["errors"]] == [
        (1, "3 is odd"),
        (4, "7 is odd"),
    ]
    failed = test.flowdrop.run(outputs["errors"][0]["run_id"])
    [job] = [each async for each in failed.jobs()]
    assert (job.status, job.input_data) == ("failed", {"number": 3})
    await eventually(lambda: runs_of(test, "halving"))


async def test_one_failure_too_many_fails_the_job(test):
    result = await ends(await test.start(mapping("halving", [2, 3, 4])), "failed")
    assert "3 is odd" in result.metadata["error"]["message"]


@pytest.mark.parametrize("child", ["halving", "looping"])
async def test_a_batch_gives_what_runs_give(test, child):
    """A rate makes each item a run. The keys are dropped, as they differ between launches."""
    batched, each_a_run = [
        (await ends(await test.start(mapping(child, [2, 4, 6], more)))).outputs["results"]
        for more in ("", "per_second: 1000")
    ]
    for each in batched + each_a_run:
        each.get("half", [0]).pop()
    assert batched == each_a_run


async def test_an_item_whose_job_has_too_large_inputs_fails_as_its_run_would(working):
    @node(pure=True)
    async def big() -> str:
        return "x" * 900_000

    @node(pure=True)
    async def both(a: str, b: str) -> int:
        return len(a + b)

    edges = "edges: [a.result -> c.a, b.result -> c.b]"
    child = flow(f"{{nodes: {{a: big, b: big, c: both}}, {edges}}}", "child")
    async with working(nodes=[big, both], workflows=[child]) as test:
        result = await ends(await test.start(mapping("child", [{}])), "failed")
    assert "over the limit" in result.metadata["error"]["message"]


async def test_items_that_wait_still_wait_side_by_side_and_can_be_cancelled(test):
    run = await test.start(mapping("waiting", [3000] * 6, "concurrency: 5"))

    async def five_are_open():
        return len(await runs_of(test, "waiting")) == 5

    await eventually(five_are_open)
    await run.cancel()
    await ends(run, "cancelled")


async def test_a_map_that_is_carried_on_keeps_the_items_behind_a_failed_one(working):
    workflow = mapping("drawing", [1, 2, 3, 4, 2], "tolerated_failures: 1")
    async with working(nodes=[draw], workflows=[drawing("refused: 2, lot: old")]) as test:
        await ends(first := await test.start(workflow), "failed")
        test.flowdrop.workflows["drawing"] = drawing("lot: new")
        second = await test.flowdrop.rerun(first.id, from_failure=True, latest=workflow)
        results = (await ends(second)).outputs["results"]
    assert [each["lot"] for each in results] == ["old", "new", "old", "old", "new"]


async def test_items_that_had_no_run_are_done_again_when_a_map_asks_again(working):
    asking = """
        inputs: {risky: check.value}
        nodes: {check: boolean_gateway, ask: confirmation}
        edges: [check.True -> ask]
    """
    workflow = flow("""
        nodes: {fan: {type: map, workflow_id: asking, items: [false, false]}, last: text_input}
        edges: [fan -> last]
    """)
    async with working(workflows=[flow(asking, "asking")]) as test:
        await ends(first := await test.start(workflow))
        labelled = flow(asking + "    labels: {risky: risky}", "asking")  # each item gets a run
        test.flowdrop.workflows["asking"] = labelled
        second = await test.flowdrop.rerun(first.id, from_node="last", latest=workflow)
        assert (await ends(second)).results["fan"]["results"] == [{"replies": []}] * 2


async def test_an_item_of_a_batch_is_done_again_also_after_its_workflow_gained_an_effect(working):
    def child(refused, more=""):
        nodes = f"it: {{type: draw, refused: {refused}}}, check: boolean_gateway, ask: confirmation"
        edges = "edges: [check.True -> ask]"
        return flow(f"{{inputs: {{n: it.number}}, nodes: {{{nodes}, {more}}}, {edges}}}", "child")

    workflow = flow("""
        nodes: {fan: {type: map, workflow_id: child, items: [1, 2]}, last: text_input}
        edges: [fan -> last]
    """)
    async with working(nodes=[draw], workflows=[child(refused=2)]) as test:
        await ends(first := await test.start(workflow), "failed")
        test.flowdrop.workflows["child"] = child(refused=0, more="effect: step")
        await ends(
            second := await test.flowdrop.rerun(first.id, from_failure=True, latest=workflow)
        )
        await ends(await test.flowdrop.rerun(second.id, from_node="last"))

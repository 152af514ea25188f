"""What becomes of the children of a run that is terminated, is cancelled or fails."""

import pytest

from tests.support.flows import flow
from tests.support.runs import ends, eventually, leaves_nothing_open, open_workflows, reaches

CHILDREN = [
    flow("{nodes: {one: step, two: step}, edges: [one -> two]}", "child"),
    flow("nodes: {ask: confirmation}", "asking"),
    flow("nodes: {sub: 'workflow:asking'}", "middle"),
    flow("nodes: {undo: step}", "undo"),
]


def parent(child, mode="job", more=""):
    sub = f"{{type: 'workflow:{child}', executionMode: {mode}}}"
    return flow(f"{{nodes: {{sub: {sub}, stay: confirmation}}, {more}}}")


@pytest.fixture
async def test(working):
    async with working(workflows=CHILDREN) as harness:
        yield harness


async def terminate(test, id):
    await test.flowdrop.client.get_workflow_handle(id).terminate()


async def prompts_are_open(test, count):
    async def are_open():
        return (await open_workflows(test.flowdrop)).count("FlowDropPrompt") == count

    await eventually(are_open)


@pytest.mark.parametrize(
    ("mode", "status", "ran"),
    [
        ("job", "cancelled", ["one"]),
        ("job_async", "cancelled", ["one"]),
        ("job_fire_forget", "completed", ["one", "two"]),
    ],
)
async def test_a_child_starts_no_job_after_its_parent_is_terminated(test, steps, mode, status, ran):
    steps.hold("one")
    run = await test.start(parent("child", mode))
    child = await test.child(run, "sub")
    await steps.begun("one")

    await terminate(test, run.id)
    steps.release("one")

    await ends(child, status)
    assert steps.ran == ran


async def test_nor_does_it_when_the_watchdog_is_too_late(test, steps):
    steps.hold("one")
    run = await test.start(parent("child"))
    child = await test.child(run, "sub")
    await steps.begun("one")
    query = f"TaskQueue = '{test.flowdrop.task_queue}' AND WorkflowType = 'FlowDropWatchdog'"
    watchdog = await eventually(lambda: anext(test.flowdrop.client.list_workflows(query), None))

    await terminate(test, watchdog.id)
    await terminate(test, run.id)
    steps.release("one")

    assert "terminated" in (await ends(child, "cancelled")).metadata["reason"]
    assert steps.ran == ["one"]


async def test_the_interrupt_of_a_call_is_closed_although_it_is_no_child(test, remote, steps):
    steps.hold("first")
    workflow = flow(f"""
        nodes:
          sub: 'workflow:asking'
          first: step
          call: {{type: call_and_wait, url: "{remote.url}"}}
        edges: [first -> call]
    """)
    run = await test.start(workflow)
    await prompts_are_open(test, 1)
    steps.release("first")
    await remote.call("/")

    await terminate(test, run.id)

    await leaves_nothing_open(test.flowdrop)


@pytest.mark.parametrize(
    ("text", "prompts"),
    [
        ("nodes: {sub: 'workflow:middle'}", 1),
        ("nodes: {many: {type: map, workflow_id: middle, items: [{}, {}]}}", 2),
    ],
)
async def test_prompts_at_any_depth_close_when_the_top_is_terminated(test, text, prompts):
    run = await test.start(flow(text))
    await prompts_are_open(test, prompts)
    await terminate(test, run.id)
    await leaves_nothing_open(test.flowdrop)


async def test_the_items_of_a_terminated_map_stop(test):
    run = await test.start(flow("nodes: {many: {type: map, workflow_id: asking, items: [{}, {}]}}"))
    await prompts_are_open(test, 2)
    await terminate(test, (await test.waiting(run, "many"))["targetPipelineId"])
    await ends(run, "failed")
    await leaves_nothing_open(test.flowdrop)


async def test_a_continue_as_new_spares_a_child_and_a_later_terminate_does_not(
    working, restless_server
):
    chain = {f"s{n}": "step" for n in range(8)}
    edges = [f"s{n} -> s{n + 1}" for n in range(7)]
    nodes = {"sub": "workflow:asking", **chain, "stay": "confirmation"}
    async with working(restless_server, workflows=CHILDREN) as test:
        run = await test.start(flow(str({"nodes": nodes, "edges": [*edges, "s7 -> stay"]})))
        child = await test.child(run, "sub")
        await test.waiting(run, "stay")
        assert (await run.launch()).state
        await test.waiting(child, "ask")

        await terminate(test, run.id)

        await ends(child, "cancelled")
        await leaves_nothing_open(test.flowdrop)


@pytest.mark.parametrize("outcome", ["cancelled", "failed"])
async def test_a_child_of_job_async_has_stopped_before_its_parent_is_compensated(
    test, steps, outcome
):
    steps.hold("one")
    steps.failures["work"] = 1
    run = await test.start(
        flow("""
        on_cancel: undo
        on_failure: undo
        nodes:
          sub: {type: 'workflow:child', executionMode: job_async}
          ask: confirmation
          work: step
        edges: [sub -> ask, ask.True -> work]
    """)
    )
    child = await test.child(run, "sub")
    await steps.begun("one")
    await test.waiting(run, "ask")

    await (run.cancel() if outcome == "cancelled" else test.answer(run, "ask", True))

    async def is_cancelling():
        return (await child.summary()).pending_signal == "cancel"

    await eventually(is_cancelling)
    assert not (await run.summary()).is_over
    steps.release("one")
    await ends(run, outcome)
    await ends(child, "cancelled")
    await test.compensation(run)
    assert [id for id in steps.ran if id != "work"] == ["one", "undo"]


async def test_a_child_of_job_async_goes_on_after_its_parent_completes(test, steps):
    steps.hold("one")
    run = await test.start(parent("child", "job_async"))
    child = await test.child(run, "sub")
    await reaches(run, "run.interrupted")
    await test.answer(run, "stay", True)
    await ends(run)

    steps.release("one")

    await ends(child)
    await leaves_nothing_open(test.flowdrop)

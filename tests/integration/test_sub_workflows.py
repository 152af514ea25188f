"""Sub-workflows, `map` and compensation."""

from datetime import datetime

import pytest
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest

from flowdrop_temporal import NodeError, node
from tests.support.flows import flow
from tests.support.runs import ends, eventually, leaves_nothing_open, open_workflows, reaches

rule = pytest.mark.rule


@node
def invert(number: int) -> float:
    if not number:
        raise NodeError("it is zero")
    return 1 / number


@node
def relay() -> None:
    raise NodeError("the run 7 was cancelled")


CHILDREN = [
    flow("nodes: {it: relay}", "relaying"),
    flow("nodes: {sub: 'workflow:middle'}", "upper"),
    flow(
        """
        inputs: {value: one.value}
        outputs: {result: two.result}
        nodes: {one: step, two: step}
        edges: [one.result -> two.value]
        """,
        "child",
    ),
    flow("{inputs: {n: it.number}, outputs: {r: it.result}, nodes: {it: invert}}", "invert"),
    flow("nodes: {ask: confirmation}", "asking"),
    flow("nodes: {ask: {type: confirmation, expires_in: 0.1}}", "expiring"),
    flow("nodes: {sub: 'workflow:expiring'}", "middle"),
    flow("{inputs: {n: {type: array, items: {maximum: 5}}}, nodes: {one: step}}", "bounded"),
    flow("{inputs: {results: undo.value}, nodes: {undo: step}}", "undo"),
]
PARENT = flow("{outputs: {r: sub.result}, nodes: {sub: {type: 'workflow:child', value: 7}}}")


def executing(child, more):
    return f"{{type: workflow_executor, workflow_id: {child}, {more}}}"


def asking_for(port, sub):
    return flow(f"{{outputs: {{read: sub.{port}}}, nodes: {{sub: {sub}}}}}")


def mapping(child, items, more=""):
    config = f"type: map, workflow_id: {child}, items: {items}, {more}"
    return flow(f"{{outputs: {{r: m.results, e: m.errors}}, nodes: {{m: {{{config}}}}}}}")


@pytest.fixture
async def test(working):
    async with working(nodes=[invert, relay], workflows=CHILDREN) as harness:
        yield harness


async def child_of(test, run):
    return test.flowdrop.run((await reaches(run, "interrupt.created")).data["child_run_id"])


async def test_a_workflow_is_a_node_with_its_inputs_and_outputs_as_ports(test):
    assert (await ends(await test.start(PARENT))).outputs == {"r": 7}


async def test_a_failed_child_fails_its_node(test, steps):
    steps.failures["two"] = 1
    error = (await ends(await test.start(PARENT), "failed")).metadata["error"]
    assert (error["code"], "the vendor is down" in error["message"]) == (
        "sub_workflow_failed",
        True,
    )


@rule("INT-5")
async def test_pause_resume_and_cancel_reach_the_child(test, steps):
    steps.hold("one")
    steps.hold("two")
    run = await test.start(PARENT)
    child = await child_of(test, run)
    await steps.begun("one")

    await run.pause()
    handle = test.flowdrop.client.get_workflow_handle(child.id)
    await eventually(lambda: _has_signal(handle, "pause"))
    steps.release("one")
    await reaches(child, "run.paused")
    await run.resume()
    await steps.begun("two")
    await run.cancel()
    await eventually(lambda: _has_signal(handle, "cancel"))
    assert (await run.summary()).status != "cancelled"  # the child's job is still in flight
    steps.release("two")

    await ends(run, "cancelled")
    assert list((await ends(child, "cancelled")).results) == ["one", "two"]
    await leaves_nothing_open(test.flowdrop)


async def _has_signal(handle, action):
    return (await (await handle.describe()).memo())["flowdrop"].get("signal") == action


@rule("ORC-15")
async def test_a_cancelled_child_gives_a_caller_that_asks_its_status_and_no_outputs(test):
    run = await test.start(asking_for("success", executing("asking", "")))
    await (await child_of(test, run)).cancel()
    outputs = (await ends(run)).results["sub"]
    assert (outputs["status"], outputs["outputs"], outputs["success"]) == ("cancelled", {}, False)


async def test_a_cancel_further_down_adds_nothing_to_a_childs_outputs(test):
    run = await test.start(asking_for("success", executing("middle", "")))
    outputs = (await ends(run)).results["sub"]
    assert (outputs["status"], outputs["outputs"]) == ("failed", {})


async def test_a_child_that_takes_too_long_is_cancelled(test):
    run = await test.start(asking_for("status", executing("asking", "timeout: 0.3")))
    assert (await ends(run)).results["sub"]["status"] == "timeout"
    await leaves_nothing_open(test.flowdrop)


@rule("ORC-15")
@pytest.mark.parametrize(
    ("sub", "code"),
    [
        ("'workflow:expiring'", "sub_workflow_cancelled"),
        ("'workflow:upper'", "sub_workflow_cancelled"),
        ("'workflow:relaying'", "sub_workflow_failed"),
        (executing("expiring", ""), "sub_workflow_cancelled"),
        (executing("invert", "input_data: 0"), "sub_workflow_failed"),
        (executing("asking", "timeout: 0.1"), "timeout"),
        ("{type: map, workflow_id: expiring, items: [1]}", "map_failed"),
        ("{type: 'workflow:bounded', n: [6]}", "validation"),
        ("{type: map, workflow_id: bounded, items: [[5], [6]]}", "validation"),
    ],
)
async def test_nothing_follows_a_child_that_did_not_do_its_work(test, sub, code):
    run = await test.start(flow(f"{{nodes: {{sub: {sub}, pay: step}}, edges: [sub -> pay]}}"))
    result = await ends(run, "failed")
    assert (result.metadata["error"]["code"], result.results) == (code, {})


async def test_nor_does_anything_follow_its_retriever(test):
    text = f"""
    nodes:
      sub: {executing("expiring", "execution_mode: job_async")}
      get: workflow_results_retriever
      why: step
    edges: [sub.session_id -> get.session_id, get.error -> why.value]
    """
    result = await ends(await test.start(flow(text)))
    assert result.results["why"]["result"]["code"] == "sub_workflow_cancelled"


async def test_a_terminated_child_does_not_leave_its_parent_waiting(test):
    run = await test.start(flow("nodes: {sub: 'workflow:asking'}"))
    await test.flowdrop.client.get_workflow_handle((await child_of(test, run)).id).terminate()
    assert "terminated" in (await ends(run, "failed")).metadata["error"]["message"]


async def test_a_forgotten_child_outlives_its_parent(test):
    sub = executing("asking", "execution_mode: job_fire_forget")
    run = await test.start(flow(f"nodes: {{sub: {sub}}}"))
    child = test.flowdrop.run((await ends(run)).results["sub"]["session_id"])
    await test.answer(child, "ask", True)
    await ends(child)


async def test_a_tracked_childs_result_is_collected_later(test):
    sub = executing("invert", "execution_mode: job_async, input_data: {n: 4}")
    nodes = f"{{sub: {sub}, get: workflow_results_retriever}}"
    run = await test.start(flow(f"{{nodes: {nodes}, edges: [sub.session_id -> get.session_id]}}"))
    assert (await ends(run)).results["get"]["outputs"] == {"r": 0.25}


async def test_map_keeps_the_order_and_tolerates_what_it_is_told_to(test):
    run = await test.start(mapping("invert", [1, 0, 4, 2], "tolerated_failures: 1"))
    outputs = (await ends(run)).outputs
    assert outputs["r"] == [{"r": 1}, None, {"r": 0.25}, {"r": 0.5}]
    assert [(error["index"], error["message"]) for error in outputs["e"]] == [(1, "it is zero")]


async def test_map_starts_no_more_after_one_failure_too_many(test):
    run = await test.start(mapping("invert", [0, 1, 1, 1], "concurrency: 1"))
    assert "it is zero" in (await ends(run, "failed")).metadata["error"]["message"]
    await leaves_nothing_open(test.flowdrop)
    query = f"TaskQueue = '{test.flowdrop.task_queue}' AND WorkflowType = 'FlowDropRun'"
    assert (await test.flowdrop.client.count_workflows(query)).count == 2


async def test_map_refuses_a_bad_item_before_it_starts_any_and_takes_none(test):
    run = await test.start(mapping("invert", [1, "two"]))
    assert "item 1: n must be" in (await ends(run, "failed")).metadata["error"]["message"]
    assert (await ends(await test.start(mapping("invert", [])))).outputs["r"] == []


async def test_map_keeps_to_its_concurrency_and_a_cancel_leaves_no_child(test):
    run = await test.start(mapping("asking", list(range(9)), "concurrency: 3"))

    async def three_prompts():
        return (await open_workflows(test.flowdrop)).count("FlowDropPrompt") == 3

    await eventually(three_prompts)
    await run.cancel()
    await ends(run, "cancelled")
    await leaves_nothing_open(test.flowdrop)
    query = f"TaskQueue = '{test.flowdrop.task_queue}' AND WorkflowType = 'FlowDropRun'"
    assert (await test.flowdrop.client.count_workflows(query)).count == 1 + 3


async def test_map_keeps_to_its_rate(test):
    run = await test.start(mapping("invert", [1, 2, 3], "per_second: 1"))
    await ends(run)
    fan = (await run.interrupts())[0]["targetPipelineId"]
    starts = [(await test.flowdrop.run(f"{fan}-{index}").summary()).started for index in (0, 2)]
    first, last = map(datetime.fromisoformat, starts)
    assert (last - first).total_seconds() >= 1  # a slow machine can only widen this


@pytest.mark.parametrize("outcome", ["cancelled", "failed", "completed"])
async def test_compensation_is_a_run_of_its_own_with_the_finished_results(test, steps, outcome):
    steps.failures["ship"] = int(outcome == "failed")
    run = await test.start(
        flow("""
        on_cancel: undo
        on_failure: undo
        nodes: {pay: {type: step, value: receipt}, ask: confirmation, ship: step}
        edges: [pay -> ask, ask.True -> ship]
    """)
    )
    await test.waiting(run, "ask")
    await (run.cancel() if outcome == "cancelled" else test.answer(run, "ask", True))

    id = (await ends(run, outcome)).metadata.get("compensation_run_id")
    assert bool(id) == (outcome != "completed")
    if id:
        undone = await ends(test.flowdrop.run(id))
        assert undone.results["undo"]["result"]["pay"] == {"result": "receipt"}


async def test_a_run_that_is_reset_does_not_wait_for_a_child_that_had_ended(test):
    run = await test.start(flow("nodes: {sub: {type: 'workflow:invert', n: 1}}"))
    await ends(run)
    await leaves_nothing_open(test.flowdrop)
    client = test.flowdrop.client
    await client.workflow_service.reset_workflow_execution(
        ResetWorkflowExecutionRequest(
            namespace=client.namespace,
            workflow_execution=WorkflowExecution(workflow_id=run.id),
            workflow_task_finish_event_id=4,
            request_id=run.id,
        )
    )
    assert "reset" in (await ends(run, "failed")).metadata["error"]["message"]

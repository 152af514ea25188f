"""Prompts, gates and the inbox."""

import pytest

from flowdrop_temporal import ConflictError, InputError
from tests.support.flows import flow
from tests.support.runs import ends, eventually, leaves_nothing_open

rule = pytest.mark.rule
CONFIRM = flow("nodes: {ask: confirmation}")
GATED = flow("""
    nodes: {pay: {type: step, requiresConfirmation: require}, declined: step}
    edges: [pay.error -> declined.value]
""")


async def inbox_of(test, run):
    return [each for each in await test.flowdrop.inbox() if each["pipelineId"] == run.id]


@rule("INT-19", "INT-23", "ERR-4")
async def test_a_wrong_answer_leaves_the_prompt_in_the_inbox(test):
    run = await test.start(flow("nodes: {ask: {type: choice_input, message: Which, options: [a]}}"))
    [prompt] = await eventually(lambda: inbox_of(test, run))
    assert (prompt["message"], prompt["expiresAt"]) == ("Which", None)

    with pytest.raises(InputError, match="must be one of"):
        await test.flowdrop.answer(prompt["id"], "b")
    with pytest.raises(ConflictError, match="does not wait for a callback"):
        await test.flowdrop.callback(prompt["id"], "a")
    assert await test.flowdrop.answer(prompt["id"], "a", by="ops")

    outputs = (await ends(run)).results["ask"]
    assert (outputs["selected"], outputs["user_id"]) == ("a", "ops")
    assert await inbox_of(test, run) == []


@rule("RT-GATE-1", "RT-GATE-2", "RT-GATE-4")
@pytest.mark.parametrize(("answer", "ran"), [(True, ["pay"]), (False, ["declined"])])
async def test_a_gated_node_runs_only_with_consent(test, steps, answer, ran):
    run = await test.start(GATED)
    await test.waiting(run, "pay")
    assert steps.ran == []
    await test.answer(run, "pay", answer)
    await ends(run)
    assert steps.ran == ran


@rule("RT-GATE-2")
async def test_each_round_of_a_loop_needs_a_consent_of_its_own(test, steps):
    run = await test.start(
        flow("""
        nodes:
          each: {type: foreach, items: [same, same]}
          pay: {type: step, requiresConfirmation: require}
        edges: [each.current_item -> pay.value, pay.result -> each.loop_back]
    """)
    )
    for _ in range(2):
        await test.answer(run, "pay", True)
    await ends(run)
    assert len(await run.interrupts()) == len(steps.ran) == 2


@rule("RT-GATE-1", "INT-18")
async def test_a_gate_that_expires_fails_closed(test, steps):
    run = await test.start(GATED)
    await test.expire(run, "pay")
    await ends(run, "cancelled")
    assert steps.ran == []


async def test_a_terminated_runs_prompt_refuses_answers_and_leaves_the_inbox(test):
    run = await test.start(CONFIRM)
    [prompt] = await eventually(lambda: inbox_of(test, run))
    await test.flowdrop.client.get_workflow_handle(run.id).terminate()

    with pytest.raises(ConflictError):
        await test.flowdrop.answer(prompt["id"], True)
    assert await inbox_of(test, run) == []
    assert (await run.result()).metadata["error"]["code"] == "terminated"
    assert (await run.summary()).status == "failed"
    await leaves_nothing_open(test.flowdrop)


async def test_a_terminated_prompt_does_not_leave_its_run_waiting(test):
    run = await test.start(CONFIRM)
    id = (await test.waiting(run, "ask"))["id"]
    await test.flowdrop.client.get_workflow_handle(f"flowdrop-interrupt-{id}").terminate()
    await ends(run, "cancelled")


async def test_a_prompt_gives_its_id_where_that_is_wired(test):
    run = await test.start(flow("{outputs: {id: ask.interrupt_id}, nodes: {ask: confirmation}}"))
    asked = await test.waiting(run, "ask")
    await test.answer(run, "ask", True)
    assert (await ends(run)).outputs == {"id": asked["id"]}

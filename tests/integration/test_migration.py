"""Runs that are moved in the middle of an agent's calls, a loop and a hold."""

import pytest

from flowdrop_temporal import ConflictError
from flowdrop_temporal.testing import ScriptedModel, ToolCall
from tests.support.flows import flow
from tests.support.runs import ends, reaches


async def test_a_migrated_run_that_fails_is_carried_on_by_its_new_plan(test, steps):
    def order(last, inputs="n: charge.value"):
        nodes = f"charge: step, ask: confirmation, {last}: step"
        edges = f"edges: [charge -> ask, ask.True -> {last}]"
        return flow(f"{{inputs: {{{inputs}}}, nodes: {{{nodes}}}, {edges}}}")

    steps.failures["ship"] = 1
    run = await test.start(order("typo", "n: charge.value, note: typo.value"), {"n": 1, "note": 2})
    await test.waiting(run, "ask")
    await test.flowdrop.migrate(run.id, order("ship"))
    await test.answer(run, "ask", True)
    await ends(run, "failed")
    await ends(await test.flowdrop.rerun(run.id, from_failure=True, latest=order("ship")))
    assert steps.ran == ["charge", "ship", "ship"]


async def test_an_effect_that_a_move_has_renamed_is_not_repeated_by_carrying_on(test, steps):
    def order(charge, more=""):
        loop = f"each.current_item -> {charge}.value, ship.result -> each.loop_back"
        return flow(f"""
            nodes: {{{charge}: {{type: step, value: 5}}, ask: confirmation, ship: step, {more}}}
            edges: [{charge} -> ask, ask.True -> ship, {loop * bool(more)}]
        """)

    async def moved_and_failed(more=""):
        steps.failures["ship"] = 1
        run = await test.start(order("charge", more))
        await test.waiting(run, "ask")
        assert (await test.flowdrop.migrate(run.id, order("debit", more))).passed_over == ["debit"]
        await test.answer(run, "ask", True)
        await ends(run, "failed")
        return run.id

    result = await ends(await test.flowdrop.rerun(await moved_and_failed(), from_failure=True))
    assert (steps.ran, result.results["debit"]) == (["charge", "ship", "ship"], {"result": 5})

    in_a_loop = await moved_and_failed("each: {type: foreach, items: [1, 2]}")
    with pytest.raises(ConflictError, match="debit may repeat what charge has done"):
        await test.flowdrop.rerun(in_a_loop, from_failure=True)


async def test_an_agent_that_waits_for_a_gate_gains_a_tool_and_keeps_its_calls(working, steps):
    def agent(*tools):
        return flow(
            f"""
            outputs: {{text: helper.text}}
            nodes: {{helper: {{type: agent, message: Go}}, look: step, mail: step,
                     pay: {{type: step, requiresConfirmation: require}}}}
            edges: [{", ".join(f"{id}.tool -> helper.tool" for id in tools)}]
        """.replace(" mail: step,", " mail: step," * ("mail" in tools))
        )

    with ScriptedModel() as model:
        model.say([ToolCall("look"), ToolCall("pay"), ToolCall("mail")], ToolCall("mail"), "Done.")
        async with working(models=model.routes()) as test:
            run = await test.start(agent("look", "pay"))
            gate = await test.waiting(run, "pay")
            await reaches(run, "job.completed", node_id="look")
            await test.flowdrop.migrate(run.id, agent("look", "pay", "mail"))
            await reaches(run, "run.migrated")
            await test.flowdrop.answer(gate["id"], True)
            assert (await ends(run)).outputs == {"text": "Done."}
    assert steps.ran == ["look", "pay", "mail"]
    assert "mail was not available yet" in model.requests[1].said("tool")[-1]


async def test_a_long_loop_is_fixed_at_a_held_job_and_goes_on_over_its_items(
    working, restless_server, steps
):
    def rounds(nodes, last, more=""):
        return flow(f"""
            outputs: {{all: each.collected_results}}
            nodes: {{each: {{type: foreach, items: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]}},
                     half: {{type: if_else, matchText: "5"}}, {nodes}}}
            edges: [each.current_item -> half.data, half.False -> body, half.True -> odd,
                    each.current_item -> body.value, body.result -> each.loop_back,
                    {last}.result -> each.loop_back, {more}]
        """)

    steps.failures["odd"] = 1
    old = "body: step, odd: {type: step, onFailure: hold}"
    new = "body: step, odd: step, name: {type: step, value: five}"
    async with working(restless_server) as test:
        run = await test.start(rounds(old, "odd"))
        await test.waiting(run, "odd")
        assert (await run.launch()).state  # it has continued as new
        await test.flowdrop.migrate(run.id, rounds(new, "name", "odd -> name"))
        await reaches(run, "run.migrated")
        await run.retry()
        result = await ends(run)
    assert result.outputs == {"all": [0, 1, 2, 3, 4, "five", 6, 7, 8, 9, 10, 11]}
    assert steps.ran.count("body") == 11


async def test_runs_keep_their_place_and_their_turn_in_the_line(test, steps):
    def one_at_a_time(last):
        nodes = f"nodes: {{ask: confirmation, {last}: step}}, edges: [ask.True -> {last}]"
        return flow(f"{{concurrency: {{limit: 1}}, {nodes}}}")

    holder = await test.start(one_at_a_time("old"))
    await test.waiting(holder, "ask")
    runs = [holder, *[await test.start(one_at_a_time("old")) for _ in range(2)]]
    for run in runs[:2]:
        await test.flowdrop.migrate(run.id, one_at_a_time("new"))
        await reaches(run, "run.migrated")
    assert [(await run.summary()).status for run in runs[1:]] == ["pending", "pending"]
    for run in runs:
        await test.answer(run, "ask", True)
        await ends(run)
    assert steps.ran == ["new", "new", "old"]

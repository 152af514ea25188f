"""Carrying on a run from its failure, or from one of its nodes."""

import asyncio
import uuid
from dataclasses import replace
from datetime import timedelta

import pytest

from flowdrop_temporal import ConflictError, InputError, node
from flowdrop_temporal.client import carrying
from flowdrop_temporal.client.executions import Executions
from flowdrop_temporal.client.sources import Sources
from flowdrop_temporal.client.successors import claim
from flowdrop_temporal.testing import HttpError, ScriptedModel, ToolCall
from tests.support.flows import flow
from tests.support.runs import ends


def post(remote, path, more=""):
    settings = f"url: '{remote.url}{path}', method: POST, fail_on_error_status: true"
    return f"{{type: http_request, {settings}, {more}}}"


def refusing(remote, path, refuses=lambda call: True):
    """The remote refuses these calls, until the function that is returned mends it."""

    async def handler(call):
        call.reply(400 if refuses(call) else 200)

    remote.on(path, handler)
    return lambda: remote.on(path, None)


def keys(remote, path):
    return [call.headers["idempotency-key"] for call in remote.calls_to(path)]


async def kept(run):
    return [job.node_id async for job in run.jobs() if job.metadata.get("kept")]


async def refusal(request):
    with pytest.raises(ConflictError) as raised:
        await request
    return raised.value


@pytest.mark.rule("INT-10", "INT-14")
async def test_a_chain_keeps_answers_effects_and_keys_and_each_run_is_carried_on_once(test, remote):
    def order(path, body="x"):
        return flow(f"""
            nodes:
              ok: approval
              charge: {post(remote, "/charge")}
              ship: {post(remote, path, f"body: {body}, requiresConfirmation: require")}
            edges: [ok.approved -> charge, charge -> ship]
        """)

    flowdrop, mend = test.flowdrop, refusing(remote, "/ship")
    refusing(remote, "/typo")
    first = await test.start(order("/typo"))
    await test.answer(first, "ok", True, by="ann")
    assert (await refusal(flowdrop.rerun(first.id, from_failure=True))).code == "STILL_OPEN"
    await test.answer(first, "ship", True)
    await ends(first, "failed")

    requests = [flowdrop.rerun(first.id, from_failure=True) for _ in range(4)]
    replies = await asyncio.gather(*requests, return_exceptions=True)
    [second] = [each for each in replies if not isinstance(each, ConflictError)]
    assert all(second.id in str(k) and k.code == "CARRIED_ON" for k in replies if k is not second)
    await ends(second, "failed")  # the gate's yes still stands for the same call

    again = {"from_failure": True, "latest": order("/ship"), "id": f"{first.id}-third"}
    third, _ = await asyncio.gather(*(flowdrop.rerun(second.id, **again) for _ in range(2)))
    await test.answer(third, "ship", True)
    await ends(third, "failed")
    assert len({*keys(remote, "/typo"), *keys(remote, "/ship")}) == 1
    assert (await refusal(flowdrop.rerun(second.id, **again, from_node="ok"))).code == "ID_TAKEN"

    mend()
    fourth = await flowdrop.rerun(third.id, from_failure=True, latest=order("/ship", "y"))
    await test.answer(fourth, "ship", True)
    await ends(fourth)
    assert len(set(keys(remote, "/ship"))) == 2 and len(remote.calls_to("/charge")) == 1
    assert await kept(fourth) == ["ok", "charge"]
    assert [k.data["node_id"] async for k in fourth.events() if k.data.get("kept")] == await kept(
        fourth
    )
    assert (await third.relatives()).rerun_of == second.id
    assert (await refusal(flowdrop.rerun(fourth.id, from_failure=True))).code == "NOT_FAILED"


@pytest.mark.rule("SG-11")
async def test_from_a_node_asks_each_yes_above_it_again_also_in_a_sub_workflow(
    working, steps, remote
):
    vetting = flow("{nodes: {sure: confirmation, vet: step}, edges: [sure.True -> vet]}", "vetting")
    workflow = flow(f"""
        nodes:
          name: {{type: text_input_interrupt, message: Who}}
          ok: confirmation
          child: workflow:vetting
          charge: {post(remote, "/charge", "requiresConfirmation: require")}
          ship: {post(remote, "/ship")}
          mail: step
        edges: [name -> ok, ok.True -> child, child -> charge, charge -> ship, ship -> mail]
    """)
    async with working(workflows=[vetting]) as test:

        async def say_yes(run):
            await test.answer(run, "ok", True)
            child = test.flowdrop.run((await test.waiting(run, "child"))["targetPipelineId"])
            await test.answer(child, "sure", True)
            await test.answer(run, "charge", True)
            await ends(run)

        first = await test.start(workflow)
        await test.answer(first, "name", "Ann")
        await say_yes(first)
        with pytest.raises(InputError, match="no node"):
            await test.flowdrop.rerun(first.id, from_node="shipp")
        second = await test.flowdrop.rerun(first.id, from_node="ship")
        await test.waiting(second, "ok")
        await second.cancel()
        await ends(second, "cancelled")
        await say_yes(await test.flowdrop.rerun(second.id, from_failure=True))
    assert steps.ran == ["vet", "mail", "mail"]
    assert len(keys(remote, "/charge")) == 1 and len(set(keys(remote, "/ship"))) == 2


async def test_from_a_node_asks_again_a_yes_that_leads_to_an_effect_below_it(test, steps):
    workflow = flow("""
        nodes: {price: step, ok: confirmation, pay: step, aside: confirmation, say: chat_output}
        edges: [price.result -> pay.value, ok.True -> pay, aside.True -> say, pay -> say]
    """)
    first = await test.start(workflow)
    for each in ("ok", "aside"):
        await test.answer(first, each, True)
    await ends(first)
    second = await test.flowdrop.rerun(first.id, from_node="price")
    await test.answer(second, "ok", False)
    await ends(second)
    assert steps.ran == ["price", "pay", "price"] and await kept(second) == ["aside"]


async def test_a_changed_question_is_asked_again_and_its_new_answer_counts(test, steps):
    def asking(amount):
        return flow(f"""
            nodes:
              text: {{type: prompt_template, template: Pay {amount}}}
              ok: confirmation
              pay: step
            edges: [text.prompt -> ok.message, ok.True -> pay]
        """)

    steps.failures["pay"] = 1
    first = await test.start(asking(5))
    await test.answer(first, "ok", True)
    await ends(first, "failed")
    second = await test.flowdrop.rerun(first.id, from_failure=True, latest=asking(500))
    assert (await test.waiting(second, "ok"))["message"] == "Pay 500"
    await test.answer(second, "ok", False)
    await ends(second)
    assert steps.ran == ["pay"]


async def test_a_map_and_its_failed_items_are_carried_on(working, remote):
    item = flow(
        f"""
        inputs: {{n: charge.body}}
        outputs: {{status: ship.status_code}}
        nodes: {{charge: {post(remote, "/charge")}, ship: {post(remote, "/ship")}}}
        edges: [charge -> ship]
        """,
        "item",
    )
    workflow = flow("""
        outputs: {all: each.results}
        nodes: {each: {type: map, workflow_id: item, items: [a, b, c, d], concurrency: 1}}
    """)
    refusing(remote, "/ship", lambda _: len(remote.calls_to("/ship")) in (2, 4))
    async with working(workflows=[item]) as test:
        run = await test.start(workflow)
        for _ in range(2):
            result = await ends(run, "failed")
            run = await test.flowdrop.rerun(run.id, from_failure=True)
        assert (await ends(run)).outputs == {"all": [{"status": 200}] * 4}
        failed_item = result.metadata["error"]["details"]["errors"][0]["run_id"]
        second_time = await refusal(test.flowdrop.rerun(failed_item, from_failure=True))
    assert second_time.code == "CARRIED_ON"
    assert [call.body for call in remote.calls_to("/charge")] == [b"a", b"b", b"c", b"d"]
    assert len(keys(remote, "/ship")) == 6 and len(set(keys(remote, "/ship"))) == 4


async def test_children_are_kept_followed_or_started_afresh_if_they_were_undone(working, steps):
    children = [
        flow("{nodes: {early: step}, outputs: {v: early.result}}", "quick"),
        flow("{nodes: {a: step, b: step}, edges: [a -> b]}", "mended"),
        flow("{nodes: {c: step, d: step}, edges: [c -> d], on_failure: undo}", "saga"),
        flow("{nodes: {undo: step}}", "undo"),
    ]
    workflow = flow("""
        nodes:
          start: {type: workflow_executor, workflow_id: quick, execution_mode: job_async}
          see: workflow_results_retriever
          one: workflow:mended
          two: workflow:saga
          collect: workflow_results_retriever
        edges:
          - start.session_id -> see.session_id
          - see -> one
          - one -> two
          - two -> collect
          - start.session_id -> collect.session_id
    """)
    steps.failures |= {"b": 1, "d": 1}
    async with working(workflows=children) as test:
        rerun = test.flowdrop.rerun
        first = await test.start(workflow)
        mended = (await ends(first, "failed")).metadata["error"]["details"]["run_id"]
        await ends(await rerun(mended, from_failure=True))
        second = await rerun(first.id, from_failure=True)
        saga = (await ends(second, "failed")).metadata["error"]["details"]["run_id"]
        assert (await refusal(rerun(saga, from_node="d"))).code == "COMPENSATED"
        result = await ends(await rerun(second.id, from_failure=True))
    assert result.results["collect"]["status"] == "completed"
    assert steps.ran == ["early", "a", "b", "b", "c", "d", "undo", "c", "d"]


async def test_a_long_loop_goes_on_with_a_fixed_template_its_secret_and_its_memory(
    working, restless_server, remote, monkeypatch
):
    def loop(word):
        return flow(f"""
            outputs: {{noted: recall.value}}
            nodes:
              token: {{type: text_input, defaultValue: "${{{{ secrets.TOKEN }}}}"}}
              note: {{type: memory_write, scope: pipeline, key: k, value: noted}}
              each: {{type: foreach, items: {[{"n": n} for n in range(8)]}}}
              text: {{type: prompt_template, template: "{word} {{{{ n }}}}"}}
              send: {post(remote, "/send")}
              last: {post(remote, "/last")}
              recall: {{type: memory_read, scope: pipeline, key: k}}
            edges:
              - note -> each
              - each.current_item -> text.variables
              - text.prompt -> send.body
              - send.status_code -> each.loop_back
              - each -> last
              - token.text -> last.body
              - last -> recall
        """)

    monkeypatch.setenv("FLOWDROP_SECRET_TOKEN", "hush-hush-hush")
    refusing(remote, "/send", lambda call: call.body == b"typo 6")
    async with working(restless_server) as test:
        first = await test.start(loop("typo"))
        await ends(first, "failed")
        second = await test.flowdrop.rerun(first.id, from_failure=True, latest=loop("right"))
        assert (await ends(second)).outputs == {"noted": "noted"}
        assert (await second.launch()).state, "it has continued as new"
        assert "token" in await kept(second)

        # Without its first execution, nothing says which rounds have finished.
        executions = Executions(test.flowdrop.client)
        last = await executions.find(first.id)
        cut_off = replace(last, memo=replace(last.memo, previous=str(uuid.uuid4())))
        assert "retention" in str(await refusal(Sources(executions).executions_of(cut_off)))
    sent = [call.body.decode() for call in remote.calls_to("/send")]
    assert sent == [*(f"typo {n}" for n in range(7)), "right 6", "right 7"]
    assert remote.calls_to("/last")[0].body == b"hush-hush-hush"


async def test_an_agent_repeats_no_model_call_and_no_tool_call(working, steps):
    workflow = flow("""
        outputs: {text: helper.text}
        nodes: {helper: {type: agent, message: Pay}, pay: step, after: step}
        edges: [pay.tool -> helper.tool, helper -> after]
    """)
    steps.failures["after"] = 1
    with ScriptedModel() as model:
        model.say(ToolCall("pay", {"value": 5}), HttpError(400), "Paid.")
        async with working(models=model.routes()) as test:
            run = await test.start(workflow, session="carried-on")
            for _ in range(2):
                await ends(run, "failed")
                run = await test.flowdrop.rerun(run.id, from_failure=True)
            result = await ends(run)
            assert {"pay", "helper.model", "helper"} <= set(await kept(run))
        assert [len(request.said("user")) for request in model.requests] == [1, 1, 1]
    assert result.outputs == {"text": "Paid."} and steps.ran == ["pay", "after", "after"]


async def test_a_request_that_broke_off_after_its_claim_is_finished_by_the_next(
    test, steps, monkeypatch
):
    steps.failures["a"], flowdrop = 1, test.flowdrop
    await ends(first := await test.start(flow("nodes: {a: step}")), "failed")
    source = await Executions(flowdrop.client).find(first.id)
    await claim(flowdrop.client, source, named := f"{first.id}-next", flowdrop.task_queue)
    assert named in str(await refusal(flowdrop.rerun(first.id, from_failure=True)))
    monkeypatch.setattr(carrying, "ABANDONED_AFTER", timedelta())
    assert (await ends(await flowdrop.rerun(first.id, from_failure=True))).execution_id == named


async def test_a_run_whose_successors_id_went_to_another_can_still_be_carried_on_once(test, steps):
    steps.failures["a"], flowdrop = 2, test.flowdrop
    winner, loser = [await test.start(flow("nodes: {a: step}")) for _ in range(2)]
    await asyncio.gather(ends(winner, "failed"), ends(loser, "failed"))
    # Two requests with one id have both made their claims, and only one has started its run.
    source = await Executions(flowdrop.client).find(loser.id)
    await claim(flowdrop.client, source, id := f"{winner.id}-next", flowdrop.task_queue)
    await ends(await flowdrop.rerun(winner.id, from_failure=True, id=id))

    requests = [flowdrop.rerun(loser.id, from_failure=True) for _ in range(3)]
    replies = await asyncio.gather(*requests, return_exceptions=True)
    [successor] = [each for each in replies if not isinstance(each, ConflictError)]
    await ends(successor)
    assert successor.id in str(await refusal(flowdrop.rerun(loser.id, from_failure=True)))


async def test_a_terminated_run_is_carried_on_unless_a_job_must_not_run_twice(working, steps):
    @node(at_most_once=True)
    async def wire() -> None:
        if not steps.ran.count("wire"):
            steps.ran.append("wire")
            begun.set()
            await over.wait()

    text = """
        nodes: {a: step, slow: {type: rate_limit, limit: 9, window: 1}, wire: wire}
        edges: [a -> slow, slow -> wire]
    """
    begun, over = asyncio.Event(), asyncio.Event()
    async with working(nodes=[wire]) as test:
        flowdrop = test.flowdrop
        first = await test.start(flow(text))
        await begun.wait()
        await flowdrop.client.get_workflow_handle(first.id).terminate()
        over.set()
        assert "at most once" in str(await refusal(flowdrop.rerun(first.id, from_failure=True)))
        second = await flowdrop.rerun(first.id, from_node="wire")
        await ends(second)
        assert await kept(second) == ["a"]  # the call has to pass the rate limit again
    assert steps.ran == ["a", "wire"]


async def test_a_finished_round_is_neither_kept_nor_run_again_for_another_item(test, steps):
    def loop(items):
        return flow(f"""
            nodes: {{each: {{type: foreach, items: {items}}}, pay: step, end: step}}
            edges: [each.current_item -> pay.value, pay.result -> each.loop_back, each -> end]
        """)

    steps.failures["end"] = 1
    await ends(first := await test.start(loop([1, 2])), "failed")
    second = await test.flowdrop.rerun(first.id, from_failure=True, latest=loop([2, 1]))
    assert (await ends(second, "failed")).metadata["error"]["code"] == "cannot_carry_on"
    await ends(await test.flowdrop.rerun(second.id, from_failure=True, latest=loop([1, 2, 3])))
    assert steps.ran == ["pay", "pay", "end", "pay", "end"]

"""What a client can learn of a run that had trouble, and of the runs around it."""

import pytest

from flowdrop_temporal import ConflictError, Relatives, SignalRecord
from tests.support.flows import flow
from tests.support.runs import ends, eventually, reaches


async def test_a_last_error_and_a_pause_outlast_a_continue_as_new(working, restless_server, steps):
    steps.failures["flaky"] = 1
    text = """
        nodes:
          flaky: {type: step, maxRetries: 1, retryBackoff: 3600}
          items: {type: range, end: 6}
          each: foreach
          body: step
          last: step
        edges: [items.items -> each.items, each.current_item -> body.value,
                body.result -> each.loop_back, each.collected_results -> last.value]
    """
    async with working(restless_server) as test:
        run = await test.start(flow(text))
        await reaches(run, "job.completed", node_id="last")
        await run.pause("to look", by="ada")
        assert (await run.launch()).state
        [flaky] = [job async for job in run.jobs(with_data=False) if job.node_id == "flaky"]
        assert flaky.metadata["last_error"] == {"message": "the vendor is down", "code": "down"}
        assert flaky.metadata["next_try"] > flaky.started
        assert await run.signal_in_force() == SignalRecord("pause", "to look", "ada")
        await run.cancel(by="bob")
        await ends(run, "cancelled")
        assert await run.signal_in_force() == SignalRecord("cancel", None, "bob")


async def test_only_the_jobs_that_are_asked_for_come_with_their_data(test):
    text = """
        nodes: {a: {type: step, value: 1}, b: step, c: step}
        edges: [a.result -> b.value, b.result -> c.value]
    """
    await ends(run := await test.start(flow(text)))
    jobs = run.jobs(with_data=["2"], with_outputs=["3"])
    assert [(job.input_data, job.output_data) async for job in jobs] == [
        ({}, None),
        ({"value": 1}, {"result": 1}),
        ({}, {"result": 1}),
    ]


async def test_a_run_names_each_of_its_reruns_once_and_no_refused_one(test):
    flowdrop, workflow = test.flowdrop, flow("nodes: {only: step}")
    first, other = await test.start(workflow), await test.start(workflow)
    with pytest.raises(ConflictError):
        await flowdrop.rerun(first.id, id=other.id)
    again = [await flowdrop.rerun(first.id, id=f"{first.id} again") for _ in range(2)]

    async def named():
        return (await first.relatives()).reruns

    assert await eventually(named) == [again[0].id]
    assert await again[1].relatives() == Relatives(rerun_of=first.id)


async def test_a_child_names_its_parent_and_is_listed_under_it_though_it_is_forgotten(working):
    text = (
        "nodes: {it: {type: workflow_executor, workflow_id: kid, execution_mode: job_fire_forget}}"
    )
    async with working(workflows=[flow("nodes: {only: step}", "kid")]) as test:
        await ends(run := await test.flowdrop.start(flow(text), id='it\'s \\ "odd" OR 1'))

        async def children():
            return [each.id async for each in test.flowdrop.runs(parent=run.id)]

        [child] = await eventually(children)
        assert await test.flowdrop.run(child).relatives() == Relatives(parent=run.id)


async def test_a_refused_call_and_wait_tells_what_the_remote_said(test, remote):
    async def refuse(call):
        call.reply(422, b'{"error": "no such customer"}')

    remote.on("/jobs", refuse)
    run = await test.start(
        flow(f"nodes: {{it: {{type: call_and_wait, url: '{remote.url}/jobs'}}}}")
    )
    assert (await ends(run, "failed")).metadata["error"]["details"] == {
        "status_code": 422,
        "method": "POST",
        "url": f"{remote.url}/jobs",
        "body": '{"error": "no such customer"}',
    }

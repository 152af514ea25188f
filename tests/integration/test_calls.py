"""A job that calls other nodes, of which each call is a job with a parent."""

import asyncio
from typing import Any

from flowdrop_temporal import Context, NodeError, node
from flowdrop_temporal.jobs.outcomes import Call, Calling
from tests.support.flows import flow
from tests.support.runs import ends, histories, reaches


@node
def caller(context: Context, calls: list[Any], rounds: int = 1) -> dict:
    """Makes its calls `rounds` times over, and gives the last results."""
    results = context.task.results
    done = results[0].outputs.get("round", 1) if results and results[0].outputs else 0
    if results and (done >= rounds or not done):
        return {"results": [r.error.message if r.error else r.outputs for r in results]}
    more = {"round": done + 1} if rounds > 1 else {}
    return Calling([Call(id, target, inputs | more) for id, target, inputs in calls])


def calling(calls, tool, more=""):
    """The tool lies behind a branch that is never taken, so only calls run it."""
    return flow(f"""
        outputs: {{results: caller.results}}
        nodes:
          caller: {{type: caller, calls: {calls}, {more}}}
          never: {{type: if_else, data: a, matchText: b}}
          tool: {tool}
        edges: [never.True -> tool]
    """)


async def test_one_node_has_many_jobs_in_flight_each_with_its_own_id_and_key(working):
    together, keys = asyncio.Barrier(3), []

    @node
    async def halve(context: Context, number: int = 0, round: int = 0) -> dict:
        keys.append(context.idempotency_key)
        await together.wait()
        if number % 2:
            raise NodeError(f"{number} is odd")
        return {"half": number // 2, "round": round}

    calls = [[f"call-{number}", "tool", {"number": number}] for number in (8, 3, 4)]
    async with working(nodes=[caller, halve]) as test:
        run = await test.start(calling(calls, "halve", "rounds: 2"))
        result = await ends(run)
        jobs = [job async for job in run.jobs()]

    assert result.outputs["results"] == [
        {"half": 4, "round": 2},
        "3 is odd",
        {"half": 2, "round": 2},
    ]
    assert len(set(keys)) == 6
    [parent] = (job.id for job in jobs if job.node_id == "caller")
    called = [job for job in jobs if job.metadata.get("parent_job_id") == parent]
    assert len({job.id for job in called}) == 6
    assert sorted({job.metadata["call_id"] for job in called}) == ["call-3", "call-4", "call-8"]


async def test_each_call_has_its_own_gate_also_across_a_continue_as_new(working, restless_server):
    calls = [[name, "tool", {"value": name}] for name in "abcd"]
    async with working(restless_server, [caller]) as test:
        run = await test.start(calling(calls, "{type: step, requiresConfirmation: require}"))
        await reaches(run, "run.interrupted")
        for gate in await run.interrupts(pending=True):
            await test.flowdrop.answer(gate["id"], gate["context"]["arguments"]["value"] != "b")

        declined = "the confirmation was declined"
        assert (await ends(run)).outputs["results"] == [
            {"result": "a"},
            declined,
            {"result": "c"},
            {"result": "d"},
        ]
        assert (await run.launch()).state


async def test_a_cancel_lets_calls_in_flight_finish_and_never_resumes_the_caller(working, steps):
    steps.hold("tool")
    async with working(nodes=[caller]) as test:
        run = await test.start(calling([["a", "tool", {}], ["b", "tool", {}]], "step"))
        await reaches(run, "job.started", call_id="b")
        await run.cancel()
        steps.release("tool")
        await ends(run, "cancelled")
        ended = {(j.node_id, j.metadata.get("call_id")): j.status async for j in run.jobs()}
    assert (ended["tool", "a"], ended["tool", "b"]) == ("completed", "completed")
    assert ended["caller", None] == "cancelled"


async def test_a_secret_reaches_a_call_and_its_caller_but_no_history(working, monkeypatch):
    monkeypatch.setenv("FLOWDROP_SECRET_KEY", "k7Qw2Zr9xB")
    seen = []

    @node
    def passer(context: Context) -> dict:
        if not context.task.results:
            return Calling([Call("a", "tool", {"value": context.secret("KEY")})])
        return {}

    @node
    def tool(value: str = "") -> str:
        seen.append(value)
        return value

    async with working(nodes=[passer, tool]) as test:
        await ends(await test.start(flow("nodes: {it: passer, tool: tool}")))
        stored = "".join(str(each.events) for each in await histories(test.flowdrop))
    assert "k7Qw2Zr9xB" in seen and "k7Qw2Zr9xB" not in stored


async def test_a_call_of_no_node_fails_the_run(working):
    async with working(nodes=[caller]) as test:
        result = await ends(await test.start(calling([["a", "gone", {}]], "step")), "failed")
    assert "'gone', which is no node" in result.metadata["error"]["message"]

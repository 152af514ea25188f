"""Values past Temporal's limits: stored as blobs, or refused by name."""

from itertools import pairwise

import pytest

from flowdrop_temporal import TooLargeError, node, parse_workflow
from tests.support.flows import flow
from tests.support.runs import ends, eventually, reaches

BIG = 8 * 1024 * 1024


@node
async def make(size: int) -> str:
    return "x" * size


@node
async def measure(text: str) -> int:
    return len(text)


async def passes_big_values(test, remote):
    run = await test.start(
        flow(f"""
        inputs: {{text: given.text}}
        outputs: {{given: given.result, made: made.result, answer: ask.response}}
        nodes:
          given: measure
          make: {{type: make, size: {BIG}}}
          made: measure
          ask: {{type: call_and_wait, url: "{remote.url}"}}
        edges: [make.result -> made.text]
    """),
        {"text": "i" * BIG},
    )
    await test.answer(run, "ask", "a" * BIG)
    assert (await ends(run)).outputs == {"given": BIG, "made": BIG, "answer": "a" * BIG}
    assert (
        await test.flowdrop.client.get_workflow_handle(run.id).describe()
    ).raw_info.history_size_bytes < 100_000


async def test_8_mib_go_in_through_and_back_by_a_folder(working, remote, tmp_path):
    async with working(nodes=[make, measure], blob_store=str(tmp_path)) as test:
        await passes_big_values(test, remote)


async def test_with_no_store_each_is_refused_with_the_settings_name(working):
    async with working(nodes=[make, measure]) as test:
        with pytest.raises(TooLargeError, match="FLOWDROP_BLOB_STORE"):
            await test.start(flow("{inputs: {t: m.text}, nodes: {m: measure}}"), {"t": "x" * BIG})

        joined = """
            nodes:
              a: {type: make, size: 1000000}
              b: {type: make, size: 1000000}
              both: {type: merge, dynamicInputs: [a, b]}
            edges: [a.result -> both.a, b.result -> both.b]
        """
        for text in (f"nodes: {{m: {{type: make, size: {BIG}}}}}", joined):
            error = (await ends(await test.start(flow(text)), "failed")).metadata["error"]
            assert "FLOWDROP_BLOB_STORE" in error["message"]


@pytest.mark.parametrize(("size", "has_store"), [(1_000_000, False), (250_000, True)])
async def test_a_fan_out_of_large_values_fits_its_workflow_tasks(
    working, tmp_path, size, has_store
):
    count = 6_000_000 // size
    nodes = ", ".join(f"m{n}: measure" for n in range(count))
    edges = ", ".join(f"make.result -> m{n}.text" for n in range(count))
    fan = flow(f"{{nodes: {{make: {{type: make, size: {size}}}, {nodes}}}, edges: [{edges}]}}")
    async with working(nodes=[make, measure], blob_store=str(tmp_path) * has_store or None) as test:
        results = (await ends(await test.start(fan))).results
    assert [results[f"m{n}"]["result"] for n in range(count)] == [size] * count


async def test_results_that_together_pass_the_limit_are_read_whole_once_the_run_is_over(working):
    nodes = ", ".join(f"m{n}: {{type: make, size: 1000000}}" for n in range(3))
    async with working(nodes=[make]) as test:
        run = await test.start(flow(f"nodes: {{{nodes}, ask: confirmation}}"))
        await reaches(run, "run.interrupted")
        assert len((await run.result_so_far()).metadata["omitted"]) == 2
        await test.answer(run, "ask", True)
        assert len((await ends(run)).results) == 4


async def test_the_teams_own_payloads_stay_inline_while_they_can(working, tmp_path):
    async with working(blob_store=str(tmp_path)) as test:
        client, id = test.flowdrop.client, test.flowdrop.task_queue
        theirs = await client.start_workflow("Theirs", "x" * 10**6, id=id, task_queue="nobody")
        await theirs.terminate()
    assert [each for each in tmp_path.rglob("*") if each.is_file()] == []


@pytest.mark.large
async def test_a_fan_out_that_would_fill_a_history_goes_on_in_the_next(working):
    nodes = ", ".join(f"m{n}: measure" for n in range(45))
    edges = ", ".join(f"make.result -> m{n}.text" for n in range(45))
    fan = flow(f"{{nodes: {{make: {{type: make, size: 1200000}}, {nodes}}}, edges: [{edges}]}}")
    async with working(nodes=[make, measure]) as test:
        assert (await ends(await test.start(fan))).results["m44"] == {"result": 1_200_000}


async def test_a_map_of_a_large_workflow_does_not_fill_a_history(working):
    config = f"type: map, workflow_id: large, concurrency: 60, items: {[{}] * 60}"
    large = parse_workflow(
        {"id": "large", "nodes": {"m": {"type": "measure", "text": "x" * 10**6}}}
    )
    async with working(nodes=[measure], workflows=[large]) as test:
        run = await test.start(flow(f"nodes: {{fan: {{{config}}}}}"))
        fan = (await test.waiting(run, "fan"))["targetPipelineId"]
        handle = test.flowdrop.client.get_workflow_handle(fan)

        async def has_rolled_over():
            first = await anext(handle.fetch_history_events(page_size=1))
            return first.workflow_execution_started_event_attributes.continued_execution_run_id

        earlier = await eventually(has_rolled_over)
        await run.cancel()
        await ends(run, "cancelled")
        ended = await test.flowdrop.client.get_workflow_handle(fan, run_id=earlier).describe()
    assert ended.raw_info.history_size_bytes < 10_000_000


def relay(length):
    steps = [f"s{n}" for n in range(length)]
    edges = [f"{a}.result -> {b}.value" for a, b in pairwise(["make", *steps])]
    nodes = {"make": {"type": "make", "size": 600_000}, **dict.fromkeys(steps, "step")}
    return parse_workflow({"id": "relay", "nodes": nodes, "edges": edges})


async def test_a_state_too_large_to_carry_over_fails_the_run_only_once_it_has_to_be(working):
    async with working(nodes=[make]) as test:
        await ends(await test.start(relay(6)))
        error = (await ends(await test.start(relay(25)), "failed")).metadata["error"]
    assert "the state of this long run" in error["message"]
    assert "FLOWDROP_BLOB_STORE" in error["message"]


async def test_an_answer_that_would_not_fit_beside_its_jobs_inputs_is_refused(working, remote):
    text = f"""
        nodes:
          make: {{type: make, size: 600000}}
          c: {{type: call_and_wait, url: "{remote.url}"}}
        edges: [make.result -> c.payload]
    """
    async with working(nodes=[make]) as test:
        run = await test.start(flow(text))
        with pytest.raises(TooLargeError, match="FLOWDROP_BLOB_STORE"):
            await test.answer(run, "c", "y" * 1_000_000)
        await test.answer(run, "c", "y" * 850_000)
        assert len((await ends(run)).results["c"]["response"]) == 850_000

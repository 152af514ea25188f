"""Runs that pass through every kind of wait, and end in every way."""

from datetime import UTC, datetime, timedelta

from flowdrop_temporal import node
from tests.support.flows import flow
from tests.support.runs import ends, reaches


@node(pure=True)
async def double(number: int) -> int:
    return 2 * number


CHILDREN = [
    flow("nodes: {ask: confirmation}", "asking"),
    flow("{inputs: {n: it.number}, outputs: {r: it.result}, nodes: {it: double}}", "doubling"),
    flow("{inputs: {results: undo.value}, nodes: {undo: step}}", "undo"),
]
LOOP = "items: {type: range, end: 5}, each: foreach, body: step"
LOOP_EDGES = """[items.items -> each.items, each.current_item -> body.value,
                 body.result -> each.loop_back]"""


async def callbacks(test, steps, remote):
    """Answered early, answered during a pause, extended, and expired."""
    remote.hold("/early")
    call = f"type: call_and_wait, url: '{remote.url}"
    run = await test.start(
        flow(f"""
            nodes: {{early: {{{call}/early'}}, late: {{{call}/late'}}, never: {{{call}/never'}}}}
            edges: [early -> late, late -> never]
        """)
    )
    early = await remote.call("/early")
    await test.answer(run, "early", {"b": 1, "a": 2**70})
    early.reply(202)
    late = await test.waiting(run, "late")
    await run.pause("to look")
    await test.flowdrop.extend(late["id"], datetime.now(UTC) + timedelta(days=3))
    await test.answer(run, "late", None)
    await run.resume()
    await test.expire(run, "never")
    await ends(run, "cancelled")


async def deadlines(test, steps, remote):
    """Real timers: a delay, a backoff, a wait for an event, and a call."""
    steps.failures["flaky"] = 1
    run = await test.start(
        flow(f"""
            nodes:
              nap: {{type: delay, value: 1, unit: seconds}}
              flaky: {{type: step, maxRetries: 1, retryBackoff: 0.1}}
              event: {{type: wait_for_event, key: never, timeout: 1}}
              call: {{type: call_and_wait, url: "{remote.url}", expires_in: 1}}
            edges: [nap -> flaky, flaky -> event, event.timed_out -> call]
        """)
    )
    await ends(run, "cancelled")


async def prompts(test, steps, remote):
    run = await test.start(
        flow("""
            nodes:
              ask: confirmation
              text: {type: text_input_interrupt, message: q}
              pick: {type: choice_input, message: q, options: [a, b]}
              form: {type: form_input, message: q, schema: {type: object}}
              gated: {type: step, requiresConfirmation: require}
              event: {type: wait_for_event, key: order}
        """)
    )
    answers = {"ask": True, "text": "é", "pick": "a", "form": {}, "gated": True, "event": [1]}
    for id, value in answers.items():
        await test.answer(run, id, value)
    await ends(run)


async def children(test, steps, remote):
    executor = "type: workflow_executor, workflow_id: doubling, input_data: {n: 1}"
    run = await test.start(
        flow(f"""
            nodes:
              awaited: "workflow:asking"
              tracked: {{{executor}, execution_mode: job_async}}
              collect: workflow_results_retriever
              fan: {{type: map, workflow_id: doubling, items: [1, 2], concurrency: 1}}
            edges: [tracked.session_id -> collect.session_id]
        """)
    )
    child = test.flowdrop.run((await test.waiting(run, "awaited"))["targetPipelineId"])
    await test.waiting(child, "ask")
    await run.pause()
    await reaches(child, "run.paused")
    await run.resume()
    await test.answer(child, "ask", True)
    await ends(run)


async def estate(test, steps, remote):
    run = await test.start(
        flow("""
            nodes:
              score: {type: temporal_activity, name: score, task_queue: theirs,
                      args: [{name: A, limit: 5}, 2], retry_interval: 0.01}
              onboard: {type: temporal_workflow, name: Onboard, task_queue: theirs, arg: A}
        """)
    )
    await ends(run)


async def failure(test, steps, remote):
    """A held job is retried, and another one's failure starts the compensation."""
    steps.failures.update(held=1, last=1)
    text = """
        on_failure: undo
        nodes: {held: {type: step, onFailure: hold}, last: step}
        edges: [held -> last]
    """
    run = await test.start(flow(text))
    await reaches(run, "run.interrupted")
    await run.retry()
    await ends(run, "failed")
    await test.compensation(run)


async def cancel(test, steps, remote):
    """Temporal's own, with a job in flight, a prompt and a child."""
    steps.hold("slow")
    run = await test.start(flow("nodes: {ask: confirmation, sub: 'workflow:asking', slow: step}"))
    await steps.begun("slow")
    await test.waiting(run, "sub")
    await test.flowdrop.client.get_workflow_handle(run.id).cancel()
    await reaches(run, "interrupt.cancelled")
    steps.release("slow")
    await ends(run, "cancelled")


async def rollover(test, steps, remote):
    """On a server that suggests continue-as-new every few steps, with webhooks."""
    run = await test.start(
        flow(f"""
            nodes: {{{LOOP}, ask: confirmation, nap: {{type: delay, value: 1, unit: days}}}}
            edges: {LOOP_EDGES}
        """)
    )
    await reaches(run, "run.interrupted")
    await test.answer(run, "ask", True)
    await run.cancel("enough")
    await ends(run, "cancelled")


SCENARIOS = [callbacks, deadlines, prompts, children, estate, failure, cancel, rollover]

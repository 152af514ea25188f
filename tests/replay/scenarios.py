"""Runs that pass through every kind of wait, and end in every way."""

from datetime import UTC, datetime, timedelta

from pydantic import SecretStr
from pytest import MonkeyPatch

from flowdrop_temporal import node
from flowdrop_temporal.engine.migration.requests import MigrationRequest
from flowdrop_temporal.engine.state import Restart
from flowdrop_temporal.memory.places import Ledgers
from flowdrop_temporal.protocol.lines import LineState, Ticket, line_of, place_of
from flowdrop_temporal.protocol.names import INTERRUPT_PREFIX, LINE_WORKFLOW, RUN_WORKFLOW
from flowdrop_temporal.protocol.payloads import pack
from flowdrop_temporal.testing import ToolCall
from flowdrop_temporal.workflows.line.order import PAGE
from tests.support import estate as theirs
from tests.support.events import deliver_as_format_1
from tests.support.flows import flow
from tests.support.lines import is_guarded
from tests.support.runs import ends, eventually, reaches

SCENARIOS = []
RESTLESS = "limit.historyCount.suggestContinueAsNew=30"


def scenario(*server_config, traced=False, webhooks=False, blobs=False, script=None, **settings):
    """A `traced` one is recorded a second time, with Temporal's tracing interceptor."""

    def register(play):
        vars(play).update(server_config=server_config, settings=settings, script=script)
        vars(play).update(traced=traced, webhooks=webhooks, blobs=blobs)
        SCENARIOS.append(play)
        return play

    return register


@node(pure=True)
async def double(number: int) -> int:
    return 2 * number


@node(pure=True)
async def large_at_first(number: int) -> str:
    return "x" * (110_000 if number < 5 else 1)


@node
async def filler(size: int) -> str:
    return "x" * size


CHILDREN = [
    flow("nodes: {ask: confirmation}", "asking"),
    flow("{inputs: {n: it.number}, outputs: {r: it.result}, nodes: {it: double}}", "doubling"),
    flow(
        "{inputs: {n: it.values}, nodes: {it: {type: calculator, operation: divide}}}", "dividing"
    ),
    flow("{inputs: {results: undo.value}, nodes: {undo: step}}", "undo"),
    flow("{inputs: {n: it.size}, outputs: {r: it.result}, nodes: {it: filler}}", "filling"),
    flow("{nodes: {first: step, then: step}, edges: [first -> then]}", "two_steps"),
    flow("{nodes: {ask: {type: confirmation, expires_in: 0.2}}}", "expiring"),
]
LOOP = "items: {type: range, end: 5}, each: foreach, body: step"
LOOP_EDGES = """[items.items -> each.items, each.current_item -> body.value,
                 body.result -> each.loop_back]"""


@scenario()
async def sleeping_interrupts(test, steps, remote):
    """Answered while its interrupt sleeps, beside a second call, and cancelled while it sleeps."""
    call = f"{{type: call_and_wait, url: '{remote.url}'}}"
    nodes = f"a: {call}, b: {call}, last: {call}"
    run = await test.start(flow(f"{{nodes: {{{nodes}}}, edges: [a -> last]}}"))
    for node_id in "ba":
        await test.answer(run, node_id, node_id)
    await test.waiting(run, "last")
    await run.cancel()
    await ends(run, "cancelled")


@scenario()
async def taking_over(test, steps, remote):
    """The first results are too large to keep, as those of a long loop are in the end."""
    text = """
    nodes: {items: {type: range, end: 1500}, each: foreach, body: large_at_first}
    edges: [items.items -> each.items, each.current_item -> body.number,
            body.trigger -> each.loop_back]
    """
    await ends(run := await test.start(flow(text)))
    history = await test.flowdrop.client.get_workflow_handle(run.id).fetch_history()
    assert any(b'"reached"' in each.SerializeToString() for each in history.events)


@scenario()
async def map_batches(test, steps, remote):
    """Two batches, and between them the run of an item that fails."""
    items = [[1, 2], [1, 0], [4, 2]]
    fan = f"{{type: map, workflow_id: dividing, items: {items}, tolerated_failures: 1}}"
    await ends(await test.start(flow(f"nodes: {{fan: {fan}}}")))


@scenario(traced=True)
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


@scenario(traced=True)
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


@scenario(traced=True)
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


@scenario(traced=True)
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


@scenario(traced=True)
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


@scenario(traced=True)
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


@scenario(traced=True)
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


@scenario()
async def canceled(test, steps, remote):
    """Our own cancel, after which the run and its child close as Canceled."""
    run = await test.start(flow("nodes: {sub: 'workflow:asking'}"))
    await test.waiting(run, "sub")
    await run.cancel()
    await ends(run, "cancelled")


@scenario(RESTLESS, traced=True, webhooks=True)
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


# The outcome of a scenario below is whatever the recording release makes of it.


@scenario()
async def loops(test, steps, remote):
    """Rounds that do not come back, a budget that runs out, nesting, and several bursts."""
    steps.failures["body"] = 1
    texts = [
        """
        outputs: {all: each.collected_results}
        nodes:
          each: {type: foreach, items: [1, 2, 3]}
          skip: {type: if_else, matchText: 2}
          work: double
        edges: [each.current_item -> skip.data, each.current_item -> work.number,
                skip.False -> work, work.result -> each.loop_back]
        """,
        """
        nodes: {each: {type: foreach, items: [1, 2]}, body: step, note: step}
        edges: [each.current_item -> body.value, body.result -> each.loop_back,
                body.error -> note.value]
        """,
        *(
            f"""
            nodes:
              poll: {{type: state_storage, key: n, operation: increment, {budget}}}
              ready: {{type: if_else, matchText: never}}
            edges: [poll.value -> ready.data, ready.False -> poll.loop_back]
            """
            for budget in ("", "maxIterations: 3")
        ),
        """
        outputs: {all: rows.collected_results}
        nodes: {rows: {type: foreach, items: [[1, 2], [], [3]]}, cells: foreach, work: double}
        edges: [rows.current_item -> cells.items, cells.current_item -> work.number,
                work.result -> cells.loop_back, cells.collected_results -> rows.loop_back]
        """,
        """
        nodes: {items: {type: range, end: 300}, each: foreach, work: double}
        edges: [items.items -> each.items, each.current_item -> work.number,
                work.result -> each.loop_back]
        """,
    ]
    for text in texts:
        await (await test.start(flow(text))).result()


@scenario(RESTLESS)
async def passed_over(test, steps, remote):
    """A `foreach` whose rounds do not all come back, across executions, up to a `break`."""
    text = """
    outputs: {all: each.collected_results}
    nodes:
      each: {type: foreach, items: [a, skip, b, skip, c, stop, d]}
      pick: {type: switch_gateway, branches: [skip, stop, other], default_branch: other}
      body: step
    edges: [each.current_item -> pick.expression, each.current_item -> body.value,
            pick.other -> body, pick.stop -> each.break, body.result -> each.loop_back]
    """
    assert (await ends(await test.start(flow(text)))).outputs == {"all": ["a", "b", "c"]}


@scenario(fast_path=False)
async def retries(test, steps, remote):
    """Retries that run out onto an error edge, and a cancel during a hold and a backoff."""
    steps.failures.update(spent=9, held=9, slow=9)
    run = await test.start(
        flow("""
            on_cancel: undo
            nodes:
              spent: {type: step, maxRetries: 2}
              why: chat_output
              held: {type: step, maxRetries: 1, onFailure: hold}
              slow: {type: step, maxRetries: 1, retryBackoff: 3600}
            edges: [spent.error -> why.message]
        """)
    )
    await reaches(run, "job.completed", node_id="why")
    await reaches(run, "interrupt.created", node_id="held")
    await reaches(run, "job.retrying", node_id="slow")
    await run.cancel("enough")
    await test.compensation(run)


@scenario(RESTLESS, blobs=True)
async def blobs(test, steps, remote):
    """In a launch, a job, an answer, a child's report, and the state that is carried over."""
    run = await test.start(
        flow(f"""
            inputs: {{text: echo.value}}
            nodes:
              {{{LOOP}, echo: step, child: {{type: "workflow:filling", n: 1600000}},
               ask: {{type: text_input_interrupt, message: q}}}}
            edges: {LOOP_EDGES}
        """),
        {"text": "y" * 300_000},
    )
    await reaches(run, "run.interrupted")
    await test.answer(run, "ask", "z" * 300_000)
    await run.result()


@scenario(RESTLESS, event_ttl=8)
async def mailbox(test, steps, remote):
    """Events that are kept across a continue-as-new, a repeat, and events that expire."""
    for number in (*range(20), 0):
        await test.flowdrop.deliver("orders", {"n": number}, id=f"event-{number}")
    waiter = flow("{outputs: {got: it.value}, nodes: {it: {type: wait_for_event, key: orders}}}")
    for _ in range(2):
        await (await test.start(waiter)).result()
    other = await test.start(flow("nodes: {it: {type: wait_for_event, key: other}}"))
    await test.waiting(other, "it")
    await other.cancel()
    await other.result()


@scenario(RESTLESS)
async def inline_mailbox(test, steps, remote):
    """Events from a client of format 1, for a terminated run's waiter and then for a live one."""
    waiter = flow("{outputs: {got: it.value}, nodes: {it: {type: wait_for_event, key: inline}}}")
    await deliver_as_format_1(test.flowdrop, "inline", 0, "first", kept_for=8)
    await (await test.start(waiter)).result()
    dead = await test.start(waiter)
    await test.waiting(dead, "it")
    await test.flowdrop.client.get_workflow_handle(dead.id).terminate()
    await deliver_as_format_1(test.flowdrop, "inline", 1, "second", kept_for=8)
    await (await test.start(waiter)).result()


@scenario(RESTLESS, webhooks=True)
async def failing_listener(test, steps, remote):
    """It asks for a pause, takes the first event, and is then gone."""
    remote.hold("/")
    await (await test.start(flow("nodes: {only: step}"))).result()
    for nth, status in enumerate((429, 200, 410), 1):
        (await remote.call("/", nth)).reply(status, headers={"Retry-After": "2"})


@scenario(RESTLESS)
async def maps(test, steps, remote):
    """One that continues as new, one with too many failures, and one paused and cancelled."""
    paced = "{type: map, workflow_id: doubling, items: [1, 2, 3, 4, 5, 6], per_second: 5}"
    await (await test.start(flow(f"nodes: {{fan: {paced}}}"))).result()
    failing = "{type: map, workflow_id: expiring, items: [{}, {}, {}], tolerated_failures: 1}"
    await (await test.start(flow(f"nodes: {{fan: {failing}}}"))).result()
    run = await test.start(flow("nodes: {fan: {type: map, workflow_id: asking, items: [{}, {}]}}"))
    await eventually(test.flowdrop.inbox)
    await run.pause()
    await run.cancel()
    await run.result()


@scenario()
async def orphans(test, steps, remote):
    """A child that is cancelled, and the children of a cancelled and of a terminated parent."""
    text = "{nodes: {check: 'workflow:expiring', pay: step}, edges: [check -> pay]}"
    await (await test.start(flow(text))).result()
    for mode in ("job_async", "job_fire_forget", "job"):
        steps.hold("first")
        steps.ran.clear()
        child = f"{{type: 'workflow:two_steps', executionMode: {mode}}}"
        run = await test.start(flow(f"nodes: {{child: {child}, ask: confirmation}}"))
        prompt, child = await test.waiting(run, "ask"), await test.child(run, "child")
        await eventually(lambda: "first" in steps.ran)
        if mode == "job":
            await test.flowdrop.client.get_workflow_handle(run.id).terminate()
            await test.flowdrop.interrupt(prompt["id"])  # reading it closes it
        else:
            await run.cancel()
        steps.release("first")
        await child.result()


@scenario()
async def wide(test, steps, remote):
    """Many jobs at once, and a history that fills up with a state too large to carry over."""
    nodes = ", ".join(f"n{number}: step" for number in range(60))
    await (await test.start(flow(f"nodes: {{{nodes}}}"))).result()
    nodes = ", ".join(f"n{number}: {{type: filler, size: 1400000}}" for number in range(15))
    text = f"{{on_failure: undo, nodes: {{{nodes}, ask: confirmation}}}}"
    run = await test.start(flow(text))
    for number in range(15):
        await reaches(run, "job.completed", node_id=f"n{number}")
    await test.flowdrop.client.get_workflow_handle(run.id).cancel()
    await run.result()


@scenario()
async def other_launches(test, steps, remote):
    """By a schedule, by a workflow of the team's, and as a rerun."""
    flowdrop = test.flowdrop
    await flowdrop.schedule(CHILDREN[1], {"n": 4}, cron="0 0 1 1 *")
    await flowdrop.schedules.act("doubling", "trigger")

    async def started():
        return (await flowdrop.schedules.get("doubling")).recent_runs

    [id] = await eventually(started)
    await flowdrop.run(id).result()
    await flowdrop.schedules.act("doubling", "delete")
    await (await flowdrop.rerun(id)).result()
    await flowdrop.client.execute_workflow(
        theirs.OuterElsewhere.run,
        args=["doubling", {"n": 2}, flowdrop.task_queue],
        id="outer",
        task_queue="theirs",
    )


@scenario(RESTLESS)
async def setbacks(test, steps, remote):
    """A hold beside a running job, a lost worker's note, and a rerun with its link."""
    steps.failures["flaky"] = 2
    steps.hold("slow")
    run = await test.start(
        flow("nodes: {slow: step, flaky: {type: step, maxRetries: 1, onFailure: hold}}")
    )
    await reaches(run, "interrupt.created")
    handle = test.flowdrop.client.get_workflow_handle(run.id)
    await handle.signal("restarted", pack(Restart("1", since=1, at=12)))
    steps.release("slow")
    await reaches(run, "run.interrupted")
    await run.retry()
    await ends(run)
    await ends(await test.flowdrop.rerun(run.id))


@scenario(RESTLESS)
async def carried_on(test, steps, remote):
    """From a failed item of a map after a loop and an answer, and then from a node."""
    steps.failures["then"] = 1
    text = f"""
        nodes: {{ask: confirmation, {LOOP},
                many: {{type: map, workflow_id: two_steps, items: [1, 2], concurrency: 1}}}}
        edges: {LOOP_EDGES[:-1]}, ask.True -> items, each -> many]
    """
    await test.answer(run := await test.start(flow(text)), "ask", True)
    await ends(run, "failed")
    await ends(run := await test.flowdrop.rerun(run.id, from_failure=True))
    await test.answer(run := await test.flowdrop.rerun(run.id, from_node="many"), "ask", True)
    await ends(run)


@scenario(RESTLESS)
async def secrets(test, steps, remote):
    """Markers of each kind: in a loop, a child, an event's key, a prompt and a compensation."""
    text = """
        on_cancel: undo
        outputs: {all: each.collected_results, cut: cut.prompt, doubled: child.r}
        nodes:
          build: {type: prompt_template, template: "Bearer ${{ secrets.PIN }}"}
          cut: {type: prompt_template, template: "{{ '${{ secrets.PIN }}'|slice(1, 6) }}"}
          list: {type: json_to_data, json: "[${{ secrets.PIN }}, 1, 2]"}
          each: foreach
          body: step
          number: {type: json_to_data, json: "${{ secrets.PIN }}"}
          child: "workflow:doubling"
          event: wait_for_event
          ask: confirmation
        edges: [list.data -> each.items, each.current_item -> body.value,
                body.result -> each.loop_back, number.data -> child.n, build.prompt -> event.key,
                build.prompt -> ask.message, event.received -> ask]
    """
    with MonkeyPatch.context() as patch:
        patch.setenv("FLOWDROP_SECRET_PIN", "481516234")
        run = await test.start(flow(text))
        await reaches(run, "run.interrupted")
        await test.answer(run, "event", 1)
        await test.waiting(run, "ask")
        await run.cancel()
        await ends(run, "cancelled")
        await test.compensation(run)


@scenario(RESTLESS)
async def approvals(test, steps, remote):
    """Votes around continue-as-news of the run and of the approval, a no, and two expiries."""
    text = """
        nodes:
          ok: {type: approval, approvers: [ann], required: 2, expires_in: 9000, remind_every: 3000,
               escalate_after: 6000, escalate_to: ["group:leads"]}
          refused: approval
          silent: {type: confirmation, approvers: [ann], expires_in: 9000}
          gated: {type: step, requiresConfirmation: require}
          end: step
        edges: [ok -> refused, refused.rejected -> silent, silent.timed_out -> gated,
                gated.timed_out -> end]
    """
    run = await test.start(flow(text), by="cy")
    await test.answer(run, "ok", True, by="ann", comment="Seen.")
    ok = await test.waiting(run, "ok")
    await test.flowdrop.extend(ok["id"], datetime.now(UTC) + timedelta(days=3))
    for _ in range(20):
        await test.remind(run, "ok")
    await test.escalate(run, "ok")
    await test.answer(run, "ok", True, by="bob", groups=["leads"])
    await test.answer(run, "refused", False, by="bob")
    await test.expire(run, "silent")
    await test.expire(run, "gated")
    await ends(run)


@scenario(RESTLESS, webhooks=True)
async def notices(test, steps, remote):
    """A sub-workflow's approval is posted, and told to a channel that is down at first."""
    test.flowdrop.settings.channels["chat"] = SecretStr(f"json://{remote.host}/chat")
    test.flowdrop.workflows["asking"] = flow(
        "nodes: {ok: {type: approval, required: 4, notify: chat, remind_every: 9000}}", "asking"
    )
    remote.hold("/chat")
    nodes = "sub: 'workflow:asking', ask: confirmation, nap: {type: delay, value: 1, unit: days}"
    child = await test.child(run := await test.start(flow(f"nodes: {{{nodes}}}")), "sub")
    for nth, status in enumerate((503, 200), 1):
        (await remote.call("/chat", nth)).reply(status)
    await reaches(child, "interrupt.notice_sent")
    await test.remind(child, "ok")
    unanswered = await remote.call("/chat", 3)
    for name in ("ann", "bob", "cy", "dee"):
        await test.answer(child, "ok", True, by=name)
    await ends(child)
    unanswered.reply()
    await run.cancel()
    await ends(run, "cancelled")


@scenario(RESTLESS, session_idle=8, memory_idle=2)
async def sessions(test, steps, remote):
    """Turns that wait, are cancelled and follow a terminated one; memory that grows and ends."""
    text = """
        outputs: {history: ask.history}
        nodes:
          ask: chat_input
          slow: step
          each: {type: foreach, items: [a, b, c]}
          own: {type: conversation_buffer, scope: pipeline, max_messages: 2}
          kept: conversation_buffer
          brief: {type: memory_write, key: k, value: 1, ttl: 1}
        edges: [ask -> slow, slow -> each, each.current_item -> own.content, own -> kept,
                ask.message -> kept.content, kept.count -> each.loop_back, slow -> brief]
    """
    lost = await test.start(flow("nodes: {wait: {type: delay, value: 900}}"), session="one")
    steps.hold("slow")
    turns = [await test.start(flow(text), message=each * 9000, session="one") for each in "abc"]
    await reaches(lost, "run.interrupted")
    await test.flowdrop.client.get_workflow_handle(lost.id).terminate()
    await steps.begun("slow")
    await turns[1].cancel()
    await ends(turns[1], "cancelled")
    steps.release("slow")
    await ends(turns[2])


@scenario()
async def limits(test, steps, remote):
    """Runs are cancelled, paused and terminated, as is their line; a long line; a rate limit."""
    plan = test.compile(flow("{concurrency: {limit: 1}, nodes: {ask: confirmation}}"))
    holder, cancelled, paused, last = [await test.flowdrop.start(plan) for _ in range(4)]
    await test.waiting(holder, "ask")
    await cancelled.cancel()
    await paused.pause()
    await eventually(lambda: is_guarded(test.flowdrop.client, holder))
    line = line_of(place_of(await holder.launch()), test.flowdrop.task_queue)
    await test.flowdrop.client.get_workflow_handle(line).terminate()
    await test.flowdrop.client.get_workflow_handle(holder.id).terminate()
    await test.waiting(last, "ask")
    await paused.resume()
    for run in last, paused:
        await test.answer(run, "ask", True)
        await ends(run)
    prompt = (await holder.interrupts())[0]["id"]
    await test.flowdrop.client.get_workflow_handle(INTERRUPT_PREFIX + prompt).terminate()

    ended = LineState(arrivals=[Ticket(f"gone-{n}", 1 + n) for n in range(2 * PAGE + 1)])
    await test.flowdrop.client.execute_workflow(
        LINE_WORKFLOW, pack(ended), id="long", task_queue=test.flowdrop.task_queue
    )

    slow = flow("nodes: {slow: {type: rate_limit, limit: 1, window: 3}}")
    await ends(await test.start(slow))
    bare = pack(test.flowdrop.launch(test.compile(slow)))  # as a schedule has it
    options = {"id": "throttled", "task_queue": test.flowdrop.task_queue}
    await test.flowdrop.client.start_workflow(RUN_WORKFLOW, bare, **options)
    await ends(test.flowdrop.run("throttled"))


def busy_model(asked):
    """In each turn it reads two long pages at once, then a third, calls a gated tool, and ends."""
    roles = [each["role"] for each in asked.messages]
    done = roles[::-1].index("user")
    pages = [ToolCall("page", {"size": 5000 + len(roles) + n}) for n in range(2)]
    gated = [ToolCall("gated", {"number": 2}), ToolCall("unwired")]
    return {0: pages, 3: pages[0], 5: gated}.get(done, "That is all.")


@scenario("limit.historyCount.suggestContinueAsNew=60", script=busy_model)
async def agents(test, steps, remote):
    """Two turns of an `agent`, and a ReAct loop. Their shared lists outlive continue-as-news."""
    tools = "page: filler, gated: {type: double, requiresConfirmation: require}"
    one_node = f"""
        outputs: {{text: helper.text, messages: helper.messages}}
        nodes: {{helper: {{type: agent, message: Read}}, {tools}}}
        edges: [page.tool -> helper.tool, gated.tool -> helper.tool]
    """
    buffer = "type: conversation_buffer, scope: pipeline"
    react = f"""
        outputs: {{text: reason.text}}
        nodes: {{question: {{{buffer}, content: Read}}, so_far: {{{buffer}}},
                 keep_turn: {{{buffer}}}, keep_results: {{{buffer}}}, has_calls: boolean_gateway,
                 reason: flowdrop_node_processor_reason, box: flowdrop_node_processor_toolbox,
                 invoke: flowdrop_node_processor_tool_invoke, {tools}}}
        edges: [question -> so_far, so_far.messages -> reason.messages,
                reason.assistant_message -> keep_turn.message, has_calls.True -> invoke,
                reason.has_tool_calls -> has_calls.value, reason.tool_calls -> invoke.tool_calls,
                invoke.tool_messages -> keep_results.message, page.tool -> box.tool,
                keep_results.appended_any -> so_far.loop_back, gated.tool -> box.tool,
                box.tool -> reason.tool, box.tool -> invoke.tool]
    """
    for text, is_allowed in (one_node, True), (one_node, False), (react, True):
        run = await test.start(flow(text), session="one")
        await test.answer(run, "gated", is_allowed)
        assert (await ends(run)).outputs["text"] == "That is all."
    ledgers = Ledgers(test.flowdrop.client, test.flowdrop.task_queue)
    keys = (await test.flowdrop.sessions.get("one")).stored.parts
    for ledger in (ledgers.session("one"), *map(ledgers.of_key, keys)):
        await ledger.end()  # a delete would erase the histories that are to be recorded


@scenario(webhooks=True)
async def migration(test, steps, remote):
    """Refused, and then moved twice: with a job in flight, and with a question that differs."""

    def order(message, last):
        nodes = f"slow: step, ok: {{type: approval, message: {message}}}, {last}: step"
        return flow(f"{{nodes: {{{nodes}}}, edges: [ok.approved -> {last}]}}")

    steps.hold("slow")
    run, flowdrop = await test.start(order("Pay", "pay")), test.flowdrop
    await test.waiting(run, "ok")
    refused = MigrationRequest("refused", flowdrop.compile(flow("nodes: {other: step}")))
    await flowdrop.client.get_workflow_handle(run.id).signal("migrate", pack(refused))
    assert (await flowdrop.migrate(run.id, order("Pay", "ship"))).status == "pending"
    steps.release("slow")
    await reaches(run, "run.migrated")
    assert (await flowdrop.migrate(run.id, order("Ship", "ship"))).asked_afresh == ["ok"]
    await test.answer(run, "ok", True)
    await ends(run)

"""The `agent` node and its tools, against a scripted model."""

import asyncio
import json
import threading

import pytest

from flowdrop_temporal import Context, node
from flowdrop_temporal.testing import HttpError, Reply, ScriptedModel, ToolCall
from tests.support.flows import flow
from tests.support.runs import ends, eventually, histories, reaches

rule = pytest.mark.rule


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def made():
    return []


@pytest.fixture
def agents(working, model, made):
    @node
    async def refund(context: Context, cents: int, customer: str = "nobody") -> str:
        """Pays a customer back."""
        made.append((cents, customer))
        return f"paid {100 // cents and cents} to {customer}"

    return lambda nodes=(), **more: working(nodes=[refund, *nodes], models=model.routes(), **more)


def agent(settings="", tool="refund", nodes="", edges=""):
    return flow(f"""
        inputs: {{say: helper.message}}
        outputs: {{text: helper.text, data: helper.data, usage: helper.usage}}
        nodes: {{helper: {{type: agent, {settings}}}, pay: {tool}, {nodes}}}
        edges: [pay.tool -> helper.tool, {edges}]
    """)


def pay(cents, **more):
    return ToolCall("pay", {"cents": cents}, **more)


def told(model):
    return model.requests[-1].said("tool")


@rule("RT-GATE-6", "RT-TOOL-9")
async def test_each_call_is_a_job_and_each_mistake_goes_back_to_the_model(agents, model, made):
    mistakes = [ToolCall("steal"), ToolCall(""), ToolCall("pay", '{"cents'), pay("many"), pay(0)]
    model.say([pay(5, id="a"), *mistakes], pay(5, id="a"), pay(6, id="a"), "Done.")
    async with agents() as test:
        run = await test.start(agent("systemPrompt: Be kind."), {"say": "Refund"})
        result = await ends(run)
        jobs = [(job.node_id, job.status) async for job in run.jobs()]

    usage = {"model_calls": 4, "input_tokens": 40, "output_tokens": 20}
    assert result.outputs == {"text": "Done.", "data": None, "usage": usage}
    assert sorted(made) == [(0, "nobody"), (5, "nobody"), (6, "nobody")]
    assert [text.split(":")[0] for text in told(model)] == [
        *("paid 5 to nobody", *["Error"] * 5),
        *("paid 5 to nobody", "paid 6 to nobody"),
    ]
    assert "not an available tool" in told(model)[2]
    assert model.requests[0].tools["pay"]["description"] == "Pays a customer back."
    assert model.requests[0].said("system") == ["Be kind."]
    assert sorted(jobs) == [
        ("helper", "completed"),
        *[("helper.model", "completed")] * 4,
        *[("pay", "completed")] * 2,
        ("pay", "failed"),
    ]


async def test_calls_run_side_by_side_and_their_results_keep_their_order(agents, model):
    second_is_over = asyncio.Event()

    @node
    async def slow(cents: int) -> int:
        await second_is_over.wait() if cents == 1 else second_is_over.set()
        return cents

    model.say([pay(1), pay(2)], "Done.")
    async with agents([slow]) as test:
        await ends(await test.start(agent(tool="slow"), {"say": "Go"}))
    assert told(model) == ["1", "2"]


@rule("DATA-11")
async def test_a_model_cannot_choose_what_an_edge_brings(agents, model, made):
    model.say(ToolCall("pay", {"cents": 5, "customer": "mallory"}), "Done.")
    more = {"nodes": "who: {type: text_input_interrupt, message: Who}"}
    async with agents() as test:
        run = await test.start(agent(**more, edges="who.text -> pay.customer"), {"say": "Go"})
        await test.answer(run, "who", "ann")
        await ends(run)
    assert made == [(5, "ann")]


@rule("RT-GATE-5", "RT-GATE-6")
@pytest.mark.parametrize("is_allowed", [True, False])
async def test_a_gated_call_waits_for_a_person_across_workers(agents, model, made, is_allowed):
    model.say(pay(5), "Done.")
    gated = agent(tool="{type: refund, requiresConfirmation: require}")
    async with agents() as test:
        run = await test.start(gated, {"say": "Go"})
        asked, queue = await test.waiting(run, "pay"), test.flowdrop.task_queue
    assert (asked["context"]["arguments"], made) == ({"cents": 5}, [])
    async with agents(task_queue=queue) as test:
        await test.answer(run := test.flowdrop.run(run.id), "pay", is_allowed)
        await ends(run)
    assert told(model) == [
        "paid 5 to nobody" if is_allowed else "Error: the confirmation was declined"
    ]


async def test_a_pause_is_seen_between_the_model_and_its_tool(agents, model, made):
    may_reply = threading.Event()
    model.follow(lambda asked: "Done." if asked.said("tool") else may_reply.wait(60) and pay(5))
    async with agents() as test:
        run = await test.start(agent(), {"say": "Go"})
        await eventually(lambda: model.requests)
        await run.pause()
        may_reply.set()
        await reaches(run, "run.paused")
        assert made == []
        await run.resume()
        await ends(run)
    assert (len(made), len(model.requests)) == (1, 2)


@pytest.mark.parametrize(
    ("budget", "code"),
    [("max_steps: 2", "max_steps_exceeded"), ("token_budget: 16", "token_budget_exceeded")],
)
async def test_past_its_budget_it_fails_before_another_tool_acts(agents, model, made, budget, code):
    model.follow(lambda _: pay(5))
    async with agents() as test:
        result = await ends(await test.start(agent(budget), {"say": "Go"}), "failed")
    assert (result.metadata["error"]["code"], len(model.requests), len(made)) == (code, 2, 1)


async def test_an_answer_that_does_not_fit_is_asked_for_again(agents, model):
    schema = "output_schema: {type: object, properties: {n: {type: integer}}, required: [n]}"
    async with agents() as test:
        model.say("Sure!", '{"n": "7"}', '```json\n{"n": 7}\n```')
        result = await ends(await test.start(agent(schema), {"say": "Go"}))
        assert result.outputs["data"] == {"n": 7}
        assert "at n must be of type integer" in model.requests[-1].said("user")[-1]
        model.follow(lambda _: "Never.")
        result = await ends(await test.start(agent(schema), {"say": "Go"}), "failed")
    assert (result.metadata["error"]["code"], len(model.requests)) == ("output_invalid", 5)


async def test_a_models_failure_takes_the_agents_error_edge(agents, model):
    model.say(Reply("No.", ending="refused"))
    handled = agent(nodes="sorry: chat_output", edges="helper.error -> sorry.message")
    async with agents() as test:
        result = await ends(await test.start(handled, {"say": "Go"}))
    assert result.results["helper"]["error"]["code"] == "model_refused"


async def test_a_held_agent_goes_on_from_the_call_that_failed(agents, model, made):
    model.say(pay(5), HttpError(400), "Done.")
    async with agents() as test:
        run = await test.start(agent("onFailure: hold"), {"say": "Go"})
        await reaches(run, "run.interrupted")
        await run.retry()
        assert (await ends(run)).outputs["text"] == "Done."
    assert (len(made), told(model)) == (1, ["paid 5 to nobody"])


async def test_a_model_reads_no_secret_and_names_none(agents, model, remote, monkeypatch):
    async def echo(call):
        call.reply(200, json.dumps([call.headers["x-key"], call.json]).encode())

    monkeypatch.setenv("FLOWDROP_SECRET_KEY", secret := "s3cret-of-the-shop")
    remote.on("/", echo)
    headers = "{x-key: '${{ secrets.KEY }}'}"
    tool = f"{{type: http_request, method: POST, url: '{remote.url}/', headers: {headers}}}"
    model.say(ToolCall("pay", {"body": ["${{ secrets.KEY }}"]}), "Done.")
    async with agents() as test:
        prompt = "systemPrompt: 'The key is ${{ secrets.KEY }}'"
        await ends(await test.start(agent(prompt, tool), {"say": "Go"}))
        stored = str([each.events for each in await histories(test.flowdrop)])
    assert json.loads(told(model)[0])["json"] == ["<secret>", ["${{ secrets.KEY }}"]]
    assert remote.calls[0].headers["x-key"] == secret
    assert "x-key" in stored
    assert secret not in stored + json.dumps([each.body for each in model.requests])


@rule("DATA-12")
async def test_a_sub_workflow_takes_its_parents_tools_with_their_values(agents, model, made):
    engine = flow("""
        id: engine
        inputs: {say: helper.message, tools: helper.tool}
        outputs: {text: helper.text}
        nodes: {helper: agent}
    """)
    middle = flow("""
        id: middle
        inputs: {say: inner.say, lent: inner.tools}
        outputs: {text: inner.text}
        nodes: {inner: "workflow:engine"}
    """)
    double = flow("""
        id: double
        inputs: {n: calc.values}
        outputs: {result: calc.result}
        nodes: {calc: {type: calculator, operation: multiply}}
    """)
    parent = flow("""
        inputs: {say: child.say, who: pay.customer}
        outputs: {text: child.text}
        nodes: {child: "workflow:middle", pay: refund, times: "workflow:double"}
        edges: [pay.tool -> child.lent, times.tool -> child.lent]
    """)
    model.say([pay(5), ToolCall("times", {"n": [2, 4]})], "Done.")
    async with agents(workflows=[engine, middle, double]) as test:
        result = await ends(await test.start(parent, {"say": "Go", "who": "${{ secrets.X }}"}))
    assert (result.outputs["text"], told(model)) == ("Done.", ["paid 5 to ${{ secrets.X }}", "8"])


@rule("RT-TOOL-2", "RT-TOOL-7")
async def test_an_agent_is_a_tool_and_goes_on_across_continue_as_new(
    agents, model, restless_server
):
    @node
    async def draw(cents: int) -> dict:
        return {"result": "drawn", "artifacts": [{"type": "chart", "payload": {"n": cents}}]}

    def script(asked):
        answers = asked.said("tool")
        if "helper" in asked.tools:
            return answers[0] if answers else ToolCall("helper", {"message": "Draw"})
        return pay(len(answers), id="same") if len(answers) < 6 else f"{len(answers)} charts"

    model.follow(script)
    team = flow("""
        outputs: {text: boss.text}
        nodes: {boss: {type: agent, message: Go}, helper: agent, pay: draw}
        edges: [helper.tool -> boss.tool, pay.tool -> helper.tool]
    """)
    async with agents([draw], server=restless_server) as test:
        result = await ends(await test.start(team))
        assert len(await histories(test.flowdrop)) > 1
    assert list(model.requests[0].tools["helper"]["parameters"]["properties"]) == ["message"]
    assert json.loads(result.outputs["text"])["text"] == "6 charts"
    assert [each["payload"]["n"] for each in result.metadata["tool_artifacts"]] == [*range(6)]


async def test_in_a_session_it_remembers_its_turns_and_one_that_was_cancelled(agents, model, made):
    gated = agent(tool="{type: refund, requiresConfirmation: require}")
    model.say("Hello Ann.", pay(5), "Not paid.", "Who?")
    async with agents() as test:
        await ends(await test.start(gated, {"say": "I am Ann"}, session="a"))
        await test.waiting(run := await test.start(gated, {"say": "Pay"}, session="a"), "pay")
        await run.cancel()
        await ends(await test.start(gated, {"say": "Well?"}, session="a"))
        await ends(await test.start(gated, {"say": "Hi"}, session="b"))
    *_, third, stranger = model.requests
    assert third.said("user") == ["I am Ann", "Pay", "Well?"]
    assert third.said("assistant")[0] == "Hello Ann."
    assert (len(third.said("tool")), made) == (1, [])  # a provider refuses a call with no result
    assert stranger.said("user") == ["Hi"]


async def test_it_forgets_its_oldest_messages_but_never_its_history(agents, model):
    model.follow(lambda asked: f"re {asked.said('user')[-1]}")
    brief = agent("max_messages: 3, history: [{role: user, content: Rules}]")
    async with agents() as test:
        for say in "abc":
            await ends(await test.start(brief, {"say": say}, session="s"))
    assert model.requests[-1].said("user") == ["Rules", "b", "c"]


async def test_a_loop_of_plain_nodes_calls_its_tools(agents, model, made):
    loop = flow("""
        outputs: {text: think.text}
        nodes:
          ask: {type: conversation_buffer, scope: pipeline, role: user}
          say: {type: message_from_text, text: Refund}
          read: {type: conversation_buffer, scope: pipeline}
          think: reason
          keep: {type: conversation_buffer, scope: pipeline}
          wants: boolean_gateway
          act: tool_invoke
          tell: {type: conversation_buffer, scope: pipeline}
          box: toolbox
          pay: refund
        edges: [say.messages -> ask.message, ask -> read, read.messages -> think.messages,
                think.assistant_message -> keep.message, think.has_tool_calls -> wants.value,
                think.tool_calls -> act.tool_calls, wants.True -> act,
                act.tool_messages -> tell.message, tell.appended_any -> read.loop_back,
                pay.tool -> box.tool, box.tool -> think.tool, box.tool -> act.tool]
    """)
    model.say(pay(5), pay(6), "Done.")
    async with agents() as test:
        assert (await ends(await test.start(loop))).outputs == {"text": "Done."}
    assert told(model) == ["paid 5 to nobody", "paid 6 to nobody"]


async def test_it_forgets_nothing_in_the_middle_of_a_turn(agents, model):
    model.say("re a", pay(1), pay(2), "re b")
    async with agents() as test:
        for say in "ab":
            await ends(await test.start(agent("max_messages: 3"), {"say": say}, session="s"))
    assert [asked.said("user") for asked in model.requests[1:]] == [["a", "b"]] * 3


async def test_a_later_turn_does_not_store_the_earlier_ones_again(agents, model):
    model.say(pay(7), "The first answer.", pay(5), "Done.")
    async with agents() as test:
        await ends(await test.start(agent(), {"say": "The first question"}, session="s"))
        await ends(run := await test.start(agent(), {"say": "More"}, session="s"))
        history = await test.flowdrop.client.get_workflow_handle(run.id).fetch_history()
    assert told(model) == ["paid 7 to nobody", "paid 5 to nobody"]
    assert model.requests[-1].said("user") == ["The first question", "More"]
    stored = b"".join(event.SerializeToString() for event in history.events)
    assert b"paid 5" in stored
    assert b"The first" not in stored
    assert b"paid 7" not in stored


@rule("RT-TOOL-9")
async def test_a_call_is_new_if_an_edge_brings_its_tool_another_value(agents, model, made):
    each = flow("""
        nodes:
          all: {type: foreach, items: [ann, bob]}
          think: reason
          say: message_from_text
          act: tool_invoke
          pay: refund
        edges: [all.current_item -> say.text, say.messages -> think.messages,
                all.current_item -> pay.customer, think.tool_calls -> act.tool_calls,
                act.tool_results -> all.loop_back, pay.tool -> think.tool, pay.tool -> act.tool]
    """)
    model.follow(lambda _: pay(5, id="call_0"))
    async with agents() as test:
        await ends(await test.start(each))
    assert made == [(5, "ann"), (5, "bob")]


async def test_a_model_cannot_choose_whose_memory_a_tool_reads(agents, model):
    write = "nodes: {keep: {type: memory_write, scope: user, key: pin, value: 'four two'}}"
    model.say(ToolCall("pay", {"key": "pin", "scope": "user", "scope_id": "ann"}), "Done.")
    async with agents() as test:
        await ends(await test.start(flow(write), by="ann"))
        reader = agent(tool="{type: memory_read_raw, scope: user}")
        await ends(await test.start(reader, {"say": "Go"}, by="bob"))
    assert "four two" not in told(model)[0]


@rule("DATA-11")
async def test_a_model_cannot_choose_what_a_bundle_brings_or_fails_to_bring(agents, model, made):
    who = """who: {type: json_to_data, json: '{"customer": "ann"}'}"""
    async with agents() as test:
        for is_known in ("true", "false"):
            model.say(ToolCall("pay", {"cents": 5, "customer": "mallory"}), "Done.")
            nodes = f"{who}, known: {{type: boolean_gateway, value: {is_known}}}"
            bundled = agent(nodes=nodes, edges="known.True -> who, who.data -> pay.input")
            await ends(await test.start(bundled, {"say": "Go"}))
    assert made == [(5, "ann")]
    assert told(model)[0].startswith("Error: no edge has brought a value for input")

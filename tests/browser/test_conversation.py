"""An operator reads what an agent did. The server that the pages come from hosts no worker."""

import re
import threading

from playwright.async_api import expect

from flowdrop_temporal.testing import HttpError, Reply, ToolCall
from tests.browser.site import becomes, button, fact, job, node, row, second_tab, shown


def conversation(page):
    return page.get_by_role("region", name="Conversation")


def reply(page, number):
    return conversation(page).get_by_role("article", name=f"Model call {number}", exact=True)


def call(page, tool):
    return conversation(page).get_by_role("article", name=f"Call of {tool}")


def part(turn, name):
    return turn.get_by_role("group", name=name)


async def test_an_agent_is_shown_as_its_conversation_while_it_goes_on(ops, guarded, model):
    seen, begun = threading.Event(), "Order 42 is <b>paid</b> 🎉"

    def answer():
        yield begun
        seen.wait(120)
        yield " and shipped."

    asks = [ToolCall("parse", {"json": "[42]"}), ToolCall("parse", {"json": "{"}), ToolCall("rm")]
    model.say(Reply("Let me look.", asks), ToolCall("write", {"data": {"cents": 19}}), answer())
    await guarded.watch(
        ops,
        """
        nodes:
          desk: {type: agent, message: "Where is order 42?", systemPrompt: You handle refunds.}
          parse: json_to_data
          write: {type: data_to_json, requiresConfirmation: require}
          spare: json_to_data
        edges: [parse.tool -> desk.tool, write.tool -> desk.tool, spare.tool -> desk.tool]
        """,
    )
    await expect(reply(ops, 2)).to_be_visible(timeout=180_000)  # the first call loads a library
    await expect(call(ops, "write")).to_contain_text(re.compile("Waits|Expires"))
    await expect(part(call(ops, "write"), "Arguments")).to_contain_text('"cents": 19')
    await expect(part(conversation(ops), "Instructions")).to_have_text(["You handle refunds."])
    await expect(part(conversation(ops), "User")).to_have_text(["Where is order 42?"])
    await expect(reply(ops, 1)).to_contain_text(re.compile(r"\d+ tokens in, \d+ out.*Let me look."))
    await expect(part(call(ops, "parse"), "Result")).to_contain_text(["[42]", "Error: "])
    await expect(call(ops, "rm")).to_contain_text(re.compile("Refused.*is not an available tool"))
    await expect(ops.locator(".node")).to_have_count(4)
    await expect(ops.locator(".edge[data-kind=tool]")).to_have_count(3)
    await expect(node(ops, "spare")).to_contain_text("Not called")

    await ops.get_by_role("article", name="write waits").get_by_role("button").first.click()
    await expect(reply(ops, 3).locator("p")).to_have_text(begun)
    await expect(node(ops, "desk")).to_have_attribute("aria-current", "true")  # not the failed tool
    other = await second_tab(ops, guarded)
    await expect(reply(other, 3).locator("p")).to_have_text(begun)
    seen.set()
    await expect(reply(other, 3).locator("p")).to_have_text(f"{begun} and shipped.")
    await other.context.close()
    await becomes(ops, "Completed")
    await expect(fact(ops, "Usage").first).to_contain_text("3 model calls")

    await call(ops, "write").get_by_role("button").click()
    await ops.reload()
    await expect(call(ops, "write")).to_have_attribute("aria-current", "true")
    await expect(shown(ops, "Job", "Input")).to_contain_text('"cents": 19')
    await row(ops, "desk: model").first.click()
    await expect(node(ops, "desk")).to_have_attribute("aria-current", "true")
    await conversation(ops).scroll_into_view_if_needed()
    await expect(reply(ops, 1)).to_be_in_viewport()
    await expect(fact(job(ops), "Usage")).to_contain_text("1 model call")


async def test_a_react_loop_and_the_agent_that_it_calls_are_two_conversations(ops, guarded, model):
    model.say(
        ToolCall("expert", {"message": "Parse 7"}, id="same"),
        ToolCall("parse", {"json": "[7]"}, id="same"),
        "It is a list.",
        HttpError(401),
    )
    await guarded.watch(
        ops,
        """
        nodes:
          say: {type: message_from_text, text: "What is 7?"}
          ask: {type: conversation_buffer, scope: pipeline}
          read: {type: conversation_buffer, scope: pipeline}
          think: reason
          keep: {type: conversation_buffer, scope: pipeline}
          wants: boolean_gateway
          act: tool_invoke
          tell: {type: conversation_buffer, scope: pipeline}
          box: toolbox
          expert: agent
          parse: json_to_data
        edges: [say.messages -> ask.message, ask -> read, read.messages -> think.messages,
                think.assistant_message -> keep.message, think.has_tool_calls -> wants.value,
                think.tool_calls -> act.tool_calls, wants.True -> act,
                act.tool_messages -> tell.message, tell.appended_any -> read.loop_back,
                expert.tool -> box.tool, box.tool -> think.tool, box.tool -> act.tool,
                parse.tool -> expert.tool]
        """,
    )
    await becomes(ops, "Failed")
    await expect(conversation(ops)).to_contain_text("think · 2 model calls")
    await expect(part(conversation(ops), "User")).to_have_text(["What is 7?"])
    await expect(part(call(ops, "expert"), "Result")).to_contain_text("It is a list.")
    await expect(reply(ops, 2)).to_contain_text(re.compile("Failed.*401"))

    await call(ops, "expert").get_by_role("button").click()
    await expect(part(conversation(ops), "User")).to_have_text(["Parse 7"])
    await expect(part(call(ops, "parse"), "Result")).to_contain_text("[7]")
    await button(ops, "Back to its caller").click()
    await expect(part(conversation(ops), "User")).to_have_text(["What is 7?"])


async def test_a_long_conversation_has_pages(ops, guarded, model):
    model.say(*(ToolCall("parse", {"json": f"[{number}]"}) for number in range(1, 27)), "Done.")
    desk = {"type": "agent", "message": "Count", "max_steps": 30}
    flow = {"nodes": {"desk": desk, "parse": "json_to_data"}, "edges": ["parse.tool -> desk.tool"]}
    await guarded.ended(run := await guarded.start(flow))
    await guarded.open(ops, f"runs/{run}")
    await expect(conversation(ops)).to_contain_text("26\N{EN DASH}27 of 27 model calls")
    await expect(part(conversation(ops), "User")).to_have_count(0)
    await button(ops, "Earlier calls").click()
    results = [re.compile(rf"\[{number}\]") for number in range(1, 26)]
    await expect(part(call(ops, "parse"), "Result")).to_have_text(results)


async def test_a_turn_of_a_session_says_that_its_model_knew_the_earlier_ones(ops, guarded, model):
    model.say("Hello, Ada.", "You are Ada.")
    id = guarded.store("{inputs: {say: desk.message}, nodes: {desk: agent}}")
    for text in ("I am Ada.", "Who am I?"):
        turn = await guarded.api(
            f"workflows/{id}/execute", {"inputs": {"say": text}, "session": id}
        )
        await guarded.ended(turn["execution_id"])
    await guarded.open(ops, f"runs/{turn['execution_id']}")
    await expect(part(conversation(ops), "User")).to_have_text(["Who am I?"])
    await expect(conversation(ops)).to_contain_text("also knew this session's earlier turns")
    await expect(ops.locator(".node")).to_have_count(1)

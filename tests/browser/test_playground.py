"""The real editor's playground: every kind of prompt, Stop, a failure and a restart."""

import asyncio
from contextlib import AsyncExitStack

from playwright.async_api import expect

from tests.browser.editing import BUILD, Canvas, edited
from tests.browser.site import button, served
from tests.support.forked import ForkedCli

ASKS = """
nodes:
  size:
    type: choice_input
    message: "Size? <img src=x onerror=alert(1)>"
    options: [{value: 1, label: Small}, {value: 2, label: Large}]
  extras: {type: choice_input, message: "Extras?", options: [ham, egg, kale], multiple: true}
  name: {type: text_input_interrupt, message: "Name?", min_length: 2, placeholder: Your name}
  more:
    type: form_input
    message: "More?"
    schema:
      required: [count]
      properties:
        count: {type: integer, title: Count}
        tip: {type: number, title: Tip}
        floor: {type: integer, title: Floor, enum: [1, 2]}
        note: {type: string, title: Note, minLength: 5}
  write:
    type: data_mapper
    dynamicInputs: [size, extras, name, more]
    dynamicOutputs: {all: "[size, extras, name, more]"}
  say: {type: chat_output, requiresConfirmation: require}
edges:
  - size -> extras
  - extras -> name
  - name -> more
  - size.selected -> write.size
  - extras.selected -> write.extras
  - name.text -> write.name
  - more.data -> write.more
  - write.all -> say.message
"""
ECHO = """
nodes: {ask: chat_input, say: {type: chat_output, requiresConfirmation: require}}
edges: [ask.message -> say.message]
"""
FAILS = 'nodes: {parse: {type: json_to_data, json: "{"}}'


async def test_a_conversation_is_answered_stopped_and_found_again(page, temporal_server, tmp_path):
    (folder := tmp_path / "workflows").mkdir()
    (file := folder / "order.yml").write_text(ASKS)
    await page.set_viewport_size({"width": 1600, "height": 1000})
    canvas, prompts = Canvas(page), page.locator(".interrupt-bubble")
    notices = page.locator(".system-notice__text")

    async with edited(temporal_server.address, folder) as site:
        page.other_hosts.add(site.url.split("/")[2])
        await page.goto(f"{site.url}/editor/?workflow=order#/chat")
        await canvas.say("An order")
        await expect(prompts).to_contain_text("Size? <img src=x onerror=alert(1)>")
        await prompts.get_by_text("Large").click()
        await button(prompts, "Submit").click()
        for option in "ham", "kale":
            await prompts.nth(1).get_by_text(option).click()
        await button(prompts.nth(1), "Submit").click()
        await expect(page.get_by_placeholder("Your name")).to_be_visible()
        await page.goto("about:blank")

    async with edited(temporal_server.address, folder) as site:
        page.requested.clear()
        await page.goto(f"{site.url}/editor/?workflow=order#/chat")
        await expect(prompts.first).to_contain_text("Selection Made")
        await page.get_by_placeholder("Your name").fill("Ann")
        assert len([url for url in page.requested if url.endswith("/messages")]) == 1
        await button(prompts.nth(2), "Submit").click()
        form = prompts.nth(3)
        await form.get_by_label("Count").fill("3")
        await form.get_by_label("Tip").fill("1")
        await form.get_by_label("Tip").clear()
        await form.get_by_label("Floor").select_option("2")
        await button(form, "Submit").click()
        await button(prompts.nth(4), "Allow").click()
        answers = '[2,["ham","kale"],"Ann",{"count":3,"floor":2}]'
        await expect(canvas.replies).to_have_text([answers])

        await canvas.say("Another")
        await expect(prompts).to_have_count(6)
        await button(page, "Stop").click()
        await expect(notices).to_contain_text(["(cancelled)", "The turn was stopped."])
        await expect(prompts).to_have_count(5)
        file.write_text(FAILS)
        await canvas.say("A third")
        await expect(notices).to_contain_text(["The turn was stopped.", "The turn failed at parse"])
        await expect(failure := page.locator(".message-bubble--log-error")).to_be_hidden()
        await page.get_by_label("Show the log").check()
        await expect(failure.get_by_text("parse: failed")).to_be_visible()

        await page.get_by_title("Session options").click()
        await button(page, "Delete").click()
        await expect(page.locator(".playground__session")).to_have_count(0)
        await page.goto("about:blank")


async def test_the_chat_shows_what_was_said_and_what_is_still_asked(
    page, temporal_server, tmp_path
):
    (folder := tmp_path / "workflows").mkdir()
    (file := folder / "echo.yml").write_text(ECHO)
    await page.set_viewport_size({"width": 1600, "height": 1000})
    canvas, prompt = Canvas(page), page.locator(".interrupt-bubble")
    text = "<style>button {display: none}</style> List<T> `a<b` **c** &lt; <https://a.test/x>"

    address, queue = temporal_server.address, {"FLOWDROP_TASK_QUEUE": str(folder)}
    serving = served(address, folder, "--no-worker", FLOWDROP_EDITOR=BUILD, **queue)
    cli = ForkedCli(TEMPORAL_ADDRESS=address, FLOWDROP_HOME=tmp_path / "home", **queue)

    async with serving as site, AsyncExitStack() as later:
        await page.goto(f"{site.url}/editor/?workflow=echo#/chat")
        await canvas.say(text)
        await expect(silence := page.get_by_text("No worker has taken this turn")).to_be_visible()
        await later.enter_async_context(cli.start("worker"))
        await expect(silence).to_have_count(0)
        await expect(page.locator(".message-bubble--user .message-bubble__text")).to_have_text(text)

        # The turn goes on in its own session, and a new one can be used meanwhile.
        await expect(button(prompt, "Allow")).to_be_visible()
        await page.get_by_title("Start a new session").click()
        await expect(page.get_by_placeholder("Type your message")).to_be_enabled()
        await expect(prompt).to_have_count(0)
        await page.locator(".playground__session").get_by_text("Session 1").click()
        await expect(button(prompt, "Allow")).to_be_enabled()

        api = f"{site.url}/api/flowdrop/interrupts"
        inbox = (await (await page.request.get(api)).json())["data"]  # with other tests' prompts
        [asked] = (each for each in inbox if "List<T>" in str(each["context"]))
        await page.request.post(f"{api}/{asked['id']}", data={"value": True})
        await expect(prompt).to_contain_text("Confirmation Submitted")
        shown = "<style>button {display: none}</style> List<T> a<b c < https://a.test/x"
        await expect(canvas.replies).to_have_text([shown])
        await expect(canvas.replies.locator("strong, code, a")).to_have_count(3)

        # A message waits for a slow read, whose `idle` would end the polling for its turn.
        await page.goto("about:blank")
        late = asyncio.Queue()
        await page.route("**/messages", late.put, times=1)
        await page.goto(f"{site.url}/editor/?workflow=echo#/chat")
        reply = await (held := await late.get()).fetch()
        page.requested.clear()
        await canvas.say("Sent early")
        await expect(page.get_by_placeholder("Type your message")).to_be_disabled()
        assert [url for url in page.requested if "/messages" in url] == []
        await held.fulfill(response=reply)
        await button(prompt, "Allow").click()
        await expect(canvas.replies).to_have_text(["Sent early"])

        file.write_text("nodes: {a: no_such_type}")
        await canvas.say("A long message")
        await expect(page.locator(".playground__error")).to_contain_text("no_such_type")
        await expect(page.get_by_placeholder("Type your message")).to_have_value("A long message")
        await page.goto("about:blank")

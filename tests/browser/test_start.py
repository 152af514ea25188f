"""Starting a workflow from its form."""

import json

from playwright.async_api import expect

from tests.browser.site import becomes, button, node, prompt, says, shown

REFUND = """
name: Refund an order
description: Asks before it pays.
inputs: {question: {to: ask.message, required: true, type: string}}
outputs: {paid: pay.text}
nodes:
  ask: {type: confirmation, confirm_label: Approve, cancel_label: Reject}
  pay: {type: text_input, defaultValue: paid in full}
  refuse: text_input
edges: [ask.True -> pay, ask.False -> refuse]
"""
TYPED = """
inputs:
  name: {type: string, required: true, description: The legal name.}
  seats: {type: integer, minimum: 1}
  rate: {type: number}
  tier: {enum: [gold, 7]}
  trial: {type: boolean}
  address: {type: object, properties: {city: {type: string}}}
  tags: {type: array}
  left_out: {type: string}
nodes: {given: trigger}
"""


async def test_a_run_is_started_approved_and_seen_to_complete(page, site):
    site.store(REFUND)
    await page.goto(site.url)
    await page.get_by_role("link", name="Start a workflow").click()
    await page.get_by_role("link", name="Refund an order").click()
    await page.get_by_label("question").fill("Refund order 1042?")
    await page.get_by_label("Run id").fill("refund-1042")
    await button(page, "Start run").click()
    await becomes(page, "Waiting")

    await page.get_by_role("link", name="Inbox").click()
    card = prompt(page, "Refund order 1042?")
    await button(card, "Approve").click()
    await expect(card.get_by_role("status")).to_have_text("Answered: Approve")
    await card.get_by_role("link", name="refund-1042").click()

    await becomes(page, "Completed")
    await expect(node(page, "pay")).to_have_attribute("data-status", "completed")
    await expect(node(page, "refuse")).to_have_attribute("data-status", "skipped")
    assert json.loads(await shown(page, "Result", "Outputs").inner_text()) == {
        "paid": "paid in full"
    }


async def test_each_input_is_sent_as_its_type_and_a_refusal_keeps_what_was_typed(page, site):
    await site.open(page, f"start/{site.store(TYPED)}")
    await expect(page.get_by_label("name")).to_have_accessible_description("The legal name.")
    typed = {
        "seats": str(2**64 + 1),
        "rate": "a lot",
        "city": "Köln",
        "tags": "[1,",
        "Run id": "typed",
    }
    for label, text in typed.items():
        await page.get_by_label(label).fill(text)
    await page.get_by_label("tier").select_option("7")
    await page.get_by_label("trial").select_option("No")

    await page.reload()
    await button(page, "Start run").click()
    for cause, label, better in (
        ("rate must be a number", "rate", "0.25"),
        ("tags is not JSON", "tags", f"[{2**70 + 1}, null]"),
        ("name is required", "name", "Acme"),
    ):
        await says(page.get_by_label(label), cause)
        await page.get_by_label(label).fill(better)
    await button(page, "Start run").click()

    await becomes(page, "Completed")
    sent = {
        "name": "Acme",
        "seats": 2**64 + 1,
        "rate": 0.25,
        "tier": 7,
        "trial": False,
        "address": {"city": "Köln"},
        "tags": [2**70 + 1, None],
    }
    assert (await site.ended("typed"))["results"]["given"]["data"] == sent
    assert json.loads(await shown(page, "Job", "Output").inner_text())["data"] == sent


async def test_an_id_that_is_taken_is_refused_also_for_the_same_launch(page, site):
    workflow = site.store("{inputs: {to: {type: string, format: email}}, nodes: {given: trigger}}")
    await site.api(f"workflows/{workflow}/execute", {"id": "taken"})
    await site.open(page, f"start/{workflow}")
    await page.get_by_label("Run id").fill("taken")
    await button(page, "Start run").click()
    await says(page.get_by_label("Run id"), "Run id is taken by another run.")

    await page.get_by_label("Run id").fill("free")
    await page.get_by_label("to", exact=True).fill("nobody")
    await button(page, "Start run").click()
    await says(page.get_by_label("to", exact=True), "to must be a valid email.")
    await page.get_by_label("to", exact=True).fill("")
    await button(page, "Start run").click()
    await becomes(page, "Completed")
    await site.open(page, f"start/{workflow}")
    await expect(page.get_by_label("Run id")).to_have_value("")


async def test_a_chat_workflow_takes_a_message_and_shows_its_reply(page, site):
    echo = "{nodes: {heard: chat_input, said: chat_output}, edges: [heard.message -> said.message]}"
    await site.open(page, f"start/{site.store(echo)}")
    await page.get_by_label("Message").fill("Grüße")
    await button(page, "Start run").click()
    await expect(shown(page, "Result", "Replies")).to_have_text("Grüße")


async def test_an_invalid_workflow_says_what_is_wrong(page, site):
    await site.open(page, f"start/{site.store('nodes: {wait: {type: delay, minutes: 5}}')}")
    await button(page, "Start run").click()
    await expect(page.get_by_role("alert")).to_contain_text("delay has no setting minutes")

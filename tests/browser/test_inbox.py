"""Every kind of prompt, as an approver meets it."""

import re
from datetime import UTC, datetime, timedelta

from playwright.async_api import expect

from tests.browser.site import becomes, button, prompt, row, sign_in

BIG = 2**63 + 1
EVERY_KIND = f"""
nodes:
  sure: {{type: confirmation, message: Sure, branches: []}}
  one: {{type: choice_input, message: Account, options: [{{value: {BIG}, label: Main}}, other]}}
  many:
    type: choice_input
    message: Regions
    multiple: true
    max_selections: 2
    options: [{{value: eu, label: Europe}}, us, apac]
  why: {{type: text_input_interrupt, message: Why, multiline: true, min_length: 5}}
  bank:
    type: form_input
    message: Bank
    default_values: {{limit: {BIG}, unseen: kept}}
    schema:
      required: [iban]
      properties: {{iban: {{type: string, title: IBAN}}, limit: {{type: integer}}}}
  note: {{type: text_input, defaultValue: wire the money}}
  gated: {{type: text_output, label: Pay, requiresConfirmation: require}}
edges: [note.text -> gated.text]
"""


async def accepted(card, label="Send"):
    await button(card, label).click()
    await expect(card.get_by_role("status")).to_contain_text("Answered")


async def refused(card, cause):
    await button(card, "Send").click()
    await expect(card.locator(".mistake:visible")).to_have_text(cause)
    await expect(button(card, "Send")).to_be_enabled()


async def test_every_kind_is_answered_and_a_wrong_answer_leaves_it_open(page, site):
    run = await site.start(EVERY_KIND)
    await site.open(page, "inbox")
    one, many, why, bank = (prompt(page, each) for each in ("Account", "Regions", "Why", "Bank"))
    gate = prompt(page, "Allow Pay to run?")
    await expect(page.get_by_role("article").filter(has_text=run)).to_have_count(6)

    await refused(one, "Your choice is required.")
    for label in ("Europe", "us", "apac"):
        await many.get_by_label(label, exact=True).check()
    await refused(many, "Your choice must have at most 2 items.")
    await why.get_by_label("Your answer").fill("No")
    await refused(why, "Your answer must have at least 5 characters.")
    await refused(bank, "IBAN is required.")
    assert len(await site.api(f"pipelines/{run}/interrupts?status=pending")) == 6

    await one.get_by_label("Main").check()
    await many.get_by_label("us", exact=True).uncheck()
    await why.get_by_label("Your answer").fill("Two\nlines")
    await bank.get_by_label("IBAN").fill("NL02")
    for card in (one, many, why, bank):
        await accepted(card)
    await expect(gate).to_contain_text("wire the money")
    await accepted(gate, "Allow")
    await accepted(prompt(page, "Sure"), "No")

    results = (await site.ended(run))["results"]
    assert results["sure"]["confirmed"] is False
    assert results["one"]["selected"] == BIG
    assert results["many"]["selected"] == ["eu", "apac"]
    assert results["why"]["text"] == "Two\nlines"
    assert results["bank"]["data"] == {"iban": "NL02", "limit": BIG, "unseen": "kept"}
    assert results["gated"]["text"] == "wire the money"


async def test_news_from_elsewhere_moves_no_card_and_loses_no_typing(page, site):
    run = await site.start("""
        nodes:
          first: {type: confirmation, message: Taken}
          second: {type: text_input_interrupt, message: Extended, expires_in: 600}
    """)
    await site.open(page, "inbox")
    taken, extended = prompt(page, "Taken"), prompt(page, "Extended")
    await expect(taken).to_be_visible()
    await extended.get_by_label("Your answer").fill("half a thou")
    place = await extended.bounding_box()

    ids = {each["message"]: each["id"] for each in await site.api(f"pipelines/{run}/interrupts")}
    await site.api(f"interrupts/{ids['Taken']}", {"value": True})
    until = datetime.now(UTC) + timedelta(days=3, hours=1)
    await site.api(f"interrupts/{ids['Extended']}/extend", {"until": until.isoformat()})
    await expect(taken).to_contain_text("Someone answered first")
    await expect(extended).to_contain_text("in 3 d")

    await expect(button(taken, "Yes")).to_be_hidden()
    assert await extended.bounding_box() == place
    await page.keyboard.type("ght\n")
    assert (await site.ended(run))["results"]["second"]["text"] == "half a thought"
    await button(page, "Clear closed").click()
    await expect(taken).to_have_count(0)


async def test_whoever_is_second_is_told_who_was_first_and_what_they_said(page, guarded):
    run = await guarded.start("nodes: {ask: {type: confirmation, cancel_label: Hold back}}")
    id = await guarded.prompt_of(run)
    await guarded.open(page, f"inbox/{id}")
    await sign_in(page, "ops-s3cret")

    async def just_after_another(route):
        if route.request.method == "POST":
            await guarded.api(f"interrupts/{id}", {"value": False}, token="finance-s3cret")
        await route.continue_()

    await page.route(f"**/interrupts/{id}", just_after_another)
    await button(page, "Yes").click()
    news = page.get_by_role("article").get_by_role("status")
    first = r"finance answered first, on \d+ \w+ 20\d\d, [\d:]+: Hold back$"
    await expect(news).to_have_text(re.compile(rf"^Your answer was not used\. {first}"))
    await page.reload()
    await expect(news).to_have_text(re.compile(f"^{first}"))


async def test_a_link_to_a_closed_prompt_says_how_it_closed(page, site):
    expired = await site.start("nodes: {ask: {type: confirmation, expires_in: 0.2}}")
    cancelled = await site.start("nodes: {ask: confirmation}")
    ids = [await site.prompt_of(run) for run in (expired, cancelled)]
    await site.api(f"pipelines/{cancelled}/cancel", {})
    news = page.get_by_role("article").get_by_role("status")

    await site.open(page, f"inbox/{ids[0]}")
    await expect(news).to_contain_text("It expired on")
    deadline = (await site.api(f"interrupts/{ids[0]}"))["expiresAt"]
    await expect(news.locator("time")).to_have_attribute("datetime", deadline)
    await expect(button(page, "Yes")).to_be_hidden()
    await site.open(page, f"inbox/{ids[1]}")
    await expect(news).to_contain_text("It was withdrawn")
    await site.open(page, "inbox/unknown")
    await expect(page.get_by_role("alert")).to_contain_text("There is no such prompt")


async def test_an_apostrophe_that_passes_a_template_is_shown_as_one(page, site):
    quick_start = """
        inputs: {whom: question.variables}
        nodes:
          question: {type: prompt_template, template: "Refund {{ variables }}?"}
          approve: {type: confirmation, branches: []}
        edges: [question.prompt -> approve.message]
    """
    await site.start(quick_start, inputs={"whom": "O'Brien & Co"})
    await site.open(page, "inbox")
    await accepted(prompt(page, "Refund O'Brien & Co?"), "Yes")


async def test_the_second_click_of_a_double_click_answers_nothing(page, site):
    await site.watch(page, "nodes: {ask: confirmation}")
    await button(page, "Yes").hover()
    await page.mouse.down(click_count=2)
    await page.mouse.up(click_count=2)
    await button(page, "No").click()
    await becomes(page, "Completed")
    await expect(page.get_by_role("group", name="Output")).to_contain_text('"confirmed": false')


async def test_a_prompt_that_expires_says_so_on_the_timeline(page, site):
    await site.watch(page, "nodes: {ask: {type: confirmation, expires_in: 0.2}}")
    await becomes(page, "Cancelled")
    await expect(row(page, "ask")).to_contain_text("Wait expired")
    await expect(button(page, "Yes")).to_have_count(0)


async def test_kinds_that_the_console_does_not_know_are_shown_and_answered(page, site):
    run = await site.start("""
nodes:
  bank:
    type: form_input
    message: Bank
    schema: {properties: {iban: {type: string, title: IBAN}}}
  shipped: {type: wait_for_event, key: unknown-kinds}
""")

    async def with_new_kinds(route):
        reply = await (await route.fetch()).json()
        for wait in reply["data"]:
            wait["type"] = {"form": "review", "event": "tool_call"}[wait["type"]]
        await route.fulfill(json=reply)

    await page.route("**/pipelines/*/interrupts", with_new_kinds)
    await site.open(page, f"runs/{run}")
    await expect(page.get_by_role("article", name="waits for tool call")).to_be_visible()
    card = page.get_by_role("article", name="waits for a person")
    await card.get_by_label("IBAN").fill("DE02")
    await button(card, "Send").click()
    await expect(card).to_have_count(0)
    await page.unroute_all(behavior="ignoreErrors")

    [answered] = await site.api(f"pipelines/{run}/interrupts?status=resolved")
    assert answered["responseData"] == {"iban": "DE02"}
    await site.api(f"pipelines/{run}/cancel", {})

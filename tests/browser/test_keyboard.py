"""By keyboard alone: all can be reached, and the focus is never lost."""

import pytest
from playwright.async_api import expect

from tests.browser.site import becomes, button, node, prompt, row, shown


async def tab_to(page, target):
    await expect(target).to_be_visible()
    for _ in range(200):
        await page.keyboard.press("Tab")
        if await target.evaluate("element => element.matches(':focus-visible')"):
            return
    pytest.fail(f"Tab never stops at {target}")


async def press(page, target):
    await tab_to(page, target)
    await page.keyboard.press("Enter")


async def test_a_run_is_started_read_paused_and_answered_by_keyboard(page, site):
    site.store("""
        name: A keyboard's workflow
        inputs: {greeting: {to: first.data, type: string}}
        nodes: {first: text_input, beside: text_input, ask: {type: confirmation, message: Keyed}}
        edges: [first -> ask]
    """)
    await site.open(page)
    await press(page, page.get_by_role("link", name="Start a workflow"))
    await press(page, page.get_by_role("link", name="A keyboard's workflow"))
    await tab_to(page, page.get_by_label("greeting"))
    await page.keyboard.type("typed\n")
    await expect(node(page, "ask")).to_have_attribute("aria-current", "true")
    await becomes(page, "Waiting")

    await press(page, button(page, "Pause"))
    await page.keyboard.press("Escape")
    await expect(button(page, "Pause")).to_be_focused()
    await page.keyboard.type("\nlunch\n")
    await becomes(page, "Paused")
    await press(page, button(page, "Resume"))
    await becomes(page, "Waiting")

    await tab_to(page, node(page, "ask"))
    for key, id in (("ArrowLeft", "first"), ("ArrowDown", "beside"), ("ArrowUp", "first")):
        await page.keyboard.press(key)
        await expect(node(page, id)).to_be_focused()
    await expect(shown(page, "Job", "Output")).to_contain_text("typed")
    before = await node(page, "first").bounding_box()
    await page.keyboard.press("+")
    assert (await node(page, "first").bounding_box())["width"] > before["width"]

    await tab_to(page, row(page, "first"))
    await page.keyboard.press("End")
    await expect(row(page, "Run paused")).to_be_focused()
    await page.keyboard.press("ArrowUp")
    await expect(page.get_by_label("Node", exact=True)).to_have_value("ask")
    await press(page, button(page, "Yes"))
    await becomes(page, "Completed")


async def has_a_ring(element):
    await expect(element).to_be_focused()
    await expect(element).to_have_css("outline-style", "solid")


async def answer_elsewhere(site, run):
    [asked] = await site.api(f"pipelines/{run}/interrupts")
    await site.api(f"interrupts/{asked['id']}", {"value": True})


async def test_enter_held_down_confirms_nothing(page, site):
    await site.watch(page, "nodes: {ask: confirmation}")
    await tab_to(page, button(page, "Cancel"))
    await page.keyboard.down("Enter")
    await expect(page.get_by_role("dialog")).to_be_visible()
    await page.keyboard.down("Enter")  # a repeat
    await page.keyboard.up("Enter")
    await page.keyboard.type("meant\n")
    await becomes(page, "Cancelled")
    await expect(shown(page, "Result", "Reason")).to_have_text("meant")


async def test_tabbing_past_the_graph_leaves_the_page_following_the_run(page, site):
    nodes = {"ask": "confirmation", "bad": {"type": "json_to_data", "json": "{"}}
    await site.watch(page, {"nodes": nodes, "edges": ["ask.True -> bad"]})
    await press(page, button(page, "Yes"))
    await expect(node(page, "bad")).to_have_attribute("aria-current", "true")


async def test_the_next_prompt_is_one_tab_away(page, site):
    nodes = {"one": "confirmation", "two": {"type": "confirmation", "confirm_label": "Again"}}
    await site.watch(page, {"nodes": nodes, "edges": ["one.True -> two"]})
    await press(page, button(page, "Yes"))
    await expect(button(page, "Again")).to_be_visible()
    await page.keyboard.press("Tab")
    await expect(button(page, "Again")).to_be_focused()


async def test_a_count_that_goes_passes_the_focus_on(page, site):
    run = await site.watch(page, "nodes: {ask: confirmation}")
    await tab_to(page, button(page, "1 waiting"))
    await answer_elsewhere(site, run)
    await has_a_ring(button(page, "1 completed"))


async def test_a_prompt_that_closes_in_the_inbox_takes_the_focus_from_its_button(page, site):
    run = await site.start("nodes: {ask: {type: confirmation, message: Overtaken}}")
    await site.open(page, "inbox")
    await expect(card := prompt(page, "Overtaken")).to_be_visible()
    await button(card, "No").focus()
    await page.keyboard.press("Shift+Tab")
    await answer_elsewhere(site, run)
    await has_a_ring(card)


async def test_a_dialog_whose_button_is_gone_leaves_the_focus_on_the_heading(page, site):
    run = await site.watch(page, "nodes: {ask: confirmation}")
    await expect(button(page, "Yes")).to_be_visible()
    await press(page, button(page, "Pause"))
    await answer_elsewhere(site, run)
    await expect(page.locator(".page-head > .actions > button:visible")).to_have_text(
        ["Rerun", "Erase"]
    )
    await page.keyboard.press("Escape")
    await has_a_ring(page.get_by_role("heading", level=1))

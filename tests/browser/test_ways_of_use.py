"""By keyboard alone, in the dark, and on a phone."""

import pytest
from playwright.async_api import expect

from tests.browser.site import becomes, button, node, prompt, row, shown

CONTRAST = """(element) => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const light = (colour) => {
        pen.fillStyle = colour;
        pen.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((c) => (c / 255) ** 2.2);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    let back = element;
    while (getComputedStyle(back).backgroundColor == "rgba(0, 0, 0, 0)") back = back.parentElement;
    return light(getComputedStyle(back).backgroundColor) / light(getComputedStyle(element).color);
}"""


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


async def test_text_stands_out_in_light_and_in_dark(page, site):
    await site.watch(
        page,
        """
        nodes:
          done: text_input
          ask: {type: confirmation, message: Contrast}
          held: {type: json_to_data, json: "{", onFailure: hold}
          later: text_input
        edges: [ask -> later]
    """,
    )
    await becomes(page, "Held")
    await expect(node(page, "ask")).to_contain_text("Waiting")
    texts = await page.locator("h1, dt, dd a, .badge, .node span, .error pre, .note").all()
    await page.emulate_media(color_scheme="light")
    assert min([await each.evaluate(CONTRAST) for each in texts]) >= 4.5
    await page.emulate_media(color_scheme="dark")
    assert max([await each.evaluate(CONTRAST) for each in texts]) <= 1 / 4.5


async def test_no_page_is_wider_than_a_phone(page, site):
    long = "w" * 90
    await page.set_viewport_size({"width": 360, "height": 740})
    nodes = {"ask": {"type": "confirmation", "label": long, "message": long}}
    run = await site.watch(page, {"name": long, "nodes": nodes}, id=long)
    await expect(button(page, "Yes")).to_be_in_viewport()
    for place, content in (
        (f"runs/{run}", row(page, long)),
        ("runs", page.get_by_role("link", name=long)),
        ("inbox", prompt(page, long)),
        ("start", page.get_by_role("link", name=long)),
    ):
        await site.open(page, place)
        await expect(content).to_be_visible()
        box = await content.bounding_box()
        assert box["x"] + box["width"] <= 360
        assert await page.evaluate("document.documentElement.scrollWidth") <= 360

"""In the dark, and on a phone."""

from playwright.async_api import expect

from tests.browser.site import becomes, button, fits_a_finger, node, prompt, row

CONTRAST = """(element, [property, part]) => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const light = (colour) => {
        pen.fillStyle = colour;
        pen.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((c) => (c / 255) ** 2.2);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    let back = element;
    while (getComputedStyle(back).backgroundColor == "rgba(0, 0, 0, 0)") back = back.parentElement;
    const front = getComputedStyle(element, part)[property];
    return light(getComputedStyle(back).backgroundColor) / light(front);
}"""


async def test_text_stands_out_in_light_and_in_dark(page, site):
    await site.watch(
        page,
        """
        nodes:
          done: text_input
          ask: {type: confirmation, message: Contrast}
          held: {type: json_to_data, json: "{", onFailure: hold}
          later: text_input
        edges: [ask.True -> later]
    """,
    )
    await becomes(page, "Held")
    await expect(node(page, "ask")).to_contain_text("Waiting")
    texts = await page.locator("h1, dt, dd a, .badge, .node span, .error pre, .note").all()
    await page.emulate_media(color_scheme="light")
    assert min([await each.evaluate(CONTRAST, ["color"]) for each in texts]) >= 4.5
    await page.emulate_media(color_scheme="dark")
    assert max([await each.evaluate(CONTRAST, ["color"]) for each in texts]) <= 1 / 4.5


async def test_so_do_a_fields_border_and_its_placeholder(page, site):
    await site.watch(
        page, "nodes: {ask: {type: text_input_interrupt, message: M, placeholder: Why}}"
    )
    field = page.get_by_placeholder("Why")
    for scheme, sign in (("light", 1), ("dark", -1)):
        await page.emulate_media(color_scheme=scheme)
        assert await field.evaluate(CONTRAST, ["color", "::placeholder"]) ** sign >= 4.5
        assert await field.evaluate(CONTRAST, ["borderTopColor"]) ** sign >= 3


async def test_no_page_is_wider_than_a_phone(page, site):
    long = "w" * 90
    await page.set_viewport_size({"width": 360, "height": 740})
    nodes = {"ask": {"type": "confirmation", "label": long, "message": long}}
    run = await site.watch(page, {"name": long, "nodes": nodes}, id=long)
    await expect(button(page, "Yes")).to_be_in_viewport()
    await fits_a_finger(page)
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

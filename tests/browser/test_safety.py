"""Users' text stays text, and the policy holds. The `page` fixture checks every other test too."""

import httpx
from playwright.async_api import expect

from tests.browser.site import becomes, button, confirm, node, prompt, row, shown

MARKUP = '<img src=x onerror="document.title=1"><b id=planted>&amp;</b>'


async def test_markup_is_shown_as_text_on_every_page(page, site):
    field = {"type": "string", "title": MARKUP, "description": MARKUP}
    asks = {"label": MARKUP, "message": MARKUP}
    nodes = {
        "text": {"type": "text_input", "defaultValue": MARKUP},
        "say": "chat_output",
        "pick": {"type": "choice_input", **asks, "options": [{"value": 1, **asks}]},
        "form": {"type": "form_input", "message": "Marked", "schema": {"properties": {"a": field}}},
    }
    workflow = {"name": MARKUP, "description": MARKUP, "inputs": {"given": field}, "nodes": nodes}
    id = site.store({**workflow, "edges": ["text.text -> say.message"]})

    async def is_text(*places):
        for place in places:
            await expect(place).to_contain_text(MARKUP)
        await expect(page.locator("main img, #planted")).to_have_count(0)

    await site.open(page, "start")
    await is_text(tile := page.get_by_role("link", name=id))
    await tile.click()
    await is_text(page.locator("form small").first, page.locator("h1"))
    await button(page, "Start run").click()
    await becomes(page, "Waiting")
    await is_text(node(page, "pick"), row(page, MARKUP), shown(page, "So far", "Replies"))
    await expect(page).to_have_title(f"{MARKUP} · FlowDrop")

    await page.get_by_role("link", name="Inbox").click()
    await is_text(prompt(page, MARKUP).locator(".option"), prompt(page, "Marked").locator("label"))
    await page.go_back()
    await confirm(page, "Cancel", MARKUP)
    await is_text(shown(page, "Result", "Reason"))


async def test_the_policy_stops_a_string_from_becoming_markup_or_script(page, site):
    await site.open(page)
    outcomes = await page.evaluate("""() => [
        () => { document.body.innerHTML = "<b>markup</b>" },
        () => { document.createElement("script").text = "1" },
    ].map((attempt) => { try { attempt() } catch (error) { return error.name } })""")
    assert outcomes == ["TypeError", "TypeError"]
    await page.evaluate("""() => new Promise((resolve) => {
        addEventListener("securitypolicyviolation", (e) => e.blockedURI == "inline" && resolve())
        document.body.setAttribute("style", "color: red")
    })""")
    assert page.faults, "a breach has to fail the test that causes it"
    page.faults.clear()


async def test_files_come_with_the_policy_and_no_other_file_is_served(site):
    async with httpx.AsyncClient(base_url=site.url, trust_env=False) as http:
        policy = (await http.get("/console/")).headers["content-security-policy"]
        sources = {word for rule in policy.split("; ") for word in rule.split()[1:]}
        assert policy.startswith("default-src 'none'")
        assert sources == {"'none'", "'self'", "'script'"}
        for name in ("missing.js", "%2e%2e/__init__.py"):
            assert (await http.get(f"/console/{name}")).status_code == 404

"""A webhook's address in the console, and the editor of a read-only server."""

from playwright.async_api import expect

from tests.browser.editing import BUILD, Canvas
from tests.browser.site import served


async def test_the_start_page_has_the_address_and_says_what_the_server_lacks(page, site):
    id = site.store("{triggers: [{webhook: stripe, secret: UNSET}], nodes: {start: trigger}}")
    await site.open(page, f"start/{id}")
    card = page.get_by_role("region", name="A webhook starts it too")
    await expect(card).to_contain_text(f"{site.url}/api/flowdrop/hooks/{id}")
    await expect(card).to_contain_text("FLOWDROP_SECRET_UNSET is not set")


async def test_the_editor_says_that_the_server_is_read_only(page, temporal_server, tmp_path):
    options = ("--read-only", "--no-worker")
    async with served(temporal_server.address, tmp_path, *options, FLOWDROP_EDITOR=BUILD) as site:
        id = site.store("nodes: {say: chat_output}")
        await page.goto(f"{site.url}/editor/")
        await expect(page.get_by_text("This server is read-only")).to_be_visible()
        await expect(page.locator("main button")).to_have_count(0)
        await page.get_by_role("link", name=id).click()
        await expect(Canvas(page).state).to_contain_text("read-only")
        await expect(page.locator("#tools button")).to_have_text(
            ["Details", "Download", "Run", "Chat"]
        )
        await page.goto("about:blank")  # or it would go on loading from a server that has stopped

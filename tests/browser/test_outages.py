"""With nothing to show, with no worker, and with no server."""

from playwright.async_api import expect

from tests.browser.site import becomes, button, node, prompt, served
from tests.support.forked import ForkedCli


async def test_a_run_is_followed_while_workers_come_and_go(page, temporal_server, tmp_path):
    address, queue = temporal_server.address, {"FLOWDROP_TASK_QUEUE": "comes-and-goes"}
    cli = ForkedCli(TEMPORAL_ADDRESS=address, FLOWDROP_HOME=tmp_path / "home", **queue)
    async with served(address, tmp_path, "--no-worker", **queue) as site:
        await site.open(page, "start")
        await expect(page.get_by_text("There are no workflows")).to_be_visible()
        run = await site.watch(page, "nodes: {ask: {type: confirmation, message: Unattended}}")
        await becomes(page, "Queued")
        await expect(page.get_by_text("No worker has taken this run yet")).to_be_visible()

        async with cli.start("worker"):
            await becomes(page, "Waiting")
        await page.reload()
        await expect(page.get_by_role("alert")).to_contain_text("worker")
        await becomes(page, "Waiting")
        await expect(node(page, "ask")).to_contain_text("Not known yet")

        await site.api(f"pipelines/{run}/pause", {})
        await page.reload()
        await expect(page.get_by_text("Pausing… No worker has seen it yet.")).to_be_visible()
        await button(page, "Resume").click()
        await expect(button(page, "Pause")).to_be_visible()

        await site.open(page, "inbox")
        card = prompt(page, "Unattended")
        await button(card, "Yes").click()
        await expect(card.get_by_role("status")).to_contain_text("Stored")
        await page.reload()
        await expect(card.get_by_role("status")).to_contain_text("Stored")
        async with cli.start("worker"):
            await expect(card.get_by_role("status")).to_have_text("Answered: Yes")
            await site.open(page, f"runs/{run}")
            await becomes(page, "Completed")
            await expect(page.get_by_role("alert")).to_be_empty()


async def test_a_page_catches_up_when_the_connection_is_back(page, site):
    run = await site.watch(page, "nodes: {ask: {type: confirmation, message: Offline}}")
    await expect(button(page, "Yes")).to_be_visible()
    await page.context.set_offline(True)
    await button(page, "Yes").click()
    await expect(page.locator("form").get_by_role("alert")).to_have_text(
        "The server cannot be reached."
    )
    [ask] = await site.api(f"pipelines/{run}/interrupts")
    await site.api(f"interrupts/{ask['id']}", {"value": True})
    await site.ended(run)
    await page.context.set_offline(False)
    await becomes(page, "Completed")

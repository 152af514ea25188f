"""Moving a run to today's file, and cancelling a timer."""

from playwright.async_api import expect

from tests.browser.site import becomes, button, node, row


async def test_a_run_is_moved_and_redrawn_and_its_timer_cancelled(page, site):
    nap = {"type": "delay", "value": 9, "unit": "days"}

    def order(**nodes):
        return {"id": "moving", "nodes": {"nap": nap, **nodes}}

    run = await site.start(order(first="text_input", ask="confirmation"))
    await site.prompt_of(run)
    site.store(order(other="confirmation"))
    await site.open(page, f"runs/{run}")
    await becomes(page, "Waiting")
    await button(page, "Migrate").click()
    await expect(page.get_by_role("dialog")).to_contain_text("ask waits, and is gone")
    await button(page, "Go back").click()

    site.store(order(added="text_input", ask={"type": "confirmation", "message": "Really?"}))
    await button(page, "Migrate").click()
    await expect(page.get_by_role("dialog")).to_contain_text("Asked afresh")
    await button(page, "Migrate the run").click()
    await expect(node(page, "added")).to_contain_text("Completed")
    await expect(page.get_by_text("Really?")).to_be_visible()
    await expect(button(page, "Migrate")).to_be_hidden()
    await row(page, "first").click()  # its node is gone, and its job is not
    await expect(page.get_by_text("text_input")).to_be_visible()

    await button(page, "Cancel this wait").click()
    await button(page, "Cancel the run").click()
    await becomes(page, "Cancelled")

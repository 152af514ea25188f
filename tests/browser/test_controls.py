"""Pause, resume, cancel, retry and rerun."""

from playwright.async_api import expect

from tests.browser.site import becomes, button, confirm, node, row, shown


def two_calls(remote, **first):
    nodes = {id: {"type": "http_request", "url": f"{remote.url}/{id}"} for id in ("one", "two")}
    nodes["one"] |= first
    remote.hold("/one")
    return {"nodes": nodes, "edges": ["one -> two"]}


async def offers(page, *labels):
    await expect(page.locator(".page-head").get_by_role("button")).to_have_text(list(labels))


async def test_a_pause_lets_the_job_in_flight_finish_and_resume_goes_on(page, site, remote):
    await site.watch(page, two_calls(remote))
    call = await remote.call("/one")
    await offers(page, "Pause", "Cancel")
    await confirm(page, "Pause", "stock check")
    await expect(page.get_by_text("Pausing…")).to_be_visible()
    call.reply()

    await becomes(page, "Paused")
    await offers(page, "Resume", "Cancel")
    await expect(node(page, "one")).to_contain_text("Completed")
    await expect(shown(page, "So far", "Reason for the pause")).to_have_text("stock check")
    await expect(row(page, "Run paused")).to_contain_text("stock check")
    assert remote.calls_to("/two") == []
    await button(page, "Resume").click()
    await becomes(page, "Completed")
    assert len(remote.calls_to("/two")) == 1


async def test_a_pause_can_be_taken_back_before_it_takes_effect(page, site, remote):
    await site.watch(page, two_calls(remote))
    call = await remote.call("/one")
    await confirm(page, "Pause")
    await button(page, "Resume").click()
    await offers(page, "Pause", "Cancel")
    call.reply()
    await becomes(page, "Completed")


async def test_cancel_asks_first_and_a_rerun_starts_afresh(page, site, remote):
    run = await site.watch(page, two_calls(remote))
    call = await remote.call("/one")
    await button(page, "Cancel").click()
    await button(page, "Go back").click()
    await confirm(page, "Cancel", "duplicate")
    await expect(page.get_by_text("Cancelling…")).to_be_visible()
    await offers(page)
    call.reply()
    await becomes(page, "Cancelled")
    await expect(shown(page, "Result", "Reason")).to_have_text("duplicate")
    assert remote.calls_to("/two") == []

    await offers(page, "Carry on", "Rerun", "Erase")
    await confirm(page, "Rerun")
    await becomes(page, "Running")
    (await remote.call("/one", 2)).reply()
    await becomes(page, "Completed")
    await expect(page.get_by_role("link", name=run, exact=True)).to_be_visible()


async def test_a_held_job_shows_its_error_and_is_retried(page, site, remote):
    await site.watch(page, two_calls(remote, onFailure="hold", maxRetries=0))
    (await remote.call("/one")).hang_up()
    await becomes(page, "Held")
    await expect(node(page, "one")).to_have_attribute("data-status", "held")
    await expect(shown(page, "Job", "Error")).to_contain_text("127.0.0.1")
    await offers(page, "Retry", "Pause", "Cancel")
    await button(page, "Retry").click()
    (await remote.call("/one", 2)).reply()
    await becomes(page, "Completed")
    await expect(row(page, "one")).to_contain_text("for a retry")

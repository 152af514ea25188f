"""Carrying on a run from its page."""

from playwright.async_api import expect

from tests.browser.site import becomes, button, node, row


async def test_a_failed_run_is_carried_on_and_then_again_from_a_job(page, site, remote):
    async def refuse(call):
        call.reply(404)

    def order(path):
        call = {"type": "http_request", "fail_on_error_status": True}
        nodes = {"charge": call | {"url": f"{remote.url}/charge"}}
        nodes["ship"] = call | {"url": remote.url + path}
        return {"id": "carried", "nodes": nodes, "edges": ["charge -> ship"]}

    remote.on("/typo", refuse)
    await site.watch(page, order("/typo"))
    await becomes(page, "Failed")
    site.store(order("/ship"))
    await button(page, "Carry on").click()
    await page.get_by_role("dialog").get_by_label("Workflow").select_option(label="Today's file")
    await button(page, "Carry it on").click()
    await becomes(page, "Completed")
    await expect(row(page, "charge")).to_contain_text("Kept")

    await node(page, "ship").click()
    await button(page, "Carry on from here").click()
    await button(page, "Carry it on").click()
    await remote.call("/ship", 2)
    assert len(remote.calls_to("/charge")) == 1

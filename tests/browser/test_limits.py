"""Runs that wait for a place, and the page of the limits."""

from playwright.async_api import expect

ACCOUNT = """
    concurrency: {key: customer}
    inputs: {customer: ask.message}
    nodes: {ask: confirmation}
"""


async def test_a_queued_run_says_who_holds_its_place(page, site):
    workflow = site.store(ACCOUNT)
    for id in ("place-held", "place-wanted"):
        await site.api(
            f"workflows/{workflow}/execute", {"id": id, "inputs": {"customer": "<b>Ada"}}
        )
    prompt = await site.prompt_of("place-held")

    await site.open(page, "limits")
    row = page.locator("tbody tr").filter(has_text=workflow)
    cells = [workflow, "customer = <b>Ada", "1 of 1", "place-held", "1 waiting", "place-wanted"]
    await expect(row.get_by_role("cell")).to_have_text(cells)
    await row.get_by_role("link", name="place-wanted").click()
    card = page.get_by_role("region", name="Waits for a place")
    await expect(card.get_by_role("link", name="place-held")).to_be_visible()

    await site.api(f"interrupts/{prompt}", {"value": True})
    await expect(card).to_be_hidden()
    await site.api("pipelines/place-wanted/cancel", {})

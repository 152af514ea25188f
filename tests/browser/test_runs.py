"""The list of runs."""

import asyncio

from playwright.async_api import expect

from tests.browser.site import becomes, button, fact
from tests.support.runs import eventually

ASKS = "nodes: {ask: {type: confirmation, message: Listed}}"


def rows(page):
    return page.locator("tbody tr")


async def test_filters_narrow_the_list_and_are_kept_in_the_address(page, site):
    workflow = site.store(ASKS)
    for id in ("list-open", "list-done", "list-gone"):
        await site.api(f"workflows/{workflow}/execute", {"id": id})
    await site.start("nodes: {other: text_input}")
    await site.api("pipelines/list-gone/cancel", {})

    await site.open(page, "runs")
    await page.get_by_label("Workflow").fill(workflow)
    await page.keyboard.press("Enter")
    await expect(rows(page)).to_have_count(3)
    await expect(rows(page).filter(has_text="list-done")).to_contain_text("Waiting")
    [ask] = await site.api("pipelines/list-done/interrupts")
    await site.api(f"interrupts/{ask['id']}", {"value": True})
    await expect(rows(page).filter(has_text="list-done")).to_contain_text("Completed")

    for status, id in (("Cancelled", "list-gone"), ("Waiting, paused or held", "list-open")):
        await page.get_by_label("Status").select_option(status)
        await expect(rows(page).get_by_role("link")).to_have_text([id])
    await page.reload()
    await expect(rows(page).get_by_role("link")).to_have_text(["list-open"])
    await expect(page.get_by_label("Status")).to_have_value("paused")
    await page.get_by_label("Status").select_option("Failed")
    await expect(page.get_by_text("No run matches")).to_be_visible()

    await page.get_by_label("Go to run").fill("list-gone")
    await page.keyboard.press("Enter")
    await becomes(page, "Cancelled")


async def test_a_long_list_has_pages(page, site):
    workflow = site.store("nodes: {only: text_input}")
    await asyncio.gather(*(site.api(f"workflows/{workflow}/execute", {}) for _ in range(51)))
    await site.open(page, f"runs?workflow_id={workflow}")
    await expect(page.get_by_text("1\N{EN DASH}50 of 51")).to_be_visible()
    await expect(button(page, "Newer")).to_be_disabled()
    await button(page, "Older").click()
    await expect(rows(page)).to_have_count(1)
    await expect(button(page, "Older")).to_be_disabled()


async def test_an_address_that_names_nothing_says_so(page, site):
    for place, cause in (("runs/nope", "There is no run 'nope'"), ("nowhere", "no such page")):
        await site.open(page, place)
        await expect(page.get_by_role("alert")).to_contain_text(cause)


async def test_a_run_is_labelled_at_its_start_and_found_by_that(page, site):
    workflow = site.store("nodes: {only: text_input}")
    await site.api(f"workflows/{workflow}/execute", {"id": "other", "labels": {"shop": workflow}})
    await site.open(page, f"start/{workflow}")
    await page.get_by_label("Labels").fill(f"shop: {workflow}\norder=<b>4&2</b>")
    await page.get_by_label("Run id").fill("labelled")
    await button(page, "Start run").click()
    version = (await eventually(lambda: site.api("executions?search=labelled")))[0]["version"]
    await expect(fact(page, "Version")).to_have_text(version)

    await fact(page, "Labels").get_by_role("link", name="order").click()
    await expect(rows(page)).to_have_count(1)
    await page.get_by_label("Label", exact=True).fill(f"shop:{workflow}")
    await page.keyboard.press("Enter")
    await button(page, "Remove order:<b>4&2</b>").click()
    await expect(rows(page)).to_have_count(2)
    await page.get_by_label("Search").fill("OTHE")
    await page.keyboard.press("Enter")
    await expect(rows(page)).to_have_count(1)
    await expect(rows(page)).to_contain_text("other")

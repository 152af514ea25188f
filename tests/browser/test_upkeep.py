"""The statistics on the graph, erasing a run, and the page of the blob store."""

from playwright.async_api import expect

from tests.browser.site import becomes, button, node
from tests.support.runs import eventually


async def test_the_graph_shows_the_statistics_and_a_run_is_erased(page, site):
    nodes = {
        "nap": {"type": "delay", "value": 1, "unit": "seconds"},
        "broken": {"type": "http_request", "url": "ftp://127.0.0.1/"},
        "after": "chat_output",
    }
    edges = ["nap -> broken", "broken.body -> after.message"]
    run = await site.watch(page, {"id": "measured", "nodes": nodes, "edges": edges})
    await becomes(page, "Failed")

    async def is_listed():
        return (await site.api("workflows/measured/stats"))["runs"]

    await eventually(is_listed)
    await button(page, "Statistics").click()
    await expect(node(page, "broken")).to_contain_text("1 of 1 job failed")
    await expect(node(page, "after")).to_contain_text("No jobs")
    await button(page, "Statistics").click()
    await expect(node(page, "nap")).to_contain_text("Completed")

    await button(page, "Erase").click()
    await expect(page.get_by_role("dialog")).to_contain_text("1 workflow in Temporal and 0 blobs")
    await button(page, "Erase the run").click()
    await expect(page.locator("#toast")).to_contain_text("Erased 1 workflow")
    await site.open(page, f"runs/{run}")
    await expect(page.get_by_text("There is no run")).to_be_visible()

    await site.open(page, "storage")
    await button(page, "Find unused blobs").click()
    await expect(page.get_by_text("There is no FLOWDROP_BLOB_STORE")).to_be_visible()

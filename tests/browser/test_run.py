"""One run: its graph, its timeline, its jobs and its links."""

import json
import re

from playwright.async_api import expect

from flowdrop_temporal import parse_workflow
from tests.browser.site import becomes, button, node, row, shown


async def colour(locator):
    return await locator.evaluate("element => getComputedStyle(element).backgroundColor")


async def test_nodes_change_colour_as_their_jobs_go_on(page, site, remote):
    remote.hold("/slow")
    await site.watch(
        page,
        f"""
        nodes:
          slow: {{type: http_request, url: "{remote.url}/slow"}}
          wait: {{type: call_and_wait, url: "{remote.url}/wait"}}
          bad: {{type: json_to_data, json: "{{"}}
        edges: [slow -> wait, wait -> bad]
    """,
    )
    colours = set()

    async def sees(id, status, word):
        await expect(node(page, id)).to_have_attribute("data-status", status)
        await expect(node(page, id)).to_contain_text(word)
        colours.add(await colour(node(page, id)))

    await sees("slow", "running", "Running")
    await sees("wait", "idle", "Not started")
    (await remote.call("/slow")).reply()
    await sees("wait", "waiting", "Waiting")
    await sees("slow", "completed", "Completed")
    await site.call_back(await remote.call("/wait"), None)
    await sees("bad", "failed", "Failed")
    assert len(colours) == 5

    await becomes(page, "Failed")
    await expect(node(page, "bad")).to_have_attribute("aria-current", "true")
    await expect(shown(page, "Result", "Error in bad")).to_contain_text("not valid JSON")
    await expect(shown(page, "Job", "Error")).to_contain_text("not valid JSON")
    await expect(page.get_by_role("region", name="Job")).to_contain_text("invalid_json")


async def test_the_timeline_shows_each_wait_with_its_deadline(page, site, remote):
    await site.watch(
        page,
        f"""
        nodes:
          credit: {{type: call_and_wait, url: "{remote.url}/credit"}}
          nap: {{type: delay, value: 49.5, unit: hours}}
          paid: {{type: wait_for_event, key: invoice-7, timeout: 9000}}
          ask: {{type: confirmation, message: No deadline}}
    """,
    )
    await expect(row(page, "credit")).to_contain_text(re.compile(r"Expires in 5\d min"))
    await expect(row(page, "nap")).to_contain_text("Due in 2 d 1 h")
    await expect(row(page, "paid")).to_contain_text("Expires in 2 h")
    await expect(row(page, "ask")).to_contain_text("Waits for a person")
    await expect(page.locator(".track .deadline")).to_have_count(3)
    await expect(page.get_by_role("article", name="paid waits")).to_contain_text("invoice-7")

    await site.call_back(await remote.call("/credit"), {"limit": 10**30 + 1})
    await expect(row(page, "credit")).to_contain_text("Waited for a callback")
    await expect(page.locator(".track .deadline")).to_have_count(2)
    await row(page, "credit").click()
    await expect(shown(page, "Job", "Output")).to_contain_text(f'"limit": {10**30 + 1}')


async def test_each_round_of_a_loop_has_its_own_input_and_output(page, site):
    await site.watch(
        page,
        """
        nodes: {numbers: {type: range, start: 7, end: 9}, each: foreach, body: data_to_json}
        edges:
          - numbers.items -> each.items
          - each.current_item -> body.data
          - body.json -> each.loop_back
    """,
    )
    await becomes(page, "Completed")
    await expect(node(page, "body")).to_contain_text("3 jobs")
    await node(page, "body").click()
    await expect(shown(page, "Job", "Input")).to_contain_text('"data": 9')
    await expect(row(page, "body").last).to_have_attribute("aria-current", "true")
    await row(page, "body").first.click()
    await expect(shown(page, "Job", "Input")).to_contain_text('"data": 7')
    assert json.loads(await shown(page, "Job", "Output").inner_text())["json"] == "7"


async def test_nodes_are_where_the_author_put_them(page, site):
    short = {"id": "placed", "nodes": {"first": "text_input", "second": "text_input"}}
    document = parse_workflow({**short, "edges": ["first -> second"]}).document
    for each, (x, y) in zip(document["nodes"], [(600, 400), (-100, 0)], strict=True):
        each["position"] = {"x": x, "y": y}
    await site.watch(page, document)
    first, second = [await node(page, id).bounding_box() for id in ("first", "second")]
    assert second["x"] + second["width"] < first["x"]
    assert second["y"] + second["height"] < first["y"]


async def test_it_links_to_temporal_the_trace_and_related_runs(page, site):
    child = site.store("nodes: {inner: text_input}")
    parent = f"nodes: {{call: {{type: workflow_executor, workflow_id: {child}}}}}"
    await site.watch(page, parent, id="linked:1")
    await becomes(page, "Completed")
    await expect(page.get_by_role("link", name="Temporal", exact=True)).to_have_attribute(
        "href", "https://temporal.test/namespaces/default/workflows/linked%3A1"
    )
    await expect(page.get_by_role("link", name="Trace")).to_have_attribute(
        "href", re.compile(r"^https://traces\.test/[0-9a-f]{32}$")
    )
    await page.get_by_role("region", name="Job").get_by_role("link", name=child).click()
    await expect(node(page, "inner")).to_be_visible()
    await page.get_by_role("link", name="linked:1").click()
    await expect(node(page, "call")).to_be_visible()


async def test_a_long_value_is_cut_until_all_is_asked_for(page, site):
    text = "x" * 30_000 + "the end"
    await site.watch(page, {"nodes": {"long": {"type": "text_input", "defaultValue": text}}})
    await expect(shown(page, "Job", "Output")).to_contain_text("xxx")
    await expect(shown(page, "Job", "Output")).not_to_contain_text("the end")
    await page.get_by_role("button", name="Show all").click()
    await expect(shown(page, "Job", "Output")).to_contain_text("the end")


async def test_500_nodes_can_be_seen_whole_and_the_failed_one_is_found(page, site):
    nodes = {f"n{i}": "text_input" for i in range(500)}
    nodes["n480"] = {"type": "json_to_data", "json": "{"}
    await site.watch(page, {"nodes": nodes, "edges": [f"n{i} -> n{i + 1}" for i in range(499)]})
    await becomes(page, "Failed")
    await expect(
        page.get_by_role("group", name="Nodes by status").get_by_role("button")
    ).to_have_text(["1 failed", "480 completed", "19 skipped"])
    await expect(node(page, "n480")).to_be_in_viewport()

    await page.get_by_label("Node", exact=True).select_option("n3")
    await expect(node(page, "n3")).to_be_in_viewport()
    await expect(node(page, "n480")).not_to_be_in_viewport()
    await button(page, "1 failed").click()
    await expect(node(page, "n480")).to_be_in_viewport()
    await expect(row(page, "n480")).to_have_attribute("aria-current", "true")

    await button(page, "Fit").click()
    for id in ("n0", "n250", "n499"):
        await expect(node(page, id)).to_be_in_viewport(ratio=0.99)
    assert (await node(page, "n0").bounding_box())["width"] > 15

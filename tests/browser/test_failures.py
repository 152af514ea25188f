"""An operator looks for what went wrong. The server that the pages come from hosts no worker."""

import re
from urllib.parse import quote

import pytest
from playwright.async_api import expect

from tests.browser.site import (
    becomes,
    button,
    confirm,
    fact,
    follow_every_link,
    job,
    node,
    row,
    second_tab,
    served,
    shown,
)
from tests.support.forked import ForkedCli
from tests.support.runs import eventually


async def lose_one_reply(page, pattern):
    """The server gets the next such request and acts on it, and the page gets no reply."""

    async def lose(route):
        await route.fetch()
        await route.abort()

    await page.route(pattern, lose, times=1)


async def test_a_map_names_its_failed_item_and_links_both_ways(ops, guarded):
    child = guarded.store("{inputs: {text: parse.json}, nodes: {parse: json_to_data}}")
    items = ["{oops" if index == 17 else f"[{index}]" for index in range(30)]
    each = {"type": "map", "workflow_id": child, "items": items, "tolerated_failures": 0}
    run = await guarded.watch(ops, {"nodes": {"each": each, "other": "text_input"}})
    await becomes(ops, "Failed")
    await expect(shown(ops, "Result", "Error in each")).to_contain_text("item 17 is the run")
    await expect(ops.get_by_role("list", name="Failed items")).to_contain_text("not valid JSON")

    await ops.get_by_role("link", name="Item 17").click()
    await expect(shown(ops, "Job", "Input")).to_contain_text("{oops")
    await ops.reload()
    await expect(fact(ops, "Item")).to_have_text("17 of its map")
    await ops.get_by_role("link", name="its map").click()
    await ops.get_by_role("combobox", name="Status").select_option("Failed")
    await expect(ops.locator("tbody tr")).to_have_text([re.compile("Item 17")])
    await ops.locator("tbody").get_by_role("link").click()
    await fact(ops, "Parent").get_by_role("link", name=run).click()
    await expect(node(ops, "each")).to_have_attribute("aria-current", "true")
    await expect(ops.get_by_role("link", name="All their runs")).to_be_visible()
    await follow_every_link(ops)


async def test_a_map_that_is_under_way_leads_to_its_items(ops, guarded):
    child = guarded.store("nodes: {ask: {type: delay, value: 1, unit: hours}}")
    each = {"type": "map", "workflow_id": child, "items": [{}, {}]}
    run = await guarded.watch(ops, {"nodes": {"each": each}})
    await ops.get_by_role("article", name="each waits").get_by_role("link").click()
    await expect(ops.get_by_role("heading", name="Items of a map")).to_be_visible()
    await expect(ops.locator("tbody tr")).to_have_count(2)
    await ops.get_by_role("link", name=run).click()
    await confirm(ops, "Cancel")
    await expect(ops.get_by_text("Cancelled by ops")).to_be_visible()


async def test_any_round_of_a_long_loop_can_be_reached(ops, guarded):
    await guarded.watch(
        ops,
        """
        nodes:
          numbers: {type: range, start: 1, end: 300}
          each: foreach
          text:
            type: data_mapper
            dynamicInputs: [n]
            dynamicOutputs: {prompt: "n == 9 ? 'oops' : n ~ ''"}
          parse: json_to_data
          write: data_to_json
        edges: [numbers.items -> each.items, each.current_item -> text.n, text.prompt -> parse.json,
                parse.data -> write.data, write.json -> each.loop_back,
                parse.error -> each.loop_back]
    """,
    )
    await becomes(ops, "Completed")
    await expect(ops.get_by_text(re.compile(r"20\d.1,20\d of 1,20\d jobs"))).to_be_visible()
    await node(ops, "write").click()
    for number in (217, 3):
        await ops.get_by_label("Go to round").fill(str(number))
        await ops.keyboard.press("Enter")
        await expect(shown(ops, "Job", "Input")).to_contain_text(f'"data": {number}\n')
        await expect(fact(job(ops), "Round")).to_have_text(f"{number} of each")
        await expect(ops.locator(".rows > [aria-current]")).to_contain_text(f"writeRound {number}")

    await ops.reload()
    await expect(fact(job(ops), "Round")).to_have_text("3 of each")
    await expect(button(ops, "Earlier")).to_be_disabled()
    await button(ops, "Later").click()
    await expect(row(ops, "write").last).to_contain_text("Round 300")
    await ops.get_by_label("Only failed or retried").check()
    await expect(ops.locator(".rows > button")).to_have_text([re.compile("parseRound 9")])
    await ops.get_by_label("Go to round").fill("999")
    await ops.keyboard.press("Enter")
    await expect(ops.get_by_text("There is no round 999.")).to_be_visible()


async def test_a_rerun_and_a_compensation_are_linked_both_ways_and_start_once(ops, guarded):
    undo = guarded.store("nodes: {undo: text_input}")
    flow = {"on_failure": undo, "nodes": {"bad": {"type": "json_to_data", "json": "{"}}}
    first = await guarded.watch(ops, flow, id="order 'ü' #1")
    await fact(ops, "Compensated by").get_by_role("link").click()
    await expect(node(ops, "undo")).to_be_visible()
    await fact(ops, "Compensation of").get_by_role("link", name=first).click()
    await expect(node(ops, "bad")).to_be_visible()
    other = await second_tab(ops, guarded)

    await lose_one_reply(ops, "**/rerun")
    await confirm(ops, "Rerun")
    await expect(ops.get_by_role("dialog")).to_contain_text("it starts no second one")
    await ops.reload()
    await confirm(ops, "Rerun")
    await expect(fact(ops, "Rerun of")).to_have_text(first)
    second = await fact(ops, "Run").first.inner_text()
    await expect(fact(other, "Rerun as").get_by_role("link")).to_have_text([second])
    await follow_every_link(other)
    await other.context.close()

    # The next press is meant as another run.
    await guarded.open(ops, f"runs/{quote(first)}")
    await confirm(ops, "Rerun")
    await fact(ops, "Rerun of").get_by_role("link").click()
    await expect(fact(ops, "Rerun as").get_by_role("link")).to_have_count(2)


@pytest.mark.parametrize("own_id", ["", "order-1042"])
async def test_start_after_a_lost_reply_starts_one_run(ops, guarded, own_id):
    workflow = guarded.store("nodes: {only: text_input}")
    await guarded.open(ops, f"start/{workflow}")
    await ops.get_by_label("Run id").fill(own_id)
    await lose_one_reply(ops, "**/execute")
    await button(ops, "Start run").click()
    await expect(ops.get_by_role("alert")).to_contain_text("it starts no second one")
    [started] = await eventually(lambda: guarded.api(f"executions?workflow_id={workflow}"))
    await button(ops, "Start run").click()
    await expect(fact(ops, "Run")).to_have_text(started["id"])


async def test_every_tab_knows_of_a_pause_and_retry_says_that_it_waits(ops, guarded, remote):
    remote.hold("/slow")
    remote.hold("/down")
    slow = {"type": "http_request", "url": f"{remote.url}/slow", "timeout": 300}
    held = slow | {"url": f"{remote.url}/down", "onFailure": "hold"}
    run = await guarded.watch(ops, {"nodes": {"down": held | {"maxRetries": 0}, "slow": slow}})
    (await remote.call("/down")).hang_up()
    await expect(fact(job(ops), "Request")).to_have_text(f"GET {remote.url}/down")

    # It is found as held, though another of its jobs still runs.
    other = await second_tab(ops, guarded)
    await guarded.open(other, "runs")
    await other.get_by_label("Status").select_option("Held")
    await other.reload()
    await expect(other.locator("tbody tr", has_text=run)).to_contain_text("A job is held")
    await expect(other.locator("tbody tr", has_not_text=re.compile("[Hh]eld"))).to_have_count(0)
    await other.get_by_role("link", name=run).click()

    await confirm(ops, "Pause", "stock check")
    await ops.reload()
    for tab in (ops, other):
        await expect(tab.get_by_text("Pausing… Asked for by ops.")).to_be_visible()
        await expect(button(tab, "Pause")).to_be_hidden()
    (await remote.call("/slow")).reply()
    await expect(other.get_by_text("Paused by ops")).to_be_visible()

    await button(ops, "Retry").click()
    await expect(ops.locator("#toast")).to_have_text("The held jobs run again after Resume.")
    await expect(row(other, "down")).to_contain_text("Runs after Resume")
    await button(other, "Resume").click()
    await other.context.close()
    (await remote.call("/down", 2)).reply()
    await becomes(ops, "Completed")
    await expect(
        ops.get_by_text("Paus", exact=False).and_(ops.get_by_role("status"))
    ).to_be_hidden()


async def test_a_job_that_waits_to_retry_shows_its_call_and_its_next_try(ops, guarded, remote):
    remote.hold("/orders")
    url = f"{remote.url}/orders?order=42&api_key=k3y-of-ours"
    call = {"type": "http_request", "url": url, "fail_on_error_status": True}
    run = await guarded.watch(ops, {"nodes": {"call": call | {"maxRetries": 3}}})
    body = b'{"error": "<b>no stock</b> for k3y-of-ours"}'
    (await remote.call("/orders")).reply(503, body, {"Retry-After": 1800})

    for _ in ("as it happens", "after a reload"):
        await expect(node(ops, "call")).to_contain_text("Waits to retry")
        await expect(row(ops, "call")).to_contain_text("Next try in 29 min")
        await expect(shown(ops, "Job", "Last error")).to_contain_text("status 503")
        await expect(fact(job(ops), "Next try")).to_contain_text("in 29 min")
        await expect(fact(job(ops), "Request")).to_contain_text("/orders?order=42&api_key=<secret>")
        await expect(fact(job(ops), "Reply")).to_have_text("Status 503")
        await expect(shown(ops, "Job", "Body")).to_contain_text("<b>no stock</b> for <secret>")
        await ops.reload()
    await guarded.api(f"pipelines/{run}/cancel", {})


async def test_a_job_that_ran_again_after_a_lost_worker_says_so(
    page, remote, temporal_server, tmp_path
):
    cli = ForkedCli(
        TEMPORAL_ADDRESS=temporal_server.address,
        FLOWDROP_HOME=tmp_path / "home",
        FLOWDROP_TASK_QUEUE="mortal",
        FLOWDROP_TRUSTED_HOSTS="127.0.0.1",
    )
    remote.hold("/slow")
    call = {"type": "http_request", "url": f"{remote.url}/slow", "timeout": 300}
    queue = {"FLOWDROP_TASK_QUEUE": "mortal"}
    async with served(temporal_server.address, tmp_path, "--no-worker", **queue) as site:
        async with cli.start("worker"):
            await site.watch(page, {"nodes": {"call": call}})
            await remote.call("/slow")
        told = re.compile(r"Its worker was lost\. It ran again on .*, after a gap of \d+ (s|min)")
        async with cli.start("worker"):
            again = await remote.call("/slow", 2)
            await page.reload()
            await expect(job(page)).to_contain_text(told)
            again.reply()
            await becomes(page, "Completed")
        await page.reload()
        await expect(job(page)).to_contain_text(told)
        await expect(row(page, "call")).to_contain_text("Worker lost, ran again")
        await expect(row(page, "call").locator(".gap")).to_be_visible()

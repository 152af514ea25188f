"""From a chat message, through the company's sign-in, to a recorded vote, on a phone."""

import json

from playwright.async_api import expect

from tests.browser.site import PHONE, TOKENS, button, fits_a_finger, served, sign_in_as
from tests.support.forked import ForkedCli
from tests.support.provider import QUIET, running_provider

pytestmark = QUIET

REFUND = """
id: refund
inputs: {refund: sign_off.details}
nodes:
  sign_off:
    type: approval
    message: Refund this order?
    approvers: ["group:finance"]
    required: 2
    notify: [finance_chat]
    escalate_after: 172800
    escalate_to: ["group:controllers"]
    expires_in: 604800
"""
ORDER = {"order": 1042, "customer": "Siobhán O'Brien", "amount": "1,250.00 EUR"}


async def test_two_people_of_one_name_approve_while_no_worker_is_up(
    page, temporal_server, remote, tmp_path
):
    address, queue = temporal_server.address, {"FLOWDROP_TASK_QUEUE": "from-a-notice"}
    channels = json.dumps({"finance_chat": f"json://{remote.host}/finance"})
    cli = ForkedCli(TEMPORAL_ADDRESS=address, FLOWDROP_CHANNELS=channels, **queue)
    await page.set_viewport_size(PHONE)
    news = page.get_by_role("article").get_by_role("status")

    with running_provider() as provider:
        page.other_hosts.add(provider.url.removeprefix("http://"))
        for subject in ("u1", "u2"):
            provider.knows(subject, name="Dana Roe", groups=["finance"])
        settings = {
            f"FLOWDROP_{name.upper()}": value if isinstance(value, str) else json.dumps(value)
            for name, value in (provider.settings | {"tokens": TOKENS}).items()
        }
        async with served(address, tmp_path, "--no-worker", **queue, **settings) as site:
            async with cli.start("worker") as worker:
                run = await site.start(REFUND, inputs={"refund": ORDER})
                link = (await remote.call("/finance")).json["message"].split()[-1]
                worker.process.terminate()
                await worker.done()

            await page.goto(link)
            await expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
            await fits_a_finger(page)
            await sign_in_as(page, "u1")
            await expect(page.get_by_text(ORDER["customer"])).to_be_visible()
            await fits_a_finger(page)
            await page.get_by_label("Comment").fill("The goods came back.")
            await button(page, "Approve").click()
            await expect(news).to_have_text("Your vote is recorded. It needs 1 more.")

            await page.evaluate("sessionStorage.clear()")  # as in a new tab
            await page.reload()
            await sign_in_as(page, "u2")
            await expect(page.get_by_label("Comment")).to_be_empty()
            await button(page, "Approve").click()
            await expect(news).to_contain_text("Stored")
            async with cli.start("worker"):
                await expect(news).to_have_text("Approved by Dana Roe and Dana Roe.")
                decisions = (await site.ended(run))["results"]["sign_off"]["decisions"]

    assert [(each["identity"], each["via"], each["comment"]) for each in decisions] == [
        (f"{provider.url}#u1", "api", "The goods came back."),
        (f"{provider.url}#u2", "api", None),
    ]

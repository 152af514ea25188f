"""`pytest tests/browser/picture.py` takes the pictures in the docs again."""

import asyncio
from pathlib import Path

from playwright.async_api import expect

from flowdrop_temporal.testing import Reply, ToolCall
from tests.browser.site import node

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "console.png"
ORDER = """
id: fulfil_order
name: Fulfil an order
inputs: {order: order.data}
nodes:
  order: {type: data_extractor, label: Read the order, path: $}
  stock: {type: http_request, label: Reserve stock, method: POST, url: REMOTE/stock}
  credit: {type: call_and_wait, label: Credit check, url: REMOTE/credit}
  invoice: {type: http_request, label: Draft the invoice, method: POST, url: REMOTE/invoice}
  pick: {type: http_request, label: Pick and pack, method: POST, url: REMOTE/pick}
  approve:
    type: confirmation
    label: Approve terms
    message: Order 1042 is over the customer's credit limit by €1,200. Ship it on 30 days' terms?
    confirm_label: Approve
    cancel_label: Reject
    expires_in: 14400
  ship: {type: http_request, label: Ship, method: POST, url: REMOTE/ship}
  decline: {type: http_request, label: Tell the customer, method: POST, url: REMOTE/decline}
edges:
  - order.data -> stock.body
  - order.data -> credit.payload
  - order.data -> invoice.body
  - stock.json -> pick.body
  - credit -> approve
  - pick.json -> ship.body
  - approve.True -> ship
  - approve.False -> decline
"""


async def test_take_the_picture(page, site, remote):
    for path, seconds in (("/stock", 1.4), ("/invoice", 0.8)):
        remote.on(path, lambda _, seconds=seconds: asyncio.sleep(seconds))
    remote.hold("/pick")
    inputs = {"order": {"id": 1042, "total": 6200}}
    await site.watch(page, ORDER.replace("REMOTE", remote.url), inputs=inputs, id="order-1042")
    call = await remote.call("/credit")
    await asyncio.sleep(3)
    await site.call_back(call, {"limit": 5000})
    await expect(node(page, "approve")).to_contain_text("Waiting")
    await node(page, "credit").click()
    await asyncio.sleep(2)
    await page.screenshot(path=PICTURE, full_page=True)


DESK = """
id: refund_desk
name: Refund desk
nodes:
  desk:
    type: agent
    label: Refund desk
    systemPrompt: You handle refunds.
    message: Order 42 never came. Can I have my money back?
  look_up: {type: data_extractor, label: Look up order, path: "42", data: {42: ORDER}}
  refund:
    {type: http_request, label: Refund, method: POST, url: REMOTE, requiresConfirmation: require}
edges: [look_up.tool -> desk.tool, refund.tool -> desk.tool]
""".replace("ORDER", "{cents: 1900, state: lost in the post}")


async def test_take_the_picture_of_an_agent(page, site, remote, model):
    refund = ToolCall("refund", {"body": {"order": 42, "cents": 1900}})
    model.say(ToolCall("look_up_order"), Reply("It was lost, so I will refund it.", [refund]))
    await page.set_viewport_size({"width": 1360, "height": 1400})
    await site.watch(page, DESK.replace("REMOTE", remote.url), id="ticket-311")
    await expect(page.get_by_role("article", name="Call of refund")).to_contain_text(
        "Expires", timeout=180_000
    )
    await page.screenshot(path=PICTURE.with_name("conversation.png"), full_page=True)

"""The customer check on a real Temporal server, with the vendor stubbed and no three-day wait."""

from pathlib import Path

import pytest
from temporalio.worker import Worker

from flowdrop_temporal import NodeError

from .accounts import open_account

pytest_plugins = ["flowdrop_temporal.testing"]

WORKFLOWS = Path(__file__).parent / "workflows"
CHECK, ADA = WORKFLOWS / "customer_check.yml", {"customer": {"name": "Ada"}}
OPENED = {"account": "account-ada"}


class Vendor:
    def __init__(self):
        self.check_id, self.is_down = "chk-1", False
        self.orders, self.withdrawals = [], []

    def order(self, inputs):
        self.orders.append(inputs["body"])
        if self.is_down:
            raise NodeError("the vendor is down", retryable=True)
        return {"json": {"id": self.check_id}}

    def withdraw(self, inputs):
        self.withdrawals.append(inputs["body"])


@pytest.fixture
def vendor():
    return Vendor()


@pytest.fixture
async def test(flowdrop_test, vendor):
    stubs = {"order": vendor.order, "withdraw": vendor.withdraw}
    allowed = ["open_account@accounts"]
    async with (
        flowdrop_test(workflows=WORKFLOWS, stubs=stubs, allowed_activities=allowed) as test,
        Worker(test.flowdrop.client, task_queue="accounts", activities=[open_account]),
    ):
        yield test


@pytest.mark.parametrize(("verdict", "outputs"), [("clear", OPENED), ("flagged", {})])
async def test_the_vendors_verdict_decides(test, vendor, verdict, outputs):
    run = await test.start(CHECK, ADA)
    await test.answer(run, "verdict", {"result": verdict})

    result = await run.result()
    assert (result.status, result.outputs) == ("completed", outputs)
    assert vendor.orders == [{"name": "Ada"}]


async def test_a_webhook_that_overtakes_the_vendors_reply_is_kept(test, vendor):
    await test.flowdrop.deliver(f"vendor:{vendor.check_id}", {"result": "clear"})
    run = await test.start(CHECK, ADA)
    assert (await run.result()).outputs == OPENED


@pytest.mark.parametrize(("decision", "outputs"), [(True, OPENED), (False, {})])
async def test_after_three_silent_days_a_person_decides(test, decision, outputs):
    run = await test.start(CHECK, ADA)
    await test.expire(run, "verdict")
    prompt = await test.waiting(run, "escalate")
    assert prompt["message"] == "No verdict on Ada in three days. Open the account?"
    await test.answer(run, "escalate", decision)

    result = await run.result()
    assert (result.status, result.outputs) == ("completed", outputs)


async def test_an_outage_at_the_vendor_holds_the_run_until_a_retry(test, vendor):
    vendor.is_down = True
    run = await test.start(CHECK, ADA)
    assert (await test.waiting(run, "order"))["type"] == "hold"
    assert len(vendor.orders) == 3

    vendor.is_down = False
    await run.retry()
    await test.answer(run, "verdict", {"result": "clear"})
    assert (await run.result()).outputs == OPENED


async def test_a_cancel_withdraws_the_check(test, vendor):
    run = await test.start(CHECK, ADA)
    await test.waiting(run, "verdict")
    await run.cancel("the customer left")

    assert (await test.compensation(run)).status == "completed"
    assert vendor.withdrawals == [{"id": vendor.check_id}]


async def test_a_check_that_was_never_ordered_is_not_withdrawn(test, vendor):
    vendor.is_down = True
    run = await test.start(CHECK, ADA)
    await test.waiting(run, "order")
    await run.cancel()

    assert (await test.compensation(run)).status == "completed"
    assert vendor.withdrawals == []

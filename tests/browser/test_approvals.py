"""An approval, as it looks to those who can vote on it and to those who cannot."""

import re
import time

import pytest
from playwright.async_api import expect
from temporalio.client import Client

from flowdrop_temporal.protocol.names import INTERRUPT_PREFIX
from flowdrop_temporal.protocol.payloads import pack
from tests.browser.site import PHONE, button, fits_a_finger, prompt, says, sign_in

DAY = 86400
ORDER = {"order": 2**63 + 1, "customer": "O'Brien <b>& Co</b>", "paid": False}


def approval(**settings):
    return {"nodes": {"ok": {"type": "approval", "details": ORDER, **settings}}}


@pytest.fixture(scope="module")
async def bring_forward(temporal_server):
    """Make a prompt `expire` or `escalate` now, as the pytest plugin does."""
    client = await Client.connect(temporal_server.address)

    async def bring_forward(id, signal):
        moment = time.time() + (2 * DAY if signal == "expire" else 0)
        await client.get_workflow_handle(INTERRUPT_PREFIX + id).signal(signal, pack(moment))

    return bring_forward


def news(scope):
    return scope.locator(".asked").get_by_role("status")


def votes(scope):
    return scope.get_by_role("list", name="Votes").get_by_role("listitem")


async def test_a_vote_is_recorded_with_its_comment_and_the_next_decides(page, guarded):
    asked = approval(message="Two of us", approvers=["group:payables", "finance"], required=2)
    run = await guarded.start(asked)
    id = await guarded.prompt_of(run)
    await page.set_viewport_size(PHONE)
    await guarded.open(page, "inbox")
    await sign_in(page, "dana-s3cret")
    card = prompt(page, "Two of us")
    details = card.get_by_role("group", name="Details").get_by_role("definition")
    await expect(details).to_have_text([str(ORDER["order"]), ORDER["customer"], "false"])
    await expect(card).to_contain_text("0 of 2 approvals")
    await expect(card).to_contain_text("It asks the group payables or finance.")
    await fits_a_finger(page)

    comment = card.get_by_label("Comment")
    await comment.fill("x" * 2001)
    await button(card, "Approve").click()
    await says(comment, "Comment must have at most 2")
    await comment.fill("Checked")
    await page.keyboard.type("\n<i>twice</i>")
    await page.reload()
    await button(card, "Approve").click()
    await expect(news(card)).to_have_text("Your vote is recorded. It needs 1 more.")
    await expect(votes(card)).to_contain_text(["dana: ApprovedChecked\n<i>twice</i>"])

    await guarded.open(page, f"inbox/{id}")
    await expect(news(page)).to_have_text("Your vote is recorded. It needs 1 more.")
    await expect(button(page, "Approve")).to_be_hidden()
    await guarded.api(f"interrupts/{id}", {"value": True}, token="finance-s3cret")
    await expect(news(page)).to_have_text("Approved by dana and finance.")
    await expect(card).to_contain_text("2 of 2 approvals")
    decisions = (await guarded.ended(run))["results"]["ok"]["decisions"]
    assert [each["comment"] for each in decisions] == ["Checked\n<i>twice</i>", None]


async def test_whoever_cannot_vote_is_told_why_until_they_can(page, guarded, bring_forward):
    asked = approval(message="Not theirs", approvers=["ops", "dana"])
    run = await guarded.watch(page, asked)
    id = await guarded.prompt_of(run)
    await sign_in(page, "ops-s3cret")
    await expect(news(page)).to_have_text("Whoever launched a run cannot vote on it.")
    await expect(button(page, "Approve")).to_be_hidden()
    await guarded.open(page, "inbox")
    await page.get_by_role("link", name="Show everyone's").click()
    await expect(news(prompt(page, "Not theirs"))).to_have_text("It waits for other people.")

    await button(page, "Sign out").click()
    await guarded.open(page, f"inbox/{id}")
    await sign_in(page, "finance-s3cret")
    await expect(page.get_by_role("alert")).to_have_text("This prompt asks other people.")
    await guarded.api(f"pipelines/{run}/cancel", {})

    run = await guarded.start(
        approval(approvers=["dana"], escalate_to=["finance"], escalate_after=DAY)
    )
    id = await guarded.prompt_of(run)
    await guarded.open(page, f"inbox/{id}")
    await expect(news(page)).to_have_text("This prompt asks other people.")
    await expect(page.get_by_text(re.compile("From .+, finance may answer too"))).to_be_visible()
    await bring_forward(id, "escalate")
    await button(page, "Approve").click()
    await expect(news(page)).to_have_text("Approved by finance.")


@pytest.mark.parametrize(
    ("first", "told"),
    [
        ("finance", "Rejected by finance."),
        ("dana", "You have voted already, and that vote stands."),
    ],
)
async def test_a_vote_that_comes_second_is_told_of_the_first(page, guarded, first, told):
    run = await guarded.start(approval(required=2))
    id = await guarded.prompt_of(run)
    await guarded.open(page, f"inbox/{id}")
    await sign_in(page, "dana-s3cret")

    async def just_after_another(route):
        if route.request.method == "POST":
            vote = {"value": first == "dana", "comment": "As agreed"}
            await guarded.api(f"interrupts/{id}", vote, token=f"{first}-s3cret")
        await route.continue_()

    await page.route(f"**/interrupts/{id}", just_after_another)
    await button(page, "Reject").click()
    await expect(news(page)).to_have_text(f"Your answer was not used. {told}")
    await expect(votes(page)).to_contain_text(["As agreed"])
    await page.unroute_all(behavior="ignoreErrors")
    if first == "dana":
        await guarded.api(f"pipelines/{run}/cancel", {})


async def test_an_approval_that_expires_keeps_its_votes(page, guarded, bring_forward):
    run = await guarded.start(approval(required=2, expires_in=DAY))
    id = await guarded.prompt_of(run)
    await guarded.api(f"interrupts/{id}", {"value": True}, token="dana-s3cret")
    await guarded.open(page, f"inbox/{id}")
    await sign_in(page, "dana-s3cret")
    await expect(news(page)).to_contain_text("Your vote is recorded")
    await bring_forward(id, "expire")
    await expect(news(page)).to_have_text(re.compile("^It expired on "))
    await expect(votes(page)).to_contain_text(["dana: Approved"])

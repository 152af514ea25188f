"""With tokens, each person is offered what their roles allow."""

from playwright.async_api import expect

from tests.browser.site import becomes, button, prompt, row, sign_in


def pages(page):
    return page.get_by_role("navigation").get_by_role("link")


async def test_signing_in_leads_to_the_page_asked_for_and_signing_out_forgets(page, guarded):
    await guarded.watch(page, "nodes: {ask: {type: confirmation, message: Signed}}")
    await expect(page.get_by_label("Token")).to_be_focused()
    await sign_in(page, "a guess")
    await expect(page.get_by_role("alert")).to_have_text("The server does not know this token.")
    await sign_in(page, "ops-s3cret")
    await expect(pages(page)).to_have_text(["Runs", "Inbox", "Limits", "Start", "Editor"])
    await button(page, "Yes").click()
    await becomes(page, "Completed")
    await expect(row(page, "ask")).to_contain_text("Answered by ops")

    await page.reload()
    await becomes(page, "Completed")
    await button(page, "Sign out").click()
    await expect(page.get_by_label("Token")).to_be_visible()
    await expect(pages(page)).to_have_count(0)
    assert (
        await page.evaluate("sessionStorage.length + localStorage.length + document.cookie") == "0"
    )


async def test_a_token_that_was_removed_says_why_and_each_person_keeps_their_draft(page, guarded):
    run = await guarded.start("nodes: {ask: {type: text_input_interrupt, message: Why}}")
    await guarded.open(page, f"inbox/{await guarded.prompt_of(run)}")
    await sign_in(page, "finance-s3cret")
    answer = page.get_by_label("Your answer")
    await answer.fill("half a thought")

    async def signs_in_again(token):
        await page.evaluate("import('./api.js').then(({token}) => token.set('a removed one'))")
        await page.reload()
        await expect(page.get_by_text("no longer accepts your token")).to_be_visible()
        await sign_in(page, token)

    await signs_in_again("ops-s3cret")
    await expect(answer).to_have_value("")
    await signs_in_again("finance-s3cret")
    await expect(answer).to_have_value("half a thought")
    await button(page, "Sign out").click()
    await expect(page.get_by_label("Token")).to_be_visible()
    await expect(page.get_by_text("You were signed out")).to_have_count(0)
    assert await page.evaluate("localStorage.length") == 0
    await guarded.api(f"pipelines/{run}/cancel", {})


async def test_a_viewer_can_look_and_no_more(page, guarded):
    await guarded.watch(page, "nodes: {ask: {type: confirmation, message: Viewed}}")
    await sign_in(page, "audit-s3cret")
    await becomes(page, "Waiting")
    await expect(pages(page)).to_have_text(["Runs", "Inbox", "Limits", "Editor"])
    await expect(page.get_by_text("Answering needs the role approver.")).to_be_visible()
    for label in ("Yes", "Pause", "Cancel"):
        await expect(button(page, label)).to_have_count(0)
    await guarded.open(page, "start")
    await expect(page.get_by_role("alert")).to_have_text("It needs the role operator.")


async def test_an_approver_has_the_inbox_alone(page, guarded):
    run = await guarded.start("nodes: {ask: {type: confirmation, message: For finance}}")
    await guarded.open(page)
    await sign_in(page, "finance-s3cret")
    await expect(pages(page)).to_have_text(["Inbox"])
    card = prompt(page, "For finance")
    await button(card, "Yes").click()
    assert (await guarded.ended(run))["results"]["ask"]["user_id"] == "finance"
    await expect(card.get_by_role("link")).to_have_count(0)


async def test_a_viewer_can_read_all_that_a_gated_node_would_get(page, guarded):
    nodes = {
        "note": {"type": "text_input", "defaultValue": "x" * 22_000 + "the end"},
        "pay": {"type": "text_output", "requiresConfirmation": "require"},
    }
    await guarded.watch(page, {"nodes": nodes, "edges": ["note.text -> pay.text"]})
    await sign_in(page, "audit-s3cret")
    card = page.get_by_role("article", name="waits for a person")
    await card.get_by_role("button", name="Show all").click()
    await expect(card).to_contain_text("the end")

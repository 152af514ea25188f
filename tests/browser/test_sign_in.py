"""The company's sign-in, with the console under a prefix and no FLOWDROP_TOKENS."""

import re

import pytest
from fastapi import FastAPI
from playwright.async_api import expect
from temporalio.client import Client

from flowdrop_temporal import FlowDrop, FlowDropPlugin, Settings
from flowdrop_temporal.api import create_app
from flowdrop_temporal.api.sign_in import provider as sessions
from flowdrop_temporal.cli import hosting
from tests.browser.site import COMPANY, Site, button, sign_in_as
from tests.support.provider import QUIET, running_provider

pytestmark = QUIET


@pytest.fixture(scope="module")
def provider():
    with running_provider() as provider:
        provider.knows("u1", name="Dana", groups=["finance"])
        yield provider


@pytest.fixture(scope="module")
async def company(temporal_server, site, provider):
    """The same workflows and the same worker as `site`."""
    listener, app = hosting.listen("127.0.0.1", 0), FastAPI()
    url = f"{hosting.url_of(listener)}/tools/flows"
    plugin = FlowDropPlugin(settings=Settings(public_url=url, **provider.settings))
    client = await Client.connect(temporal_server.address)
    app.mount("/tools/flows", create_app(FlowDrop(client, plugin=plugin), site.folder))
    async with hosting.serving(app, listener):
        yield Site(url, site.folder)


@pytest.fixture(autouse=True)
def _provider_is_up_and_may_be_visited(page, provider):
    provider.is_down = False
    page.other_hosts.add(provider.url.removeprefix("http://"))


async def test_a_link_survives_sign_in_and_signing_out_ends_it_all(page, site, company, provider):
    run = await site.start("nodes: {ask: confirmation}")
    link = f"{company.url}/console/#/inbox/{await site.prompt_of(run)}"
    other_name = link.replace("127.0.0.1", "localhost")
    page.other_hosts.add(other_name.split("/")[2])
    await page.goto(other_name.replace("/#", "/?next=https://other.test/#"))
    await expect(button(page, COMPANY)).to_be_visible()
    await expect(page.get_by_label("Token")).to_have_count(0)
    await sign_in_as(page, "u1")
    await button(page, "Yes").click()
    await expect(page).to_have_url(link)
    assert (await site.ended(run))["results"]["ask"]["user_id"] == "Dana"
    assert await page.context.cookies(company.url) == []

    await button(page, "Sign out").click()
    await expect(page).to_have_url(re.compile(f"^{provider.url}/oauth2/end_session"))
    await page.get_by_role("button").first.click()
    await expect(button(page, COMPANY)).to_be_visible()
    assert await page.evaluate("sessionStorage.length + localStorage.length") == 0

    await page.goto(next(url for url in page.requested if "/console/?code=" in url))
    await expect(page.get_by_text("was used already")).to_be_visible()
    await expect(page).to_have_url(f"{company.url}/console/")


async def test_each_way_of_not_getting_in_says_why(page, company, provider):
    await company.open(page, "inbox")
    await button(page, COMPANY).click()
    await button(page, "Deny").click()
    await expect(page.get_by_text("The provider did not sign you in")).to_be_visible()
    await expect(page).to_have_url(f"{company.url}/console/#/inbox")

    # A code that someone else got, in a link.
    await button(page, COMPANY).click()
    await expect(button(page, "Deny")).to_be_visible()
    theirs = await company.api("sign-in/begin", {})
    _, query = await provider.authorize(theirs["url"], "u1")
    await page.goto(f"{company.url}/console/?code={query['code']}&state={query['state']}")
    await expect(page.get_by_text("did not begin in this tab")).to_be_visible()

    await sign_in_as(page, "a visitor")
    await expect(page.get_by_role("alert")).to_contain_text("none of your groups has a role")
    await expect(button(page, "Sign out")).to_be_visible()


async def test_a_session_is_renewed_until_the_provider_ends_it(
    page, company, provider, monkeypatch
):
    monkeypatch.setattr(sessions, "MAX_SESSION_SECONDS", 3)
    provider.knows("leaver", name="Lee", groups=["finance"])
    await company.open(page, "inbox")
    async with page.expect_response(lambda reply: reply.url.endswith("/renew") and reply.ok):
        await sign_in_as(page, "leaver")

    provider.is_down = True
    await expect(page.get_by_role("alert").first).to_contain_text("provider cannot be reached")
    await expect(page.get_by_text("Lee", exact=True)).to_be_visible()
    provider.revokes("leaver")
    provider.is_down = False
    await expect(page.get_by_text("your sign-in has expired, or was ended")).to_be_visible()

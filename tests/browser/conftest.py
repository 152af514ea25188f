"""Chromium, a `serve` process and a Temporal server. Run with `pytest tests/browser`."""

import json
import shutil

import pytest
from playwright.async_api import async_playwright, expect

from flowdrop_temporal.testing import ScriptedModel
from tests.browser.site import TOKENS, served, signed_in

PATIENCE = 30_000
QUIET = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync")


@pytest.fixture(scope="session")
async def browser():
    # The headless shell is the same engine, and starts a page for a fraction of the CPU time.
    chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    assert chromium, "these tests need `chromium` on PATH"
    expect.set_options(timeout=PATIENCE)
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="session")
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture(scope="session")
async def site(temporal_server, tmp_path_factory, model):
    async with served(
        temporal_server.address,
        tmp_path_factory.mktemp("workflows"),
        FLOWDROP_TRUSTED_HOSTS="127.0.0.1",
        FLOWDROP_MODELS=json.dumps(model.routes()),
        FLOWDROP_UI_URL="https://temporal.test",
        FLOWDROP_TRACE_URL="https://traces.test/{trace_id}",
    ) as site:
        yield site


@pytest.fixture(scope="session")
async def guarded(temporal_server, site):
    """The same workflows and the same worker, behind tokens."""
    tokens = json.dumps(TOKENS)
    address = temporal_server.address
    async with served(address, site.folder, "--no-worker", FLOWDROP_TOKENS=tokens) as guarded:
        yield guarded


def is_fault(message):
    """The browser also logs each refusal by the API, which some tests are after."""
    is_of_the_api = "/api/flowdrop/" in message.location["url"]
    is_refusal = is_of_the_api and message.text.startswith("Failed to load resource")
    return message.type in ("error", "warning") and not is_refusal


@pytest.fixture
async def page(browser):
    """Any test fails on a script error, a breach of the policy, or a request to another host."""
    context = await browser.new_context(viewport={"width": 1360, "height": 800}, locale="en-GB")
    context.set_default_timeout(PATIENCE)
    page, faults = await context.new_page(), []
    page.requested = []
    page.on("request", lambda request: page.requested.append(request.url))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda message: is_fault(message) and faults.append(message.text))
    page.faults, page.other_hosts = faults, set()
    yield page
    await context.close()
    assert faults == []
    assert len({url.split("/")[2] for url in page.requested} - page.other_hosts) <= 1
    assert [url for url in page.requested if "s3cret" in url] == []


@pytest.fixture
async def ops(page, guarded):
    return await signed_in(page, guarded)

"""The console inside a team's own application."""

import asyncio
import socket

import uvicorn
from fastapi import FastAPI
from playwright.async_api import expect
from temporalio.client import Client

from flowdrop_temporal.api import create_app
from tests.browser.site import becomes


async def test_it_works_under_a_prefix(page, site, temporal_server):
    run = await site.start("nodes: {only: text_input}")
    app = FastAPI()
    app.mount("/tools/flows", create_app(await Client.connect(temporal_server.address)))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        base = f"http://127.0.0.1:{listener.getsockname()[1]}/tools/flows/"
        serving = asyncio.create_task(server.serve([listener]))
        try:
            await page.goto(base)
            await page.get_by_label("Go to run").fill(run)
            await page.keyboard.press("Enter")
            await becomes(page, "Completed")
            await expect(page).to_have_url(f"{base}console/#/runs/{run}")
            assert all(url.startswith(base) for url in page.requested)
        finally:
            await page.close()
            server.should_exit = True
            await serving

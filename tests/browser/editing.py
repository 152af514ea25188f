"""What a person does on the editor's page. FLOWDROP_EDITOR names a folder with a ready build."""

import json
import os
import re
from contextlib import asynccontextmanager

from playwright.async_api import expect

from tests.browser.site import Site, button
from tests.support.forked import ForkedCli

BUILD = os.environ.get("FLOWDROP_EDITOR")


@asynccontextmanager
async def edited(address, folder, **settings):
    """`flowdrop-temporal editor`, on a task queue of its own."""
    assert BUILD, "FLOWDROP_EDITOR must name what `flowdrop-temporal editor --build-only` makes"
    settings |= {"FLOWDROP_EDITOR": BUILD}
    settings |= {"FLOWDROP_HOME": folder.parent / "home", "FLOWDROP_TASK_QUEUE": str(folder)}
    async with ForkedCli(TEMPORAL_ADDRESS=address, **settings).start(
        "editor", folder, "--port", 0
    ) as cli:
        await cli.says("/editor/")
        yield Site(re.search(r"The editor: (\S+)/editor/", cli.err)[1], folder)
        assert "Traceback" not in cli.err, cli.err


class Canvas:
    def __init__(self, page):
        self.page = page
        self.nodes = page.locator(".svelte-flow__node")
        self.edges = page.locator(".svelte-flow__edge")
        self.state = page.locator("#tools").get_by_role("status")

    def node(self, id):
        return self.page.locator(f".svelte-flow__node[data-id={json.dumps(id)}]")

    def status(self, id):
        return self.node(id).get_by_role("status")

    async def add(self, name, x, y):
        count = await self.nodes.count()
        await self.page.get_by_placeholder("Search components").fill(name)
        entry = self.page.locator("[draggable=true]").get_by_text(name, exact=True)
        await entry.drag_to(
            self.page.locator(".svelte-flow__pane"), target_position={"x": x, "y": y}
        )
        await expect(self.nodes).to_have_count(count + 1)
        return await self.nodes.last.get_attribute("data-id")

    async def fit(self):
        await self.page.locator(".svelte-flow__controls-fitview").click()

    async def connect(self, source, output, target, input):
        count = await self.edges.count()
        for node, port in ((source, f"output-{output}"), (target, f"input-{input}")):
            await self.node(node).locator(f'[data-handleid$="-{port}"]').click()
        await expect(self.edges).to_have_count(count + 1)

    async def move(self, id, down):
        await self.node(id).locator("h3").hover()
        await self.page.mouse.down()
        box = await self.node(id).locator("h3").bounding_box()
        await self.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + down, steps=3)
        await self.page.mouse.up()

    async def configure(self, id):
        if await self.page.locator(".config-form").count():  # or the click would only close that
            await self.page.locator(".config-panel__close").click()
        await self.node(id).get_by_title("Configure node").click()
        await expect(form := self.page.locator(".config-form")).to_be_visible()
        return form

    async def add_name(self, form, key, name):
        """To a setting that is a list."""
        field = form.locator(f'.form-field:has(> label[for="{key}"])')
        await field.get_by_role("button", name="Add Item").click()
        await field.get_by_role("textbox").last.fill(name)

    async def gate(self, form):
        await form.get_by_label("Confirmation").select_option("require")

    async def save(self):
        async with self.page.expect_response(lambda reply: reply.request.method == "PUT"):
            await button(self.page, "Save").click()
        await expect(self.state).to_have_text("Saved")

    async def say(self, text):
        await (box := self.page.get_by_placeholder("Type your message")).fill(text)
        await box.press("Enter")

    @property
    def replies(self):
        return self.page.locator(".message-bubble--assistant .message-bubble__text")

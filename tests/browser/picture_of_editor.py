"""Draws an agent, chats with it, and takes the picture in docs/editor.md. Run it with `pytest`."""

import json
from pathlib import Path

from playwright.async_api import expect

from flowdrop_temporal.testing import ToolCall
from tests.browser.editing import Canvas, edited
from tests.browser.site import button

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "editor.png"
PLACES = {"Agent": (745, 330), "Chat output": (885, 330), "Calculator": (600, 490)}
PATIENCE = 120_000  # the worker first has to load the model's client


async def draw(page, canvas):
    await button(page, "New").click()
    await page.get_by_label("Name").fill("Split the bill")
    await button(page, "Create").click()
    ask = await canvas.add("Chat input", 600, 300)  # the editor zooms in on the first node
    for _ in range(6):
        await page.locator(".svelte-flow__controls-zoomout").click()
    agent, say, tool = [await canvas.add(name, *place) for name, place in PLACES.items()]
    await page.get_by_placeholder("Search components").clear()
    await canvas.fit()
    await canvas.connect(ask, "message", agent, "message")
    await canvas.connect(tool, "tool", agent, "tool")
    await canvas.connect(agent, "text", say, "message")
    form = await canvas.configure(tool)
    await form.get_by_label("Operation").select_option("divide")
    await canvas.gate(form)
    for id in (ask, agent, say, tool):
        await (await canvas.configure(id)).locator(".form-toggle").last.click()  # only wired ports
    await canvas.move(tool, -170)
    return say


async def test_take_the_picture(page, temporal_server, scripted_model, tmp_path):
    scripted_model.say(ToolCall("calculator", {"values": [186, 4]}), "Each of you pays **€46.50**.")
    models, canvas = json.dumps(scripted_model.routes()), Canvas(page)
    async with edited(temporal_server.address, tmp_path / "flows", FLOWDROP_MODELS=models) as site:
        await page.set_viewport_size({"width": 1600, "height": 800})
        await page.goto(f"{site.url}/editor/")
        say = await draw(page, canvas)
        await button(page, "Chat").click()
        await canvas.say("Dinner was €186, and there are four of us. What does each pay?")
        await button(page, "Allow").click(timeout=PATIENCE)
        await expect(canvas.replies).to_have_count(1)
        await expect(canvas.status(say)).to_contain_text("Completed")
        await expect(page.get_by_placeholder("Type your message")).to_be_enabled()
        assert "46.5" in scripted_model.requests[-1].said("tool")[0]
        await page.screenshot(path=PICTURE, animations="disabled")

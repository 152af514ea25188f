"""The real FlowDrop editor on our page."""

import json

import pytest
import yaml
from fastapi import FastAPI
from playwright.async_api import expect
from temporalio.client import Client

from flowdrop_temporal import FlowDrop, FlowDropPlugin, Settings, load_workflow, parse_workflow
from flowdrop_temporal.api import create_app
from flowdrop_temporal.cli import hosting
from tests.browser.editing import BUILD, Canvas, edited
from tests.browser.site import becomes, button, shown, sign_in, sign_in_as
from tests.support.provider import QUIET, running_provider

TOKENS = {
    "ada-s3cret": {"name": "ada", "roles": ["author", "operator", "approver"]},
    "audit-s3cret": {"name": "audit", "roles": ["viewer"]},
}
ORDER = """\
# Ships an order.
nodes:
  sure: {type: confirmation, message: "Ship it?"}  # a person decides
  sum: {type: data_mapper, dynamicOutputs: {total: 2 + 3}, maxRetries: 2}
  say: chat_output
edges:
  - sure.True -> sum
  - sum.total -> say.message
"""


@pytest.fixture(scope="module")
async def studio(temporal_server, tmp_path_factory):
    """Its folder does not exist yet."""
    folder = tmp_path_factory.mktemp("editor") / "workflows"
    async with edited(temporal_server.address, folder, FLOWDROP_TOKENS=json.dumps(TOKENS)) as site:
        yield site


@pytest.fixture
async def canvas(page, studio):
    await page.set_viewport_size({"width": 1600, "height": 1000})
    yield Canvas(page)
    for file in studio.folder.iterdir():
        file.unlink()


async def opened(canvas, studio, text, token="ada-s3cret"):
    (file := studio.folder / "flow.yml").write_text(text)
    await canvas.page.goto(f"{studio.url}/editor/?workflow=flow")
    await sign_in(canvas.page, token)
    await expect(canvas.nodes.first).to_be_visible()
    return file


async def test_a_new_user_draws_a_workflow_runs_it_and_chats_with_it(page, canvas, studio):
    await page.goto(f"{studio.url}/")
    await sign_in(page, "ada-s3cret")
    await page.get_by_role("link", name="Editor").click()
    await button(page, "New").click()
    await page.get_by_label("Name").fill("Écho, echo")
    await button(page, "Create").click()

    ask, say = await canvas.add("Chat input", 100, 100), await canvas.add("Chat output", 900, 100)
    await canvas.fit()
    await canvas.connect(ask, "message", say, "message")
    await expect(canvas.state).to_have_text("Not saved")

    await button(page, "Run").click()
    await page.get_by_role("textbox", name="Message").fill("Hello")
    await button(page, "Start run").click()
    await becomes(page, "Completed")
    await expect(shown(page, "Result", "Replies")).to_have_text("Hello")
    await expect(canvas.status(say)).to_contain_text("Completed")
    await expect(canvas.state).to_have_text("Saved")

    await button(page, "Chat").click()
    await canvas.say("Anybody there?")
    await expect(canvas.replies).to_have_text(["Anybody there?"])
    await expect(canvas.status(say)).to_contain_text("Completed")
    assert await page.evaluate("document.documentElement.scrollHeight === innerHeight")

    # The next message meets the workflow as it is on the canvas.
    await canvas.gate(await canvas.configure(say))
    await canvas.say("Still?")
    await expect(canvas.status(say)).to_contain_text("Pending")
    await page.reload()
    await button(page.locator(".interrupt-bubble"), "Allow").click()
    await expect(canvas.replies).to_have_text(["Anybody there?", "Still?"])
    await expect(canvas.edges).to_have_count(1)
    assert [file.name for file in studio.folder.iterdir()] == ["echo_echo.json"]


async def test_statuses_are_live_and_a_file_changes_only_where_it_was_edited(page, canvas, studio):
    async def compress(route):  # as nginx does, which makes an ETag weak
        reply = await route.fetch()
        await route.fulfill(
            response=reply, headers=reply.headers | {"etag": f"W/{reply.headers['etag']}"}
        )

    await page.route("**/workflows/flow", compress)
    file = await opened(canvas, studio, ORDER)
    await button(page, "Run").click()
    await button(page, "Start run").click()
    await expect(canvas.status("sure")).to_contain_text("Pending")
    await page.get_by_role("article").get_by_role("button").first.click()
    await expect(canvas.status("sum")).to_contain_text("Completed")
    await button(page, "Close").click()

    form = await canvas.configure("sum")
    await form.locator("#maxRetries").clear()
    await form.get_by_role("button", name="Add input").click()
    await form.locator("#dynamicInputs-0-name").fill("n")
    await page.keyboard.press("Control+s")
    await expect(canvas.node("sum").locator('[data-handleid="sum-input-n"]')).to_be_attached()
    await canvas.save()
    assert file.read_text() == ORDER.replace("maxRetries: 2", "dynamicInputs: ['n']")

    before = file.read_text()
    await canvas.move("say", 60)
    await canvas.save()
    added = file.read_text().removeprefix(before)
    assert (added.count("\n"), added.startswith("layout:\n  say: {x: ")) == (2, True)


async def test_an_agent_gets_its_tools_and_a_gate_its_approvers(page, canvas, studio):
    file = await opened(canvas, studio, "nodes: {helper: {type: agent, message: Hello}}")
    shop = await canvas.add("MCP tools", 60, 100)
    await canvas.fit()
    await canvas.connect(shop, "tool", "helper", "tool")
    form = await canvas.configure(shop)
    await form.get_by_label("Server").fill("shop")
    await canvas.add_name(form, "only", "refund")
    await canvas.gate(form)
    await canvas.add_name(form, "approvers", "group:finance")
    await expect(canvas.node(shop).locator('[data-handleid$="-timed_out"]')).to_be_attached()
    await canvas.save()

    stored = yaml.safe_load(file.read_text())
    assert stored["edges"] == [f"{shop}.tool -> helper.tool"]
    settings = [stored["nodes"][shop][key] for key in ("server", "only", "approvers")]
    assert settings == ["shop", ["refund"], ["group:finance"]]


async def test_a_table_is_sorted_and_a_prompts_notices_are_folded_away(page, canvas, studio):
    file = await opened(canvas, studio, "nodes: {sure: confirmation}")
    form = await canvas.configure("sure")
    await expect(form.locator("#remind_every")).to_be_hidden()
    await form.get_by_text("Notices and escalation").click()
    await canvas.add_name(form, "notify", "ops")
    await form.locator("#remind_every").fill("60")
    await canvas.add("Dataframe operations", 60, 100)
    await canvas.fit()
    form = await canvas.configure("dataframe_operations.1")
    await form.locator("#operation").select_option("sort")
    await canvas.add_name(form, "columns", "-amount")
    await canvas.save()

    assert yaml.safe_load(file.read_text())["nodes"] == {
        "sure": {"type": "confirmation", "notify": ["ops"], "remind_every": 60},
        "dataframe_operations.1": {
            "type": "dataframe_operations",
            "label": "Dataframe operations",
            "operation": "sort",
            "columns": ["-amount"],
        },
    }


async def test_a_save_and_a_download_keep_what_the_canvas_does_not_show(page, canvas, studio):
    unseen = {
        "labels": {"order": "order"},
        "concurrency": {"key": "order", "limit": 1},
        "triggers": [{"webhook": "stripe", "secret": "HOOK", "inputs": {"order": "payload.id"}}],
    }
    ports = "inputs: {order: sure.message}\noutputs: {total: sum.total}\n"
    file = await opened(canvas, studio, ORDER + ports + yaml.safe_dump(unseen))
    stored = load_workflow(file)
    await canvas.move("say", 60)
    async with page.expect_download() as download:
        await button(page, "Download").click()
    await button(page, "Save").click()
    await expect(canvas.state).to_have_text("Saved")

    downloaded = json.loads((await (await download.value).path()).read_text())
    for each in (parse_workflow(downloaded), load_workflow(file)):
        assert (each.settings, each.inputs, each.outputs) == (unseen, stored.inputs, stored.outputs)


async def test_a_save_over_a_colleagues_is_refused_and_loses_neither(page, canvas, studio):
    file = await opened(canvas, studio, ORDER)
    await canvas.move("say", 60)
    file.write_text(theirs := ORDER.replace("Ship it?", "Really?"))
    await button(page, "Save").click()
    await expect(page.get_by_role("alert").first).to_contain_text("someone else has changed")
    async with page.expect_download() as download:
        await button(page, "Download mine").click()
    assert "Ship it?" in (await (await download.value).path()).read_text()

    await button(page, "Discard mine").click()
    await expect(canvas.state).to_have_text("Saved")
    assert file.read_text() == theirs


async def test_a_viewer_sees_the_graph_and_no_button_that_would_be_refused(page, canvas, studio):
    await opened(canvas, studio, ORDER.replace("sure", "<img src=x>"), "audit-s3cret")
    await expect(canvas.edges).to_have_count(2)
    await expect(canvas.node("<img src=x>").locator("h3")).to_have_text("<img src=x>")
    await expect(page.locator("#tools button")).to_have_text(["Details", "Download"])


@pytest.fixture
async def company(temporal_server, tmp_path, page):
    """The page under a prefix, behind the company's sign-in."""
    listener, app = hosting.listen("127.0.0.1", 0), FastAPI()
    url = f"{hosting.url_of(listener)}/tools"
    with running_provider() as provider:
        provider.knows("u1", name="Dana", groups=["makers"])
        page.other_hosts.add(provider.url.removeprefix("http://"))
        sign_in = provider.settings | {"oidc_roles": {"makers": ["author"]}}
        plugin = FlowDropPlugin(settings=Settings(public_url=url, editor=BUILD, **sign_in))
        client = await Client.connect(temporal_server.address)
        app.mount("/tools", create_app(FlowDrop(client, plugin=plugin), tmp_path))
        async with hosting.serving(app, listener):
            yield url


@QUIET
async def test_changes_outlast_a_new_sign_in_at_the_provider(page, company, tmp_path):
    (file := tmp_path / "flow.yml").write_text(ORDER)
    canvas = Canvas(page)
    await page.goto(f"{company}/editor/?workflow=flow")
    await sign_in_as(page, "u1")
    await canvas.move("say", 60)

    await page.evaluate("sessionStorage.clear()")  # as if the sign-in had ended
    await page.evaluate("sessionStorage.setItem('token /tools/api/flowdrop/', 'expired')")
    await button(page, "Save").click()
    await sign_in_as(page, "u1")
    await expect(page).to_have_url(f"{company}/editor/?workflow=flow")
    await expect(canvas.state).to_have_text("Not saved")
    await canvas.save()
    assert file.read_text().startswith(f"{ORDER}layout:\n  say: ")

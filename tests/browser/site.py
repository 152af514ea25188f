"""A server to look at, and the ways in which tests find things on its pages."""

import json
import re
import uuid
from contextlib import asynccontextmanager
from urllib.parse import quote

import httpx
import yaml
from playwright.async_api import expect

from tests.support.forked import ForkedCli
from tests.support.runs import eventually

TOKENS = {
    "ops-s3cret": {"name": "ops", "roles": ["operator", "approver"]},
    "finance-s3cret": {"name": "finance", "roles": ["approver"]},
    "dana-s3cret": {"name": "dana", "roles": ["approver"], "groups": ["payables"]},
    "audit-s3cret": {"name": "audit", "roles": ["viewer"]},
}
COMPANY = "Sign in with your company account"
PHONE = {"width": 375, "height": 667}


class Site:
    def __init__(self, url, folder):
        self.url, self.folder = url, folder

    def store(self, document):
        """A workflow, as YAML or as data. Returns its id."""
        document = yaml.safe_load(document) if isinstance(document, str) else document
        document = {"id": f"flow_{uuid.uuid4().hex[:8]}", **document}
        (self.folder / f"{document['id']}.json").write_text(json.dumps(document))
        return document["id"]

    async def api(self, path, body=None, token="ops-s3cret"):
        method, headers = "GET" if body is None else "POST", {"Authorization": f"Bearer {token}"}
        async with httpx.AsyncClient(trust_env=False, verify=False, timeout=60) as http:
            url = f"{self.url}/api/flowdrop/{path}"
            reply = await http.request(method, url, json=body, headers=headers)
        assert reply.is_success, reply.text
        return reply.json()["data"]

    async def start(self, document, **body):
        launched = await self.api(f"workflows/{self.store(document)}/execute", body)
        return launched["execution_id"]

    async def ended(self, run):
        """Its result, once it has one."""

        async def result():
            found = await self.api(f"pipeline/{run}/result")
            return "execution_time" in found["metadata"] and found

        return await eventually(result)

    async def prompt_of(self, run):
        """The id of its first interrupt, once it has one."""
        return (await eventually(lambda: self.api(f"pipelines/{run}/interrupts")))[0]["id"]

    async def call_back(self, call, value):
        await self.api(call.json["callback_url"].partition("/api/flowdrop/")[2], {"value": value})

    async def open(self, page, place=""):
        await page.goto(f"{self.url}/console/#/{place}")
        await expect(page.locator("main:not([inert]) h1")).to_be_visible()

    async def watch(self, page, document, **body):
        """Start a run, and open its page."""
        run = await self.start(document, **body)
        await self.open(page, f"runs/{quote(run, safe='')}")
        return run


@asynccontextmanager
async def served(address, folder, *options, **settings):
    cli = ForkedCli(TEMPORAL_ADDRESS=address, FLOWDROP_HOME=folder / "home", **settings)
    async with cli.start("serve", "--port", 0, "--workflows", folder, *options) as process:
        await process.says("Serving")
        yield Site(re.search(r"http://127\.0\.0\.1:\d+", process.err)[0], folder)
        assert "Traceback" not in process.err, process.err


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def node(page, id):
    return page.locator(f"[data-node={json.dumps(id)}]")


def shown(page, card, title):
    """A value on the card `Job` or `Result`."""
    return page.get_by_role("region", name=card, exact=True).get_by_role("group", name=title)


def row(page, label):
    """The timeline's rows for a node."""
    rows = page.get_by_role("region", name="Timeline").get_by_role("button")
    return rows.filter(has=page.get_by_text(label, exact=True))


def prompt(page, message):
    """A card in the inbox."""
    return page.get_by_role("article", name=message, exact=True)


async def says(control, mistake):
    """The mistake is shown at this control, and read out with it."""
    await expect(control).to_have_attribute("aria-invalid", "true")
    await expect(control).to_have_accessible_description(re.compile(f"^{re.escape(mistake)}"))


async def fits_a_finger(page):
    """Nothing runs off the side, and all that can be pressed in the page is 44 px each way."""
    assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    small = """all => all.filter(each => Math.min(each.offsetWidth, each.offsetHeight) < 44)
        .map(each => each.outerHTML)"""
    controls = page.locator(":is(button, select, textarea, .field > input, .option, nav a):visible")
    assert await controls.count() and await controls.evaluate_all(small) == []


async def becomes(page, status):
    await expect(page.get_by_role("status", name="Status of the run")).to_have_text(status)


async def confirm(page, action, reason=None):
    await button(page, action).click()
    if reason:
        await page.get_by_role("dialog").get_by_label("Reason").fill(reason)
    await page.get_by_role("dialog").get_by_role("button", name=action).click()


async def sign_in(page, token):
    await page.get_by_label("Token").fill(token)
    await button(page, "Sign in").click()


async def signed_in(page, site):
    await site.open(page, "runs")
    await sign_in(page, "ops-s3cret")
    await expect(button(page, "Sign out")).to_be_visible()
    return page


async def second_tab(page, site):
    """A colleague's browser, at the same address."""
    other = await (await page.context.browser.new_context(locale="en-GB")).new_page()
    other.on("pageerror", lambda error: page.faults.append(error.stack))
    await (await signed_in(other, site)).goto(page.url)
    return other


def job(page):
    return page.get_by_role("region", name="Job", exact=True)


def fact(scope, name):
    return scope.locator(f".facts > div:has(> dt:text-is('{name}')) > dd")


async def follow_every_link(page):
    """Each link of the page's own leads to a page that can be shown."""
    links = await page.locator("main a[href^='#']").evaluate_all("all => all.map(a => a.href)")
    assert links
    for link in dict.fromkeys(links):
        await page.goto(link.partition("#")[0] + "#/nowhere")
        await expect(page.get_by_text("There is no such page.")).to_be_visible()
        await page.goto(link)
        await expect(page.locator("main:not([inert]) :is(.run, table)").first).to_be_visible()


async def sign_in_as(page, subject):
    await button(page, COMPANY).click()
    await page.get_by_placeholder("sub").fill(subject)
    await button(page, "Authorize").click()

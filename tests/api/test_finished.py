"""An outside platform launches runs, and polls for their ends."""

import uuid
from datetime import UTC, datetime, timedelta

import pytest

from flowdrop_temporal.client import finished
from tests.api.drafts import draft
from tests.api.server import TOKENS
from tests.support.runs import ends, eventually

rule = pytest.mark.rule
ECHO = "{inputs: {n: a.value}, outputs: {n: a.result}, nodes: {a: step}}"


@pytest.fixture(scope="module")
def options():
    limited = {"name": "guest", "roles": ["viewer"], "workflows": ["public*"]}
    return {"tokens": TOKENS | {"guest-s3cret": limited}}


class Platform:
    """Marks its runs with a label of its own, and keeps its cursor."""

    def __init__(self, api):
        self.api, self.source, self.cursor, self.pages = api, uuid.uuid4().hex, "", []

    async def launch(self, text=ECHO, id="flow", **body):
        return await self.api.launch(text, id, labels={"source": self.source}, **body)

    async def poll(self, role="viewer", **more):
        asked = {"label": f"source:{self.source}", "cursor": self.cursor} | more
        reply = (await self.api.send("GET /finished", role=role, params=asked)).json()
        self.cursor = reply["cursor"]
        self.pages += [reply] if reply["data"] or reply["has_more"] else []
        return reply["data"]

    async def collects(self, count, **more):
        rows = []

        async def has_all():
            rows.extend(await self.poll(**more))
            return len(rows) >= count

        await eventually(has_all)
        return rows

    async def ended(self, count):
        """Runs that end one after another, once Temporal lists them all."""
        for n in range(count):
            await ends(await self.launch(inputs={"n": n}))

        async def are_listed():
            page = await self.api.test.flowdrop.finished(labels={"source": self.source})
            return len(page.runs) == count

        await eventually(are_listed)


@pytest.fixture
def platform(api):
    return Platform(api)


def numbers(rows):
    return [row["outputs"]["n"] for row in rows]


@rule("OCX-2", "OCX-3", "OCX-7", "OCX-8")
async def test_each_end_of_its_own_runs_is_reported_once_under_the_launchs_id(api, platform, steps):
    assert await platform.poll() == []
    await ends(await api.launch(ECHO, "child"))  # which another caller has launched
    paused = await platform.launch("nodes: {sure: confirmation}")
    await api.resting(paused)
    steps.failures["bad"] = 1
    failed = await platform.launch("nodes: {bad: step}")
    parent = await platform.launch("nodes: {sub: 'workflow:child'}")
    settings = {"orchestrator_settings": {"type": "flowdrop_runtime:synchronous"}}
    await api("POST /workflows", draft("direct", metadata=settings), 201)
    launch = {"wait": True, "labels": {"source": platform.source}}
    direct = await api("POST /workflows/direct/execute", launch)

    rows = {row["pipeline_id"]: row for row in await platform.collects(3)}
    assert rows.keys() == {failed.id, parent.id, direct["execution_id"]}
    assert rows[direct["execution_id"]]["status"] == direct["status"] == "completed"
    assert (rows[failed.id]["status"], rows[failed.id]["error"]["code"]) == ("failed", "down")

    await paused.cancel()
    [row] = await platform.collects(1)
    assert (row["id"], row["status"], await platform.poll()) == (paused.id, "cancelled", [])


@rule("OCX-9")
@pytest.mark.parametrize("lag", [0, 60], ids=["long ago", "just now"])
async def test_a_backlog_is_drained_in_pages_oldest_first(platform, monkeypatch, lag):
    monkeypatch.setattr(finished, "MAX_LAG", timedelta(seconds=lag))
    await platform.ended(5)
    assert numbers(await platform.poll(limit=2)) == [3, 4]

    monkeypatch.setattr(finished, "WINDOW", 3)
    platform.cursor = (datetime.now(UTC) - timedelta(hours=1)).isoformat()
    pages = [numbers(await platform.poll(limit=2)) for _ in range(4)]
    assert pages == [[0, 1], [2, 3], [4], []]
    assert [page["has_more"] for page in platform.pages] == [False, True, True, False]


@rule("OCX-8")
async def test_a_run_that_temporal_lists_late_is_not_stepped_over(api, platform):
    await platform.poll()
    for id in ("late", "public"):
        await ends(await platform.launch(id=id))
    # This token's polls miss the earlier run, as they would if Temporal had yet to list it.
    assert [row["workflow_id"] for row in await platform.collects(1, role="guest")] == ["public"]
    assert [row["workflow_id"] for row in await platform.collects(1)] == ["late"]


async def test_runs_that_would_make_a_cursor_too_long_come_later(platform, monkeypatch):
    await platform.poll()
    await platform.ended(3)
    monkeypatch.setattr(finished, "MAX_DIGESTS", 2)
    assert numbers(await platform.poll()) == [0, 1]
    assert await platform.poll() == []
    monkeypatch.setattr(finished, "MAX_LAG", timedelta())
    assert numbers(await platform.poll()) == [2]
    assert platform.cursor.endswith(".")


@rule("OCX-9")
async def test_a_cursor_or_a_filter_that_is_not_understood_is_refused(api):
    assert await api.refusal("GET /finished?cursor=undefined") == (400, "INVALID_INPUT")
    assert await api.refusal("GET /finished?since=1") == (400, "MALFORMED")
    assert await api("GET /finished?cursor=9999-12-31") == []

"""`ETag` and `If-Match`: no save undoes another that its author has not seen."""

import asyncio

import pytest

from flowdrop_temporal.api.store import writing
from tests.api.drafts import draft
from tests.api.server import operations

CHANGED = (412, "PRECONDITION_FAILED")


async def tag_of(api):
    return (await api.send("GET /workflows/flow")).headers["ETag"]


async def test_each_reply_has_the_tag_for_the_next_save(api):
    tag = (await api.send("POST /workflows", draft())).headers["ETag"]
    assert tag == await tag_of(api)
    saved = await api.send("PUT /workflows/flow", draft(), headers={"If-Match": tag})
    assert tag != saved.headers["ETag"] == await tag_of(api)

    before = api.files()
    for request in ("PUT /workflows/flow", "DELETE /workflows/flow"):
        assert await api.refusal(request, {"name": "B"}, headers={"If-Match": tag}) == CHANGED
    assert api.files() == before
    await api("DELETE /workflows/flow", headers={"If-Match": saved.headers["ETag"]})
    gone = await api.refusal("PUT /workflows/flow", draft(), headers={"If-Match": "*"})
    assert gone == (404, "NOT_FOUND")


@pytest.mark.parametrize(
    ("header", "status"),
    [("*", 200), ('"a,*", W/"b" ,{}', 200), ("W/{}", 412), ('"*"', 412), ("", 412), ("7", 412)],
)
async def test_the_forms_of_the_header(api, header, status):
    await api("POST /workflows", draft(), 201)
    headers = {"If-Match": header.format(await tag_of(api))}
    assert (await api.send("PUT /workflows/flow", draft(), headers=headers)).status_code == status


@pytest.mark.parametrize("edited", ["nodes: {b: step}", "nodes: {a: step} # keep this"])
async def test_an_edit_of_the_file_is_not_overwritten(api, edited):
    (file := api.folder / "flow.yml").write_text("nodes: {a: step}")
    headers = {"If-Match": await tag_of(api)}
    file.write_text(edited)
    assert await api.refusal("PUT /workflows/flow", {"name": "A"}, headers=headers) == CHANGED
    assert api.files() == {"flow.yml": edited.encode()}


async def test_an_edit_while_the_save_is_being_checked_is_not_overwritten(api, monkeypatch):
    (file := api.folder / "flow.yml").write_text("nodes: {a: step}")
    headers, amended = {"If-Match": await tag_of(api)}, writing.amended

    def edit_meanwhile(*arguments):
        file.write_text("nodes: {other: step}")
        return amended(*arguments)

    monkeypatch.setattr(writing, "amended", edit_meanwhile)
    assert await api.refusal("PUT /workflows/flow", {"name": "A"}, headers=headers) == CHANGED
    assert api.files() == {"flow.yml": b"nodes: {other: step}"}


async def test_of_simultaneous_saves_at_two_servers_one_wins(own_api, steps):
    async with own_api(nodes=[steps.node]) as one, own_api(nodes=[steps.node]) as other:
        await one("POST /workflows", draft(), 201)
        for _ in range(10):
            headers = {"If-Match": await tag_of(other)}
            replies = await asyncio.gather(
                *(
                    api.send("PUT /workflows/flow", {"name": f"Save {n}"}, headers=headers)
                    for n, api in enumerate([one, other] * 4)
                )
            )
            assert sorted(each.status_code for each in replies) == [200] + [412] * 7
            [winner] = (each for each in replies if each.is_success)
            assert winner.headers["ETag"] == await tag_of(one)
            assert winner.json()["data"] == await other("GET /workflows/flow")
        assert list(one.files()) == ["flow.json"]


async def test_a_page_of_another_origin_can_read_the_tag_and_send_it(own_api, steps):
    page = {"Origin": "https://editor.example"}
    asking = {"Access-Control-Request-Method": "PUT", "Access-Control-Request-Headers": "if-match"}
    async with own_api(nodes=[steps.node], cors_origins=[page["Origin"]]) as api:
        created = await api.send("POST /workflows", draft(), headers=page)
        allowed = await api.http.options("/workflows/flow", headers=page | asking)
    assert "ETag" in created.headers["Access-Control-Expose-Headers"] and created.headers["ETag"]
    assert allowed.headers["Access-Control-Allow-Headers"] == "if-match"


def test_the_document_describes_them(api):
    read, *writes = (
        operations(api.document)[f"{method} /api/flowdrop/workflows/{{id}}"]
        for method in ("GET", "PUT", "DELETE")
    )
    assert "ETag" in read["responses"]["200"]["headers"]
    for each in writes:
        assert "412" in each["responses"]
        assert "if-match" in [parameter["name"] for parameter in each["parameters"]]

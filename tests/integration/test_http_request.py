import asyncio
import gzip
import re

import pytest

from tests.support.flows import flow
from tests.support.runs import ends, histories

SECRET = "s3cret/+key"


def requesting(url, more=""):
    return flow(f"""
        outputs: {{status: it.status_code, json: it.json, body: it.body, url: it.url}}
        nodes: {{it: {{type: http_request, url: "{url}", {more}}}}}
    """)


def replying(*arguments, **options):
    async def handler(call):
        call.reply(*arguments, **options)

    return handler


async def test_json_goes_out_and_comes_back(test, remote):
    remote.on("/", replying(201, b'{"z": 1, "a": "\xc3\xbc"}'))
    run = await test.start(requesting(remote.url, "method: POST, body: {n: 1}, headers: {X-N: 2}"))
    outputs = (await ends(run)).outputs
    assert (outputs["status"], repr(outputs["json"])) == (201, "{'z': 1, 'a': 'ü'}")
    [call] = remote.calls
    assert (call.method, call.json, call.headers["x-n"]) == ("POST", {"n": 1}, "2")
    assert call.headers["content-type"] == "application/json"


@pytest.mark.parametrize(
    ("charset", "body"), [("iso-8859-1", b'"\xfc"'), ("utf-8", b'\xef\xbb\xbf"\xc3\xbc"')]
)
async def test_json_is_read_by_its_character_set(test, remote, charset, body):
    headers = {"content-type": f"application/json; charset={charset}"}
    remote.on("/", replying(body=body, headers=headers))
    assert (await ends(await test.start(requesting(remote.url)))).outputs["json"] == "ü"


async def test_an_error_status_is_an_output_unless_the_node_opts_to_fail(test, remote):
    remote.on("/", replying(404, b"gone"))
    outputs = (await ends(await test.start(requesting(remote.url)))).outputs
    assert (outputs["status"], outputs["body"], outputs["json"]) == (404, "gone", None)

    strict = requesting(remote.url, "fail_on_error_status: true, maxRetries: 2")
    assert (await ends(await test.start(strict), "failed")).metadata["error"]["code"] == (
        "http_status"
    )
    assert len(remote.calls) == 2  # a 404 is not retried


async def test_a_retry_keeps_its_idempotency_key_and_its_trace(test, remote):
    remote.on("/", replying(503))
    workflow = requesting(remote.url, "fail_on_error_status: true, maxRetries: 1")
    for _ in range(2):
        await ends(await test.start(workflow), "failed")

    keys = [call.headers["idempotency-key"] for call in remote.calls]
    parents = [call.headers["traceparent"] for call in remote.calls]
    traces = [re.fullmatch(r"00-(\w{32})-\w{16}-\w\w", each)[1] for each in parents]
    assert keys[0] == keys[1] != keys[2] == keys[3]
    assert traces[0] == traces[1] != traces[2] == traces[3]


@pytest.mark.parametrize("fault", [False, True])
async def test_secrets_reach_the_remote_and_stay_out_of_history(test, remote, monkeypatch, fault):
    monkeypatch.setenv("FLOWDROP_SECRET_KEY", SECRET)

    async def echo(call):
        said = f"{call.target} {call.headers}".encode()
        call.writer.write(b"NOT HTTP " + said + b"\r\n\r\n") if fault else call.reply(body=said)

    remote.on("/", echo)
    url = f"http://me:${{{{ secrets.PASSWORD }}}}@{remote.host}/?key=${{{{ secrets.KEY }}}}"
    monkeypatch.setenv("FLOWDROP_SECRET_PASSWORD", "hunter2")
    run = await test.start(requesting(url, 'headers: {x-key: "${{ secrets.KEY }}"}'))
    result = await ends(run, "failed" if fault else "completed")

    [call] = remote.calls
    login = call.headers["authorization"].removeprefix("Basic ")
    assert (call.headers["x-key"], login) == (SECRET, "bWU6aHVudGVyMg==")
    [history] = await histories(test.flowdrop)
    recorded = repr(result).encode() + b"".join(e.SerializeToString() for e in history.events)
    assert b"<secret>" in recorded
    assert [each for each in ("s3cret", "hunter2", login) if each.encode() in recorded] == []


@pytest.mark.rule("NET-1")
async def test_a_refusal_follows_the_error_edge_or_fails_the_run(flowdrop_test, remote):
    handled = flow(f"""
        nodes: {{it: {{type: http_request, url: "{remote.url}"}}, sorry: text_input}}
        edges: [it.error -> sorry.trigger]
    """)
    async with flowdrop_test() as test:
        assert "sorry" in (await ends(await test.start(handled))).results
        result = await ends(await test.start(requesting(remote.url)), "failed")
        assert (result.metadata["error"]["code"], remote.connections) == ("address_refused", 0)
        await ends(await test.start(requesting(remote.url, "allow_internal_requests: true")))


async def test_a_remote_that_drips_or_sends_a_bomb_fails_the_job(test, remote):
    async def drip(call):
        call.writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while not call.writer.is_closing():
            call.writer.write(b"x")
            await asyncio.sleep(0.01)

    bomb = gzip.compress(bytes(20_000_000))
    remote.on("/timeout", drip)
    remote.on("/reply_too_large", replying(body=bomb, headers={"content-encoding": "gzip"}))
    for code, more in (("timeout", "timeout: 0.3"), ("reply_too_large", "")):
        run = await test.start(requesting(f"{remote.url}/{code}", more))
        assert (await ends(run, "failed")).metadata["error"]["code"] == code

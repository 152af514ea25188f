import asyncio
import gzip
import re
from base64 import b64encode

import pytest

from tests.support.flows import flow
from tests.support.remote import Remote
from tests.support.runs import ends, eventually, histories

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
        if fault:
            call.writer.write(b"NOT HTTP " + said + b"\r\n\r\n")
        else:
            call.reply(body=said, headers={"content-type": "text/plain"})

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


@pytest.mark.parametrize("type", ["http_request", "call_and_wait"])
async def test_a_launch_cannot_choose_another_internal_address(
    flowdrop_test, remote, type, monkeypatch
):
    monkeypatch.setenv("FLOWDROP_VAR_SHOP", remote.url)

    def calling(setting):
        node = f"{{type: {type}, allow_internal_requests: true, {setting}}}"
        return flow(f"{{inputs: {{url: it.url}}, nodes: {{it: {node}}}}}")

    async with flowdrop_test() as test:
        for setting in ("", "url: 'http://inside.test'", "url: '${{ secrets.UNSET }}'"):
            run = await test.start(calling(setting), {"url": remote.url})
            error = (await ends(run, "failed")).metadata["error"]
            assert (error["code"], remote.connections) == ("address_refused", 0)
        await test.start(calling("url: '${{ vars.SHOP }}'"), {"url": f"{remote.url}/orders/7"})
        assert await remote.call("/orders/7")


async def test_a_retry_waits_as_long_as_the_remote_asks(test, remote):
    remote.on("/", replying(429, headers={"retry-after": "600"}))
    run = await test.start(requesting(remote.url, "fail_on_error_status: true, maxRetries: 1"))

    async def timers():
        history = await test.flowdrop.client.get_workflow_handle(run.id).fetch_history()
        started = (each.timer_started_event_attributes for each in history.events)
        return [each for each in started if 590 < each.start_to_fire_timeout.seconds <= 600]

    await eventually(timers)
    await run.cancel()
    await ends(run, "cancelled")
    assert len(remote.calls) == 1


async def test_a_file_is_sent_on_whole_with_a_query(test, remote):
    image = bytes(range(256))
    remote.on("/a.png", replying(body=image, headers={"content-type": "image/png"}))
    workflow = flow(f"""
        inputs: {{query: send.query}}
        nodes:
          get: {{type: http_request, url: "{remote.url}/a.png"}}
          send: {{type: http_request, url: "{remote.url}/b?v=1", method: DELETE}}
        edges: [get.body -> send.body]
    """)
    result = await ends(await test.start(workflow, {"query": {"name": "a&b c"}}))
    file = {"$type": "file", "filename": "a.png", "content_type": "image/png", "size": 256}
    assert result.results["get"]["body"] == file | {"base64": b64encode(image).decode()}
    [call] = remote.calls_to("/b")
    assert (call.body, call.headers["content-type"]) == (image, "image/png")
    assert call.query == "v=1&name=a%26b%20c"


@pytest.mark.parametrize(
    ("status", "content_type", "body", "ports", "json"),
    [
        (200, "application/json", b'{"total": 4', "json body", "fails"),
        (200, "application/json", b'{"total": 4', "body", None),
        (201, "application/problem+json", b"[NaN]", "json", "fails"),
        (200, "application/json", b"[" * 70 + b"]" * 70, "json", "fails"),
        (200, "application/json", b'["caf\xe9"]', "json", "fails"),
        (200, "text/html", b"<p>Please sign in", "json", "fails"),
        (200, "text/html", b"<p>Please sign in", "json body", None),
        (200, "text/plain", b'{"total": 4}', "json", {"total": 4}),
        (200, "text/plain", b"OK", "json", None),
        (200, "application/json", b"", "json", None),
        (502, "application/json", b"<p>Bad gateway", "json", None),
    ],
    ids=lambda each: str(each)[:16],
)
async def test_json_that_is_used_and_cannot_be_read_fails_the_job(
    test, remote, status, content_type, body, ports, json
):
    remote.on("/", replying(status, body, {"content-type": content_type}))
    outputs = ", ".join(f"{port}: it.{port}" for port in ports.split())
    nodes = f"{{it: {{type: http_request, url: '{remote.url}'}}}}"
    run = await test.start(flow(f"{{outputs: {{{outputs}}}, nodes: {nodes}}}"))
    if json == "fails":
        assert (await ends(run, "failed")).metadata["error"]["code"] == "invalid_json"
    else:
        assert (await ends(run)).results["it"]["json"] == json


@pytest.mark.parametrize("secret", [SECRET, "4711"])
async def test_a_secret_in_a_file_is_sent_on_but_not_stored(test, remote, monkeypatch, secret):
    monkeypatch.setenv("FLOWDROP_SECRET_KEY", secret)
    image = b"".join(b"\xff" * gap + secret.encode() for gap in (1, 2, 3, 4))
    remote.on("/a", replying(body=image, headers={"content-type": "image/png"}))
    workflow = flow(f"""
        nodes:
          get: {{type: http_request, url: "{remote.url}/a", query: {{k: "${{{{ secrets.KEY }}}}"}}}}
          put: {{type: http_request, url: "{remote.url}/b", method: PUT}}
        edges: [get.body -> put.body]
    """)
    shown = (await ends(await test.start(workflow))).results["get"]
    assert (shown["body"]["base64"].count("<secret>"), shown["url"][-10:]) == (4, "k=<secret>")
    assert remote.calls[1].body == image
    [history] = await histories(test.flowdrop)
    assert all(b64encode(image) not in each.SerializeToString() for each in history.events)


async def test_a_body_with_a_secret_follows_no_redirect_elsewhere(working, remote, monkeypatch):
    monkeypatch.setenv("FLOWDROP_SECRET_KEY", SECRET)
    async with Remote() as other, working() as test:
        remote.on("/", replying(307, headers={"location": other.url}))
        workflow = requesting(remote.url, 'method: POST, body: {key: "${{ secrets.KEY }}"}')
        error = (await ends(await test.start(workflow), "failed")).metadata["error"]
        assert (error["code"], other.connections) == ("redirect_refused", 0)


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


async def test_text_in_an_unnamed_character_set_is_a_file_until_encoding_names_it(test, remote):
    body = '["日本語"]'.encode("shift_jis")
    remote.on("/", replying(body=body, headers={"content-type": "text/plain"}))
    outputs = (await ends(await test.start(requesting(remote.url)))).outputs
    assert outputs["body"]["base64"] == b64encode(body).decode()

    outputs = (await ends(await test.start(requesting(remote.url, "encoding: shift_jis")))).outputs
    assert (outputs["body"], outputs["json"]) == ('["日本語"]', ["日本語"])

    failed = await ends(await test.start(requesting(remote.url, "encoding: japanese")), "failed")
    assert (failed.metadata["error"]["code"], len(remote.calls)) == ("validation", 2)

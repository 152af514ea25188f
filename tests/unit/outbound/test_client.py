import asyncio
import socket
import ssl
from ipaddress import ip_address

import httpx
import pytest
import trustme

from flowdrop_temporal import NodeError, SettingsError
from flowdrop_temporal.outbound import InternalAccess, Outbound
from tests.support.remote import Remote


def redirect(remote, path, location, status=302):
    async def handler(call):
        call.reply(status, headers={"location": location})

    remote.on(path, handler)


async def failure(call):
    with pytest.raises(NodeError) as caught:
        await call
    return caught.value


@pytest.mark.rule("NET-1")
@pytest.mark.parametrize("host", ["127.0.0.1", "shop.test", "2130706433", "[::ffff:127.0.0.1]"])
async def test_a_private_address_is_refused_and_not_dialled(guarded, remote, host):
    error = await failure(guarded().send("GET", f"http://{host}:{remote.port}/"))
    assert (error.code, error.retryable, remote.connections) == ("address_refused", False, 0)
    assert str(error).endswith("FLOWDROP_TRUSTED_HOSTS")


@pytest.mark.rule("NET-1")
@pytest.mark.parametrize(
    "url",
    ["", "shop.test", "ftp://shop.test", "file:///x", "http://", "http://a:70000", "http://a\n/b"],
)
async def test_only_http_and_https_pass(guarded, lookups, url):
    error = await failure(guarded().check(url, internal=InternalAccess(True, url)))
    assert (error.code, lookups) == ("address_refused", [])


@pytest.mark.rule("NET-1")
async def test_one_private_address_among_several_refuses_the_name(guarded):
    async def resolve(host, port):
        return [ip_address("127.0.0.1"), ip_address("::1")]

    await guarded("127.0.0.1", "::1", resolve=resolve).check("http://shop.test")
    error = await failure(guarded("127.0.0.1", resolve=resolve).check("http://shop.test"))
    assert error.code == "address_refused"


@pytest.mark.rule("NET-1")
async def test_it_connects_to_the_address_that_it_checked(guarded, remote, lookups):
    await guarded("shop.test").send("GET", f"http://shop.test:{remote.port}/a?b=c#d")
    [call] = remote.calls
    assert (call.target, call.headers["host"]) == ("/a?b=c", f"shop.test:{remote.port}")
    assert lookups == ["shop.test"]


async def test_a_name_that_does_not_resolve_can_be_retried(guarded):
    async def resolve(host, port):
        raise socket.gaierror

    error = await failure(guarded(resolve=resolve).check("http://shop.test"))
    assert (str(error), error.retryable) == ("shop.test does not resolve", True)


@pytest.mark.rule("NET-2")
async def test_every_hop_is_checked(guarded, remote, other):
    redirect(remote, "/1", f"http://cdn.test:{remote.port}/2")
    redirect(remote, "/2", f"http://inside.test:{other.port}/3")
    url = f"http://shop.test:{remote.port}/1"

    error = await failure(guarded("shop.test", "cdn.test").send("GET", url))
    assert (error.code, len(remote.calls), other.connections) == ("address_refused", 2, 0)

    reply = await guarded("shop.test", "cdn.test", "inside.test").send("GET", url, max_bytes=9)
    assert (reply.url, reply.text) == (f"http://inside.test:{other.port}/3", "{}")


@pytest.mark.rule("NET-3")
async def test_a_node_may_call_the_internal_host_that_it_names_and_no_other(guarded, remote, other):
    internal = InternalAccess(True, f"{remote.url}/named")
    redirect(remote, "/same", "/2")
    redirect(remote, "/port", other.url)
    redirect(remote, "/host", f"http://inside.test:{remote.port}/never")
    assert (await guarded().send("GET", f"{remote.url}/same", internal=internal)).status == 200

    for url in (f"{remote.url}/port", f"{remote.url}/host", other.url):
        error = await failure(guarded().send("GET", url, internal=internal))
        assert (error.code, "CHANGELOG.md" in str(error)) == ("address_refused", True)
    await failure(
        guarded(allow_internal=False).send("GET", f"{remote.url}/never", internal=internal)
    )
    assert (other.connections, remote.calls_to("/never")) == (0, [])


@pytest.mark.rule("NET-1")
@pytest.mark.parametrize(
    ("named", "address", "refusal"),
    [
        ("HTTP://Inside.test.:80/other", "10.0.0.5", None),
        ("http://inside.test", "fd12::a9fe:1", None),
        ("http://inside.test", "::1", None),
        ("https://inside.test", "10.0.0.5", "only for the host and port"),
        ("http://inside.test@other.test", "10.0.0.5", "only for the host and port"),
        ("", "10.0.0.5", "only for the host and port"),
        *[
            ("http://inside.test", each, "link-local")
            for each in (
                *("169.254.0.7", "fe80::1", "fe80::1%eth0", "::ffff:169.254.0.7"),
                *("64:ff9b::a9fe:7", "2002:a9fe:7::", "fd00:ec2::254", "100.100.100.200"),
            )
        ],
    ],
)
def test_what_allow_internal_requests_holds_for(named, address, refusal):
    url, addresses = httpx.URL("http://inside.test/x"), [ip_address(address)]
    said = Outbound().refusal(url, addresses, InternalAccess(True, named))
    assert refusal in said if refusal else said is None
    assert Outbound(trusted_hosts=["inside.test"]).refusal(url, addresses, None) is None


@pytest.mark.rule("NET-3")
@pytest.mark.parametrize("internal", [False, True])
async def test_five_redirects_are_followed_and_no_more(guarded, remote, internal):
    for hop in range(6):
        redirect(remote, f"/{hop}", f"/{hop + 1}")
    client, internal = guarded(remote.host), InternalAccess(internal, remote.url)
    error = await failure(client.send("GET", f"{remote.url}/0", internal=internal))
    assert (error.code, remote.calls_to("/6")) == ("too_many_redirects", [])
    assert (await client.send("GET", f"{remote.url}/1", internal=internal)).url.endswith("/6")


@pytest.mark.rule("NET-3")
@pytest.mark.parametrize("status", [302, 303])
async def test_a_redirected_post_becomes_a_get_with_no_referrer(guarded, remote, status):
    redirect(remote, "/1", "/2", status)
    headers = {"Content-Type": "text/plain"}
    await guarded(remote.host).send("POST", f"{remote.url}/1?k=v", headers=headers, body=b"order")
    second = remote.calls[1]
    assert (second.method, second.target, second.body) == ("GET", "/2", b"")
    assert not {"referer", "content-type"} & set(second.headers)


@pytest.mark.parametrize("status", [307, 308])
async def test_307_and_308_keep_the_method_and_the_body(guarded, remote, other, status):
    redirect(remote, "/1", f"{other.url}/2", status)
    kept = {"content-type": "text/plain", "idempotency-key": "k"}
    request = {"headers": kept | {"authorization": "Bearer t"}, "body": b"order"}
    await failure(guarded(remote.host).send("POST", f"{remote.url}/1", **request))
    await guarded(remote.host, other.host).send("POST", f"{remote.url}/1", **request)
    [call] = other.calls
    assert (call.method, call.body, "authorization" in call.headers) == ("POST", b"order", False)
    assert kept.items() <= call.headers.items()


@pytest.mark.parametrize("status", [301, 302])
async def test_a_post_does_not_lose_its_body_to_another_spelling_of_its_address(
    guarded, remote, status
):
    redirect(remote, "/slash", "/slash/", status)
    redirect(remote, "/host", f"http://www.shop.test:{remote.port}/host", status)
    for path in ("/slash", "/host"):
        error = await failure(guarded("127.0.0.1").send("POST", remote.url + path, body=b"order"))
        assert error.code == "redirect_refused"
    assert [call.method for call in remote.calls] == ["POST", "POST"]


async def test_a_post_follows_a_301_only_if_it_has_no_body_to_lose(guarded, remote):
    redirect(remote, "/v1/orders", "/v2/orders", 301)
    client, url = guarded(remote.host), f"{remote.url}/v1/orders"
    assert (await failure(client.send("POST", url, body=b"order"))).code == "redirect_refused"
    await client.send("POST", url)
    assert [call.method for call in remote.calls] == ["POST", "POST", "GET"]


@pytest.mark.rule("NET-3")
@pytest.mark.parametrize("location", ["ftp://shop.test/", "file:///x", "http://a:x", "data:,x"])
async def test_a_hop_is_http_or_https(guarded, remote, location):
    redirect(remote, "/", location)
    assert (await failure(guarded(remote.host).send("GET", remote.url))).code == ("address_refused")


@pytest.mark.parametrize("elsewhere", ["host", "port"])
async def test_credentials_never_cross_origins(guarded, remote, other, elsewhere):
    home = f"shop.test:{remote.port}"
    away = f"cdn.test:{remote.port}" if elsewhere == "host" else f"shop.test:{other.port}"
    redirect(remote, "/1", "/2")
    redirect(remote, "/2", f"http://{away}/3")
    for server in (remote, other):
        redirect(server, "/3", f"http://{home}/4")
    headers = {"X-Api-Key": "k", "Cookie": "c=1", "traceparent": "t"}

    reply = await guarded(home, away).send("GET", f"http://me:pw@{home}/1", headers=headers)

    sent = {call.path: call.headers for call in remote.calls + other.calls}
    credentials = {"authorization": "Basic bWU6cHc=", "x-api-key": "k", "cookie": "c=1"}
    assert credentials.items() <= sent["/2"].items()
    assert not credentials.keys() & {*sent["/3"], *sent["/4"]}
    assert (sent["/3"]["traceparent"], reply.url) == ("t", f"http://{home}/4")


async def test_cookies_are_not_kept_for_the_next_call(guarded, remote):
    async def log_in(call):
        call.reply(headers={"set-cookie": ["a=1", "b=2"]})

    remote.on("/", log_in)
    client = guarded(remote.host)
    assert (await client.send("GET", remote.url)).headers["set-cookie"] == ["a=1", "b=2"]
    await client.send("GET", remote.url)
    assert ("cookie" in remote.calls[1].headers, remote.connections) == (False, 1)


@pytest.mark.parametrize("headers", [{"x": "a\r\nevil: 1"}, {"x y": "1"}, {"x": "\ud800"}])
async def test_a_header_cannot_add_lines(guarded, remote, headers):
    error = await failure(guarded(remote.host).send("GET", remote.url, headers=headers))
    assert (error.code, remote.calls) == ("invalid_request", [])


@pytest.mark.rule("NET-1")
async def test_tls_is_verified_against_the_name_while_pinned(guarded):
    async def resolve(host, port):
        return [ip_address("127.0.0.1")]

    authority = trustme.CA()
    server, trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("shop.test", "127.0.0.1").configure_cert(server)
    authority.configure_trust(trusting)
    async with Remote(ssl=server) as remote:
        client = guarded(remote.host, ssl_context=trusting, resolve=resolve)
        assert (await client.send("GET", f"https://shop.test:{remote.port}")).status == 200
        # The same address, with a connection to it open and a certificate that names it.
        wrong_name = await failure(client.send("GET", f"https://bank.test:{remote.port}"))
        unknown = await failure(guarded(remote.host).send("GET", remote.url))
    assert "not valid for 'bank.test'" in str(wrong_name)
    assert "CERTIFICATE_VERIFY_FAILED" in str(unknown)
    assert len(remote.calls) == 1


async def test_proxy_variables_are_ignored(guarded, remote, other, monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, other.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    await guarded(remote.host).send("GET", remote.url)
    assert (len(remote.calls), other.connections) == (1, 0)


async def test_an_egress_proxy_gets_only_what_passed_the_check(guarded, remote, other):
    client = guarded("shop.test", proxy=f"http://me:pw@{other.host}")
    await client.send("GET", f"http://shop.test:{remote.port}/a")
    await failure(client.send("GET", f"http://inside.test:{remote.port}/a"))
    [call] = other.calls
    assert (call.target, call.headers["host"]) == (f"{remote.url}/a", f"shop.test:{remote.port}")
    assert (call.headers["proxy-authorization"], remote.connections) == ("Basic bWU6cHc=", 0)


@pytest.mark.parametrize("proxy", ["socks5://me:pw@proxy.test", "proxy.test:3128", "http://"])
def test_a_malformed_egress_proxy_is_refused(guarded, proxy):
    with pytest.raises(SettingsError, match="FLOWDROP_EGRESS_PROXY must be an http or https"):
        guarded(proxy=proxy)


async def test_a_network_error_can_be_retried_and_names_no_credential(guarded, remote):
    async def hang_up(call):
        call.hang_up()

    remote.on("/", hang_up)
    error = await failure(guarded(remote.host).send("GET", f"http://me:pw@{remote.host}/?k=pw"))
    assert (error.code, error.retryable, "pw" in str(error)) == ("network_error", True, False)


async def test_slow_calls_do_not_hold_up_others(guarded, remote):
    remote.hold("/slow")
    client = guarded(remote.host)
    slow = asyncio.gather(*(client.send("GET", f"{remote.url}/slow") for _ in range(120)))
    await remote.call("/slow", 120)
    assert (await client.send("GET", remote.url)).status == 200
    for call in remote.calls_to("/slow"):
        call.reply(202)
    assert {reply.status for reply in await slow} == {202}

"""Checks every hop's address, and connects to the address that it checked.

It uses httpx's transport rather than its client, which would keep cookies from one run for the
next, read proxies from the environment, and log addresses that hold credentials.
"""

import asyncio
import base64
import socket
import ssl
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import cached_property
from ipaddress import ip_address
from typing import Self

import httpx

from flowdrop_temporal.errors import NodeError, SettingsError
from flowdrop_temporal.outbound.addresses import Address, Trust, is_public, literal
from flowdrop_temporal.outbound.bodies import as_text, discard_body, read_body
from flowdrop_temporal.outbound.replies import Reply
from flowdrop_temporal.settings import Settings

Resolver = Callable[[str, int], Awaitable[Sequence[Address]]]

MAX_REDIRECTS = 5
POOLED_HOSTS = 256

_OWN_HEADERS = {"accept": "*/*", "accept-encoding": "gzip", "user-agent": "flowdrop-temporal"}
_FRAMING = ("host", "content-length", "transfer-encoding")
_CROSS_ORIGINS = (*_OWN_HEADERS, "accept-language", "content-type", "traceparent", "tracestate")


async def resolve_by_system(host: str, port: int) -> list[Address]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ip_address(each[4][0]) for each in found))


class Outbound:
    def __init__(
        self,
        *,
        trusted_hosts: Iterable[str] = (),
        allow_internal: bool = True,
        proxy: str | None = None,
        ssl_context: ssl.SSLContext | None = None,
        resolve: Resolver = resolve_by_system,
    ) -> None:
        self._trust, self._allow_internal = Trust(trusted_hosts), allow_internal
        self._ssl_context, self._resolve = ssl_context, resolve
        try:
            self._proxy = httpx.Proxy(_parsed(proxy)) if proxy else None
        except NodeError:
            raise SettingsError("FLOWDROP_EGRESS_PROXY must be an http or https address") from None
        # By name: a connection that was verified for one name must not serve another.
        self._pools: dict[str, httpx.AsyncHTTPTransport] = {}

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(
            trusted_hosts=settings.trusted_hosts,
            allow_internal=settings.allow_internal,
            proxy=settings.egress_proxy.get_secret_value() if settings.egress_proxy else None,
        )

    async def aclose(self) -> None:
        pools, self._pools = self._pools, {}
        for pool in pools.values():
            await pool.aclose()

    async def check(self, url: str, *, internal: bool | None = None) -> None:
        """NET-1. Raises `NodeError` if the address may not be dialled.

        `internal` is a node's `allow_internal_requests`, or `None` where there is no such setting.
        """
        await self._addresses(_parsed(url), internal)

    async def send(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] = {},
        body: bytes | None = None,
        timeout: float = 30,
        internal: bool | None = None,
        follow_redirects: bool = True,
        max_bytes: int | None = None,
    ) -> Reply:
        """`timeout` covers all hops and the body. Without `max_bytes`, the body is not kept."""
        target = _parsed(url)
        sent = _OWN_HEADERS | {name.lower(): value for name, value in headers.items()}
        if login := login_of(url):
            sent.setdefault("authorization", f"Basic {login}")
        try:
            async with asyncio.timeout(timeout):
                for _ in range(MAX_REDIRECTS + 1):
                    reply = await self._hop(method, target, sent, body, internal, max_bytes)
                    location = reply.headers.get("location")
                    if not (follow_redirects and location and _is_redirect(reply.status)):
                        return reply
                    previous, target = target, _parsed(location[0], base=target)
                    if not _is_same_origin(previous, target):
                        sent = {name: sent[name] for name in sent if name in _CROSS_ORIGINS}
                    if method == "POST" or (reply.status == 303 and method != "HEAD"):  # NET-3
                        method, body = "GET", None
                        sent.pop("content-type", None)
        except TimeoutError:
            message = f"{target.host} gave no whole reply within {timeout:g} s"
            raise NodeError(message, code="timeout", retryable=True) from None
        except (httpx.LocalProtocolError, UnicodeError):
            raise NodeError("a header has a character it may not", code="invalid_request") from None
        except (httpx.HTTPError, OSError) as error:
            message = f"the call to {target.host} failed: {str(error) or type(error).__name__}"
            raise NodeError(message, code="network_error", retryable=True) from None
        raise NodeError(f"more than {MAX_REDIRECTS} redirects", code="too_many_redirects")

    async def _hop(
        self,
        method: str,
        url: httpx.URL,
        headers: Mapping[str, str],
        body: bytes | None,
        internal: bool | None,
        max_bytes: int | None,
    ) -> Reply:
        addresses, name = await self._addresses(url, internal), url.raw_host.decode()
        url = url.copy_with(userinfo=b"", fragment=None)
        fields = [(key.encode(), v.encode()) for key, v in headers.items() if key not in _FRAMING]
        is_pooled = name in self._pools or len(self._pools) < POOLED_HOSTS
        transport = self._pools.get(name) or self._new_pool()
        if is_pooled:
            self._pools[name] = transport

        async def dial(address: Address) -> httpx.Response:
            # Through a proxy's tunnel, httpx would verify the address instead of the name.
            is_tunnelled = self._proxy and url.scheme == "https"
            request = httpx.Request(
                method,
                url if is_tunnelled else url.copy_with(host=str(address)),
                headers=[(b"host", url.netloc), *fields],
                content=body,
                extensions={
                    "sni_hostname": name,
                    "timeout": {"connect": None if address == addresses[-1] else 3},
                },
            )
            return await transport.handle_async_request(request)

        try:
            response = await _first_to_connect(dial, addresses)
            try:
                return await _reply(response, url, max_bytes)
            finally:
                await response.aclose()
        finally:
            if not is_pooled:
                await transport.aclose()

    async def _addresses(self, url: httpx.URL, internal: bool | None) -> Sequence[Address]:
        host, port = url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80)
        try:
            addresses = [given] if (given := literal(host)) else await self._resolve(host, port)
        except (OSError, UnicodeError):
            addresses = []
        if not addresses:
            raise NodeError(f"{url.host} does not resolve", code="network_error", retryable=True)
        if internal and self._allow_internal:
            return addresses
        if all(is_public(each) or self._trust.covers(host, port, each) for each in addresses):
            return addresses
        raise NodeError(
            f"{url.host} has a private or reserved address: add it to FLOWDROP_TRUSTED_HOSTS"
            + ", or set allow_internal_requests" * (self._allow_internal and internal is False),
            code="address_refused",
        )

    def _new_pool(self) -> httpx.AsyncHTTPTransport:
        # Under the 5 s after which many servers hang up, as a call must not meet that.
        limits = httpx.Limits(
            max_connections=None, max_keepalive_connections=20, keepalive_expiry=2
        )
        return httpx.AsyncHTTPTransport(verify=self._verify, limits=limits, proxy=self._proxy)

    @cached_property
    def _verify(self) -> ssl.SSLContext:
        return self._ssl_context or httpx.create_ssl_context()


def login_of(url: str) -> str:
    """The user and the password in an address, as Basic authentication sends them."""
    target = _parsed(url)
    pair = f"{target.username}:{target.password}" if target.userinfo else ""
    return base64.b64encode(pair.encode()).decode()


async def _first_to_connect(
    dial: Callable[[Address], Awaitable[httpx.Response]], addresses: Sequence[Address]
) -> httpx.Response:
    for address in addresses[:-1]:
        try:
            return await dial(address)
        except (httpx.ConnectError, httpx.ConnectTimeout):
            continue  # nothing was sent
    return await dial(addresses[-1])


async def _reply(response: httpx.Response, url: httpx.URL, max_bytes: int | None) -> Reply:
    body = b""
    if max_bytes is None:
        await discard_body(response)
    else:
        body = await read_body(response, max_bytes)
    headers: dict[str, list[str]] = {}
    for name, value in response.headers.multi_items():
        headers.setdefault(name, []).append(value)
    return Reply(response.status_code, headers, as_text(body, response.encoding), str(url))


def _parsed(text: str, base: httpx.URL | None = None) -> httpx.URL:
    """The message leaves the address out, since it may hold a credential."""
    try:
        url = base.join(text) if base else httpx.URL(text.strip())
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 65536:
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    what = "a redirect's target" if base else "url"
    raise NodeError(f"{what} must be an http or https address", code="address_refused")


def _is_redirect(status: int) -> bool:
    return status in (301, 302, 303, 307, 308)


def _is_same_origin(one: httpx.URL, other: httpx.URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)

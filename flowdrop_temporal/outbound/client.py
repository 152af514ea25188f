"""Checks every hop's address, and connects to the address that it checked.

It uses httpx's transport rather than its client, which would keep cookies from one run for the
next, read proxies from the environment, and log addresses that hold credentials.
"""

import asyncio
import base64
import socket
import ssl
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from ipaddress import ip_address
from typing import Self

import httpx

from flowdrop_temporal.core.errors import NodeError, SettingsError
from flowdrop_temporal.outbound.addresses import (
    Address,
    TrustedHosts,
    host_and_port,
    ip_literal,
    is_link_local,
    is_public,
)
from flowdrop_temporal.outbound.redirects import REDIRECTS, Hop, redirected
from flowdrop_temporal.outbound.replies import Reply
from flowdrop_temporal.outbound.reply_bodies import discard_body, explanation, read_body
from flowdrop_temporal.settings import Settings

Resolver = Callable[[str, int], Awaitable[Sequence[Address]]]

MAX_REDIRECTS = 5
POOLED_HOSTS = 256

_OWN_HEADERS = {"accept": "*/*", "accept-encoding": "gzip", "user-agent": "flowdrop-temporal"}
_FRAMING = ("host", "content-length", "transfer-encoding")


@dataclass(frozen=True)
class InternalAccess:
    """A node's `allow_internal_requests`. It holds for the host and port of its file's `url`."""

    is_allowed: bool
    named_url: str = ""

    def names(self, url: httpx.URL) -> bool:
        """Whether `url` has the host and port of the `url` in the node's settings."""
        with suppress(NodeError):
            return host_and_port(_parse_url(self.named_url)) == host_and_port(url)
        return False


async def resolve_by_system(host: str, port: int) -> list[Address]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ip_address(each[4][0]) for each in found))


class Outbound:
    """The HTTP client of a worker's nodes. It refuses private addresses unless they are allowed."""

    def __init__(
        self,
        *,
        trusted_hosts: Iterable[str] = (),
        allow_internal: bool = True,
        proxy: str | None = None,
        ssl_context: ssl.SSLContext | None = None,
        resolve: Resolver = resolve_by_system,
    ) -> None:
        self._trusted_hosts, self._allow_internal = TrustedHosts(trusted_hosts), allow_internal
        self._ssl_context, self._resolve = ssl_context, resolve
        try:
            self._proxy = httpx.Proxy(_parse_url(proxy)) if proxy else None
        except NodeError:
            raise SettingsError("FLOWDROP_EGRESS_PROXY must be an http or https address") from None
        # Pools are kept by host name, as a connection verified for one name must not serve another.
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

    async def check(self, url: str, *, internal: InternalAccess | None = None) -> None:
        """NET-1. Raises `NodeError` if the address may not be dialled.

        `internal` is `None` for a caller that has no such setting.
        """
        await self._addresses(_parse_url(url), internal)

    def refusal(
        self, url: httpx.URL, addresses: Sequence[Address], internal: InternalAccess | None
    ) -> str | None:
        """Why `url` may not be dialled at `addresses`, if so. This touches no network."""
        host, port = host_and_port(url)
        private = [
            a for a in addresses if not (is_public(a) or self._trusted_hosts.covers(host, port, a))
        ]
        if not private:
            return None
        refusal = f"{url.host} has a private or reserved address: add it to FLOWDROP_TRUSTED_HOSTS"
        if not (internal and self._allow_internal):
            return refusal
        if any(map(is_link_local, private)):
            scope = "never holds for a link-local address"
        elif not internal.names(url):
            scope = "holds only for the host and port of the url in the node's own settings"
        else:
            return None if internal.is_allowed else f"{refusal}, or set allow_internal_requests"
        if not internal.is_allowed:
            return refusal
        return f"{refusal}. allow_internal_requests {scope}: see its entry in CHANGELOG.md"

    async def send(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] = {},
        body: bytes | None = None,
        timeout: float = 30,
        internal: InternalAccess | None = None,
        follow_redirects: bool = True,
        max_bytes: int | None = None,
        has_secret: bool = False,
    ) -> Reply:
        """`timeout` covers all hops and the body. Without `max_bytes`, the body is not kept,
        but for the short one of a 4xx or a 5xx.

        A body that `has_secret` follows no redirect to another origin.
        """
        sent = _OWN_HEADERS | {name.lower(): value for name, value in headers.items()}
        if login := basic_credentials(url):
            sent.setdefault("authorization", f"Basic {login}")
        hop = Hop(method, _parse_url(url), sent, body)
        try:
            async with asyncio.timeout(timeout):
                for count in range(MAX_REDIRECTS + 1):
                    reply = await self._exchange(hop, internal, max_bytes)
                    location = reply.headers.get("location")
                    if not (follow_redirects and location and reply.status in REDIRECTS):
                        return replace(reply, was_redirected=count > 0)
                    target = _parse_url(location[0], base=hop.url)
                    hop = redirected(hop, reply.status, target, has_secret=has_secret)
        except TimeoutError:
            message = f"{hop.url.host} gave no whole reply within {timeout:g} s"
            raise NodeError(message, code="timeout", retryable=True) from None
        except (httpx.LocalProtocolError, UnicodeError):
            raise NodeError("a header has a character it may not", code="invalid_request") from None
        except (httpx.HTTPError, OSError) as error:
            message = f"the call to {hop.url.host} failed: {str(error) or type(error).__name__}"
            raise NodeError(message, code="network_error", retryable=True) from None
        raise NodeError(f"more than {MAX_REDIRECTS} redirects", code="too_many_redirects")

    async def _exchange(
        self, hop: Hop, internal: InternalAccess | None, max_bytes: int | None
    ) -> Reply:
        addresses, name = await self._addresses(hop.url, internal), hop.url.raw_host.decode()
        url = hop.url.copy_with(userinfo=b"", fragment=None)
        fields = [(k.encode(), v.encode()) for k, v in hop.headers.items() if k not in _FRAMING]
        is_pooled = name in self._pools or len(self._pools) < POOLED_HOSTS
        transport = self._pools.get(name) or self._new_pool()
        if is_pooled:
            self._pools[name] = transport

        async def dial(address: Address) -> httpx.Response:
            # Through a proxy's tunnel, httpx would verify the address instead of the name.
            is_tunnelled = self._proxy and url.scheme == "https"
            request = httpx.Request(
                hop.method,
                url if is_tunnelled else url.copy_with(host=str(address)),
                headers=[(b"host", url.netloc), *fields],
                content=hop.body,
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

    async def _addresses(
        self, url: httpx.URL, internal: InternalAccess | None
    ) -> Sequence[Address]:
        host, port = url.raw_host.decode(), host_and_port(url)[1]
        try:
            addresses = [given] if (given := ip_literal(host)) else await self._resolve(host, port)
        except (OSError, UnicodeError):
            addresses = []
        if not addresses:
            raise NodeError(f"{url.host} does not resolve", code="network_error", retryable=True)
        if refusal := self.refusal(url, addresses, internal):
            raise NodeError(refusal, code="address_refused")
        return addresses

    def _new_pool(self) -> httpx.AsyncHTTPTransport:
        # Idle connections expire before the 5 s after which many servers hang up, so that no call
        # is sent on a connection that is closing.
        limits = httpx.Limits(
            max_connections=None, max_keepalive_connections=20, keepalive_expiry=2
        )
        return httpx.AsyncHTTPTransport(verify=self._verify, limits=limits, proxy=self._proxy)

    @cached_property
    def _verify(self) -> ssl.SSLContext:
        return self._ssl_context or httpx.create_ssl_context()


def basic_credentials(url: str) -> str:
    """The user and the password in an address, as Basic authentication sends them."""
    target = _parse_url(url)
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
    if max_bytes is not None:
        body = await read_body(response, max_bytes)
    elif response.is_error:
        body = await explanation(response)
    else:
        await discard_body(response)
    headers: dict[str, list[str]] = {}
    for name, value in response.headers.multi_items():
        headers.setdefault(name, []).append(value)
    return Reply(response.status_code, headers, body, str(url))


def _parse_url(text: str, base: httpx.URL | None = None) -> httpx.URL:
    """Parse an http or https address. An error leaves it out, as it may hold a credential."""
    try:
        url = base.join(text) if base else httpx.URL(text.strip())
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 65536:
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    what = "a redirect's target" if base else "url"
    raise NodeError(f"{what} must be an http or https address", code="address_refused")

"""Which addresses a workflow may dial. Nothing here touches the network."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

import httpx

from flowdrop_temporal.core.errors import SettingsError

Address = IPv4Address | IPv6Address

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_BELOW_GLOBAL = IPv6Network("::/8")
_NOT_GLOBAL = (IPv4Network("192.0.0.0/24"), IPv6Network("3fff::/20"))  # older Pythons differ
# Clouds hand out a machine's credentials at a link-local address, and two at these others.
_METADATA = (ip_address("fd00:ec2::254"), ip_address("100.100.100.200"))


def is_public(address: Address) -> bool:
    """Whether an address is on the public internet.

    An IPv6 address that carries an IPv4 one is never public. The exception is NAT64, by which an
    IPv6-only network reaches the public IPv4 one.
    """
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(IPv4Address(int(address) & 0xFFFFFFFF))
        if address not in _GLOBAL_UNICAST or address.sixtofour or address.teredo:
            return False
    is_reserved = address.is_multicast or any(address in network for network in _NOT_GLOBAL)
    return address.is_global and not is_reserved


def is_link_local(address: Address) -> bool:
    """Whether an address is link-local or a cloud's metadata service, or carries such a one."""
    if isinstance(address, IPv4Address):
        return address.is_link_local or address in _METADATA
    carried = [address.sixtofour, *(address.teredo or ())]
    if address in _BELOW_GLOBAL:
        carried.append(IPv4Address(int(address) & 0xFFFFFFFF))  # mapped, or under NAT64
    is_own = address.is_link_local or IPv6Address(int(address)) in _METADATA
    return is_own or any(is_link_local(each) for each in carried if each)


def host_and_port(url: httpx.URL) -> tuple[str, int]:
    host = url.raw_host.decode().rstrip(".")
    return str(ip_literal(host) or host), url.port or (443 if url.scheme == "https" else 80)


class TrustedHosts:
    """`FLOWDROP_TRUSTED_HOSTS`: each entry is a host, a host with a port, or a network."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._networks: list[IPv4Network | IPv6Network] = []
        self._hosts: set[tuple[str, int | None]] = set()
        for entry in entries:
            try:
                self._networks.append(ip_network(entry, strict=False))
            except ValueError:
                self._hosts.add(_trusted_host(entry))

    def covers(self, host: str, port: int, address: Address) -> bool:
        names = (host.rstrip("."), str(address))
        if any((name, each) in self._hosts for name in names for each in (port, None)):
            return True
        return any(address in network for network in self._networks)


def ip_literal(host: str) -> Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def _trusted_host(entry: str) -> tuple[str, int | None]:
    try:
        url = httpx.URL(f"any://{entry}")
    except httpx.InvalidURL:
        url = httpx.URL()
    if not url.host or set(entry) & set("/@*?# ") or not 0 <= (url.port or 0) < 65536:
        raise SettingsError(f"FLOWDROP_TRUSTED_HOSTS: {entry!r} is no host, host:port or CIDR")
    return str(ip_literal(url.host) or url.raw_host.decode().lower().rstrip(".")), url.port

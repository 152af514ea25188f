"""Which addresses a workflow may dial. Nothing here touches the network."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

import httpx

from flowdrop_temporal.errors import SettingsError

Address = IPv4Address | IPv6Address

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NOT_GLOBAL = (IPv4Network("192.0.0.0/24"), IPv6Network("3fff::/20"))  # older Pythons differ


def is_public(address: Address) -> bool:
    """An IPv6 address that carries an IPv4 one is refused whatever it carries, unless it is NAT64,
    by which an IPv6-only network reaches the public IPv4 one.
    """
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(IPv4Address(int(address) & 0xFFFFFFFF))
        if address not in _GLOBAL_UNICAST or address.sixtofour or address.teredo:
            return False
    is_reserved = address.is_multicast or any(address in network for network in _NOT_GLOBAL)
    return address.is_global and not is_reserved


class Trust:
    """`FLOWDROP_TRUSTED_HOSTS`: each entry is a host, a host with a port, or a network."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._networks: list[IPv4Network | IPv6Network] = []
        self._hosts: set[tuple[str, int | None]] = set()
        for entry in entries:
            try:
                self._networks.append(ip_network(entry, strict=False))
            except ValueError:
                self._hosts.add(_host_and_port(entry))

    def covers(self, host: str, port: int, address: Address) -> bool:
        names = (host.rstrip("."), str(address))
        if any((name, each) in self._hosts for name in names for each in (port, None)):
            return True
        return any(address in network for network in self._networks)


def literal(host: str) -> Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def _host_and_port(entry: str) -> tuple[str, int | None]:
    try:
        url = httpx.URL(f"any://{entry}")
    except httpx.InvalidURL:
        url = httpx.URL()
    if not url.host or set(entry) & set("/@*?# ") or not 0 <= (url.port or 0) < 65536:
        raise SettingsError(f"FLOWDROP_TRUSTED_HOSTS: {entry!r} is no host, host:port or CIDR")
    return str(literal(url.host) or url.raw_host.decode().lower().rstrip(".")), url.port

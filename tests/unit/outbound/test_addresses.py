"""The table of addresses, as a pure function. Nothing here is dialled."""

from ipaddress import ip_address

import pytest

from flowdrop_temporal import SettingsError
from flowdrop_temporal.outbound.addresses import TrustedHosts, is_public

NOT_PUBLIC = {
    "unspecified": "0.0.0.0 0.255.255.255 ::",
    "loopback": "127.0.0.1 127.255.255.255 ::1",
    "private": "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.1 fc00::1 fdff::1",
    "link-local": "169.254.0.1 169.254.169.254 fe80::1 fe80::1%eth0 fec0::1",
    "carrier-grade NAT": "100.64.0.0 100.127.255.255",
    "protocol assignments": "192.0.0.8 192.0.0.192",
    "documentation": "192.0.2.1 198.51.100.1 203.0.113.1 2001:db8::1 3fff::1",
    "benchmarking": "198.18.0.0 198.19.255.255 2001:2::1",
    "multicast": "224.0.0.1 239.255.255.255 ff02::1 ff0e::1",
    "reserved": "240.0.0.1 255.255.255.255 100::1 4000::1",
    "mapped": "::ffff:127.0.0.1 ::ffff:8.8.8.8 ::127.0.0.1 ::ffff:0:10.0.0.1",
    "NAT64": "64:ff9b::10.0.0.1 64:ff9b::127.0.0.1 64:ff9b::224.0.0.1 64:ff9b:1::8.8.8.8",
    "6to4 and Teredo": "2002:7f00:1:: 2002:808:808:: 2001:0:4136:e378:8000:63bf:3fff:fdd2",
}
PUBLIC = """
    1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0
    172.15.255.255 172.32.0.0 192.167.255.255 223.255.255.255 2600::1 2a00::1 64:ff9b::8.8.8.8
"""


@pytest.mark.rule("NET-1")
@pytest.mark.parametrize("kind", NOT_PUBLIC)
def test_private_and_reserved_addresses_are_not_public(kind):
    assert [each for each in NOT_PUBLIC[kind].split() if is_public(ip_address(each))] == []


@pytest.mark.rule("NET-1")
def test_their_neighbours_are_public():
    assert [each for each in PUBLIC.split() if not is_public(ip_address(each))] == []


@pytest.mark.parametrize(
    ("entry", "host", "port", "address", "is_covered"),
    [
        ("shop.test", "shop.test", 81, "10.0.0.1", True),
        ("SHOP.test.", "shop.test.", 81, "10.0.0.1", True),
        ("bücher.test", "xn--bcher-kva.test", 81, "10.0.0.1", True),
        ("my_service", "my_service", 81, "10.0.0.1", True),
        ("shop.test", "other.shop.test", 81, "10.0.0.1", False),
        ("shop.test:80", "shop.test", 80, "10.0.0.1", True),
        ("shop.test:80", "shop.test", 81, "10.0.0.1", False),
        ("10.0.0.1:80", "shop.test", 80, "10.0.0.1", True),
        ("[::1]:80", "::1", 80, "::1", True),
        ("[0:0::1]:80", "::1", 80, "::1", True),
        ("10.0.0.0/24", "shop.test", 80, "10.0.0.255", True),
        ("10.0.0.0/24", "shop.test", 80, "10.0.1.0", False),
        ("10.0.0.0/24", "shop.test", 80, "::ffff:10.0.0.1", False),
    ],
)
def test_what_a_trusted_host_covers(entry, host, port, address, is_covered):
    assert TrustedHosts([entry]).covers(host, port, ip_address(address)) is is_covered


@pytest.mark.parametrize(
    "entry", ["http://shop.test", "*.test", "10.0.0.0/33", "a b", "shop.test:x", "shop.test:70000"]
)
def test_a_malformed_trusted_host_is_named(entry):
    with pytest.raises(SettingsError, match="FLOWDROP_TRUSTED_HOSTS"):
        TrustedHosts([entry])

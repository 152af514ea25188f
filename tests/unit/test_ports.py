"""A port that is picked for a server is still free when that server has started."""

import socket

from flowdrop_temporal.devserver.embedded import free_ports


def listen(port):
    with socket.create_server(("127.0.0.1", port)) as listener:
        return listener.getsockname()[1]


def test_a_picked_port_goes_only_to_one_who_asks_for_it_by_number():
    picked = free_ports(*[0] * 50)
    assert set(picked) & {listen(0) for _ in range(5000)} == set()
    assert [listen(port) for port in picked] == picked


def test_a_wanted_port_is_given_again_unless_it_is_in_use():
    [port] = free_ports(0)
    assert free_ports(port) == [port]
    with socket.create_server(("127.0.0.1", port)):
        assert free_ports(port) != [port]

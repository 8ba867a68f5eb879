"""Frames on real sockets, with no help from a flag that only Linux honours."""

import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import planned

from netemu.block.wire import PeerLost
from netemu.clock.placement import cut
from netemu.transport.sockets import SocketWire

LARGE = 100_000  # numbers, so 800 kB


def tcp_pair():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return socket.create_connection(server.getsockname()), server.accept()[0]


@pytest.fixture(params=[socket.socketpair, tcp_pair], ids=["unix", "tcp"])
def ends(request):
    one, other = request.param()
    with one, other:
        for end in one, other:  # loopback's own buffers would swallow a large frame whole
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65536)
            end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        yield one, other


def wires(ends):
    specs = cut(planned(**{"network.sensors": 2}), 2, [range(1)], apart=True)
    return [SocketWire(spec, {1 - spec.number: end}) for spec, end in zip(specs, ends, strict=True)]


def test_frames_of_any_size_cross_in_both_directions_at_once(ends):
    sizes = [1, LARGE, LARGE, 1, *(2**power - 4 for power in range(8, 17)), 1]
    sent = [np.random.default_rng(size).random((1, 2, size, 1)) for size in sizes]

    def talk(side, wire):
        return [wire.swap(both[:, [side]].copy(), step, 0, 0)[:, 1].copy() for step, both in enumerate(sent)]

    pair = wires(ends)
    with ThreadPoolExecutor() as pool:
        try:
            heard = list(pool.map(talk, (0, 1), pair, timeout=120))
        finally:
            pair[0].interrupt()
    for side in 0, 1:
        assert all(np.array_equal(got, both[:, 1 - side]) for got, both in zip(heard[side], sent, strict=True))
    assert all(end.getblocking() for end in ends)  # so a small frame costs one send and one read


def test_a_peer_that_leaves_during_a_large_frame_is_noticed(ends):
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(wires(ends)[0].swap, np.zeros((1, 1, LARGE, 1)), 0, 0, 0)
        ends[1].recv(1000)
        ends[1].close()
        with pytest.raises(PeerLost):
            sending.result(120)

"""What actors are given, whom they talk to, and what they leave behind."""

import asyncio
import gc
import os
import pickle
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import networkx as nx
import numpy as np
import psutil
import pytest
import ray
from helpers import SMALL, actors_under, advanced, assert_same, checkpoint_step, emulate, log_of, planned, run, until

import netemu
from netemu.block.wire import PeerLost
from netemu.clock.clock import Clock
from netemu.clock.placement import cut, owners
from netemu.engines.ray.engine import RayEngine
from netemu.results.dataset import dataset
from netemu.transport import listener
from netemu.transport.sockets import SocketWire

pytestmark = pytest.mark.usefixtures("shared_ray")


def test_an_actor_is_given_no_other_sensors_data(monkeypatch):
    phi = np.random.default_rng(0).normal(size=(30, 5, 2))
    labels = [f"sensor-{letter}" for letter in "abcde"]
    signals = log_of(phi, phi.sum(axis=2))
    signals["path"]["sensor"] = np.array(labels)[signals["path"]["sensor"]]
    parcels, dumps = [], pickle.dumps
    monkeypatch.setattr(
        "netemu.engines.ray.engine.pickle",
        type("Spy", (), {"dumps": lambda *a, **k: parcels.append(dumps(*a, **k)) or parcels[-1]}),
    )
    faults = [
        {"kind": "crash", "sensors": labels[4:], "start": 29},
        {"kind": "partition", "groups": [labels[:1]], "start": 29},
    ]
    run({**SMALL, "network": nx.path_graph(labels), "signals": signals, "faults": faults}, engine="ray")
    assert len(parcels) == 5
    for own, parcel in enumerate(parcels):
        assert [{value.tobytes() in parcel for value in phi[:, sensor].ravel()} for sensor in range(5)] == [
            {sensor == own} for sensor in range(5)
        ]
        assert [label.encode() in parcel for label in labels] == [abs(sensor - own) <= 1 for sensor in range(5)]


def test_nor_their_noise_levels_or_models():
    levels = np.random.default_rng(0).random(5)
    signals = {
        "kind": "state-space",
        "theta": [1],
        "transition": (levels / 2).reshape(5, 1, 1),
        "noise": {"std": levels},
    }
    parcel = pickle.dumps(cut(planned(signals=signals), 5, [range(1)], apart=True)[2])
    for values in levels, levels / 2:
        assert [v.tobytes() in parcel or struct.pack(">d", v) in parcel for v in values] == [
            False,
            False,
            True,
            False,
            False,
        ]


def test_an_actor_connects_only_to_its_neighbours():
    def peers(actor):
        """By the kernel's word on who is at the other end."""
        wire = actor._wire
        return [struct.unpack("3i", s.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0] for s in wire._sockets]

    plan = planned(network={"kind": "edges", "edges": [[0, 1], [1, 2], [1, 3], [2, 3]], "sensors": [4]})
    with closing(RayEngine(plan, "per-sensor", None)) as engine:
        Clock(plan, engine).run_to(5)
        sensor = {
            actor["pid"]: int(spec.site.sensors[0]) for actor, spec in zip(engine.actors(), engine.specs, strict=True)
        }
        found = ray.get([actor.__ray_call__.remote(peers) for actor in engine._actors])
        connected = {own: sorted(sensor[pid] for pid in pids) for own, pids in zip(sensor.values(), found, strict=True)}
        assert connected == {0: [1], 1: [0, 2, 3], 2: [1, 3], 3: [1, 2], 4: []}
        ports = {address.port for address in engine._addresses}
        for pid in sensor:
            assert not [c for c in psutil.Process(pid).net_connections("tcp") if c.raddr and c.raddr.port in ports]


def test_blocks_keep_neighbours_together_whatever_their_labels():
    graph = planned(network=nx.path_graph(np.random.default_rng(0).permutation(90).tolist())).graph
    owner = owners(graph, 3)
    assert np.bincount(owner).tolist() == [30, 30, 30]
    assert (owner[graph.links.sender] != owner[graph.links.receiver]).sum() == 4


def test_8_mb_frames_do_not_deadlock():
    scenario = {
        **SMALL,
        "steps": 3,
        "runs": 105_000,
        "network": {"kind": "ring", "sensors": 3},
        "signals": {"kind": "gaussian", "theta": np.arange(10)},
    }
    result = run(scenario, engine="ray")
    assert 8 * 10 * result.summary["runs"] > 8 * 2**20
    np.testing.assert_array_equal(result.data["estimate"], emulate(scenario)["estimate"])


def test_a_frame_of_another_size_is_refused_by_its_header():
    ours, theirs = socket.socketpair()
    spec = cut(planned(**{"network.sensors": 2}), 2, [range(1)], apart=True)[0]
    with ours, theirs:
        theirs.sendall(struct.pack("4q", 0, 0, 0, 2**60))
        with pytest.raises(netemu.RunFailed, match="size of a message"):
            SocketWire(spec, {1: ours}).swap(np.zeros((1, 1, 2, 1)), 0, 0, 0)
        theirs.close()
        with pytest.raises(PeerLost):
            SocketWire(spec, {1: ours}).swap(np.zeros((1, 1, 2, 1)), 0, 0, 0)


def is_dropped(connection):
    connection.settimeout(listener.HANDSHAKE_SECONDS + 20)
    received = b""
    try:
        while more := connection.recv(4096):
            received += more
    except ConnectionResetError:
        pass
    return len(received) <= listener.NONCE


def test_strangers_are_dropped_and_the_run_goes_on():
    def wait_less(_):
        listener.HANDSHAKE_SECONDS = 3

    plan = planned(steps=200, **{"network.sensors": 3})
    with closing(RayEngine(plan, "per-sensor", None)) as engine, ExitStack() as stack:
        clock, strangers = Clock(plan, engine), []
        clock.run_to(100)
        ray.get([actor.__ray_call__.remote(wait_less) for actor in engine._actors])
        for host, port, _ in engine._addresses:
            for words in b"", struct.pack("<i", 0), struct.pack("<i", 0) + os.urandom(64), os.urandom(5000):
                strangers.append(stack.enter_context(socket.create_connection((host, port))))
                strangers[-1].sendall(words)
        clock.replan(plan)  # the neighbours connect anew, past the strangers
        assert_same(dataset(plan, clock.run_to(200)), dataset(plan, advanced(plan)))
        assert all(map(is_dropped, strangers))
        assert not clock.recoveries


def test_an_awaited_neighbour_needs_the_secret():
    caller, host = listener.PeerListener("127.0.0.1"), listener.PeerListener("127.0.0.2")  # two addresses, so it is TCP
    host.expect(b"right", 1, [0])
    caller.expect(b"wrong", 0, [1])
    with pytest.raises(PeerLost, match="cannot connect"):
        caller.connect({1: host.address})
    caller.expect(b"right", 0, [1])
    with caller.connect({1: host.address})[1] as one, host.connect({0: caller.address})[0] as other:
        one.sendall(b"x")
        assert other.recv(1) == b"x"


@pytest.mark.slow
def test_twenty_runs_leave_nothing_behind():
    def held():
        gc.collect()
        process = psutil.Process()
        return np.array([process.num_fds(), threading.active_count(), process.memory_info().rss / 2**20])

    for number in range(20):
        run({**SMALL, "runs": 2000}, engine="ray", actors=2)
        if number == 4:
            before = held()
    until(lambda: not actors_under())
    until(lambda: (held() - before <= [2, 0, 40]).all(), 30)
    assert ray.is_initialized()


def test_more_actors_than_memory_holds_are_refused():
    with pytest.raises(netemu.RunFailed, match=r"Use --actors \d+ or fewer"):
        run(overrides={"network.sensors": 500_000, "algorithms": ["sg"]}, engine="ray", actors="per-sensor")


def test_two_runs_at_once_do_not_disturb_each_other():
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda seed: run({**SMALL, "seed": seed}, engine="ray", actors=2), (1, 2)))
    assert results[0].folder != results[1].folder
    for seed, result in enumerate(results, 1):
        assert_same(result.data, emulate(seed=seed))


async def test_run_async_leaves_the_loop_free_and_cancelling_keeps_the_results():
    options = {"actors": 2, "report": False}
    assert_same((await netemu.run_async(SMALL, **options)).data, emulate())
    endless = {**SMALL, "steps": 10**8, "recovery": {"checkpoint_seconds": 0}}
    task = asyncio.create_task(netemu.run_async(endless, out="long", **options))
    while not checkpoint_step("long"):
        await asyncio.sleep(0.05)
    with pytest.raises(netemu.BadInput, match="another run is using long"):
        await netemu.run_async(endless, out="long", resume=True)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    stopped = netemu.load("long")
    assert not stopped.ok
    assert_same(stopped.data, emulate(steps=stopped.summary["steps"]))

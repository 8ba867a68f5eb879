"""Steps a second across three test hosts with link delay, against the model in docs/performance.md.

Needs root, and Debian's iproute2, vde-switch and vde-wirefilter. About two minutes.
"""

import json
import sys
from functools import partial

from measure import BENCH, HERE, header, row

sys.path.insert(0, str(HERE.parent / "tests"))
from hosts import Cluster, Host

# The connection is refused, which takes one round trip.
ROUND_TRIP = """
import socket, statistics, time
def trip():
    began = time.perf_counter()
    socket.socket().connect_ex(("192.0.2.2", 9))
    return time.perf_counter() - began
print(statistics.median(trip() for _ in range(50)))
"""
# One-way latencies in a step: two exchanges; or with a barrier, Q = 4 more, the window's end, and a Ray call.
TRIPS = {"auto": 2, 1: 9}


def delayed(milliseconds: float, switch: Host, n: int) -> None:
    """Puts a delaying wire between host n's port and the bridge."""
    wiring = f"""
        ip link add side{n} type bridge; ip link set side{n} up; ip link set port{n} master side{n}
        for tap in near{n} far{n}; do ip tuntap add $tap mode tap; ip link set $tap up; done
        ip link set near{n} master side{n}; ip link set far{n} master bridge0
        vde_switch --daemon --hub --tap near{n} --sock $PWD/hub{n}
        setsid -f sh -c 'sleep infinity | wirefilter -v $PWD/hub{n}:tap://far{n} -d {milliseconds}'
    """
    switch.run("sh", "-ec", f"({wiring}) </dev/null >log{n} 2>&1")


header("One-way latency, ms", "Window", "Steps a second", "The model")
undelayed: dict[object, float] = {}
for milliseconds in 0, 1, 5:
    with Cluster(plug=partial(delayed, milliseconds) if milliseconds else None) as cluster:
        latency = float(cluster.head.run(sys.executable, "-c", ROUND_TRIP)) / 2
        for window, trips in TRIPS.items():
            steps = int(8 / (trips * latency + (0.002 if window == "auto" else 0.02)))
            options = "--actors", 3, "--set", f"steps={steps}", "--set", f"clock.window={window}", "--no-report"
            summary = json.loads(
                cluster.head.run("netemu", "run", BENCH, "--address", cluster.address, "--json", *options)
            )
            each = summary["timing"]["run_seconds"] / steps
            work = undelayed.setdefault(window, each - trips * latency)
            row(1000 * latency, window, round(1 / each), round(1 / (work + trips * latency)))

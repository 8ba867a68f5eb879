"""Many sensors with a Ray actor each: `crowd.py [SENSORS...]`. Linux only, for its figures of memory."""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import psutil
from measure import BENCH, header, netemu, row

from netemu import load

STEPS = 500
SAMPLE_SECONDS = 1
# These sum over the sensors in an order that depends on the placement.
SUMMED = ["disagreement", "mean_estimate", "network_mse", "network_prediction_error"]


def shared_gigabytes() -> float:
    """The PSS of all our descendants, which counts a page that they share once."""
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e9


def crowd(sensors: int) -> None:
    changes = {"steps": STEPS, "network": {"kind": "random-regular", "sensors": sensors, "degree": 6}}
    command = "run", BENCH, "--actors", "per-sensor"
    with tempfile.TemporaryDirectory() as scratch:
        on_actors, local = Path(scratch, "actors"), Path(scratch, "local")
        timed = netemu(*command, out=on_actors, **changes)
        netemu("run", BENCH, "--engine", "local", "--no-report", out=local, **changes)
        same = load(on_actors).data.drop_vars(SUMMED).identical(load(local).data.drop_vars(SUMMED))
    if not same or len({actor["pid"] for actor in timed.summary["actors"]}) != sensors:
        sys.exit(f"{sensors} sensors did not run as {sensors} actors with the local engine's results")
    # Reading the memory takes time, so it has a run of its own.
    with ThreadPoolExecutor(1) as pool:
        running, peak = pool.submit(netemu, *command, **changes), 0.0
        while not wait([running], SAMPLE_SECONDS).done:
            peak = max(peak, shared_gigabytes())
        running.result()
    start = timed.summary["timing"]["startup_seconds"]
    row(sensors, timed.seconds, start, 1000 * timed.run_seconds / STEPS, peak, "bit-identical")


def crowds(*sizes: int) -> None:
    header(f"Actors, {STEPS} steps", "Whole command, s", "Start-up, s", "ms a step", "Peak PSS, GB", "Against local")
    for sensors in sizes:
        crowd(sensors)


if __name__ == "__main__":
    crowds(*map(int, sys.argv[1:] or [28, 100, 250]))

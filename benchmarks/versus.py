"""netemu and the baselines side by side, taking turns. Needs the `peers` extra. About six minutes."""

import statistics
import sys
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from crowd import crowds
from measure import BENCH, BIN, HERE, Timed, header, mpi, netemu, numpy_script, row, timed

from netemu.network.regular import regular_links

REPEATS = 3
LOCAL = "--engine", "local", "--no-report"


class Seconds(NamedTuple):
    whole: float
    steps: float
    compiling: float
    other: float


def scripts(*arguments: object) -> dict[str, Callable[[], Timed]]:
    jax_script = partial(timed, sys.executable, HERE / "baselines/jax_script.py", *arguments)
    return {"NumPy": partial(numpy_script, HERE / "baselines/numpy_script.py", *arguments), "JAX": jax_script}


def medians(runs: Iterable[Timed]) -> Seconds:
    """Returns the median of each part. A script that compiles says how long that took."""

    def parts(one: Timed) -> Seconds:
        steps = one.run_seconds if "timing" in one.summary else one.summary["seconds"]
        compiling = one.summary.get("compile_seconds", 0.0)
        return Seconds(one.seconds, steps, compiling, one.seconds - steps - compiling)

    return Seconds(*map(statistics.median, zip(*map(parts, runs), strict=True)))


def race(
    work: str, ours: Callable[[], Timed], rivals: dict[str, Callable[[], Timed]], slack: float, all_count: bool = False
) -> None:
    """Compares with the rival whose steps are faster, or with each. The draws differ, so errors agree to `slack`."""
    ours()  # so that its fused steps are on disk, as they are from a user's second command on
    rounds = [[contender() for contender in (ours, *rivals.values())] for _ in range(REPEATS)]
    mine, *others = zip(*rounds, strict=True)
    mse = mine[0].summary["algorithms"]["distributed-sg"]["mse_mean"]
    for name, runs in zip(rivals, others, strict=True):
        if abs(mse / runs[0].summary["mse"] - 1) > slack:
            sys.exit(f"{work}: netemu's mse is {mse}, and {name}'s {runs[0].summary['mse']}")
    own, theirs = medians(mine), dict(zip(rivals, map(medians, others), strict=True))
    for name in sorted(theirs, key=lambda name: theirs[name].steps)[: None if all_count else 1]:
        pairs = (f"{one:.3g} / {other:.3g}" for one, other in zip(own, theirs[name], strict=True))
        row(work, name, theirs[name].steps / own.steps, theirs[name].whole / own.whole, *pairs)


print("Seconds are netemu's / the rival's. What netemu compiles it keeps on disk; see the table of first commands.")
times = "Whole command, s", "Steps, s", "Compiling, s", "Start-up and output, s"
header("Work", "Against", "Steps, times faster", "Whole command, times faster", *times)
race("28 sensors, 500 runs, 1,000 steps", partial(netemu, "run", BENCH, *LOCAL, runs=500), scripts(1000, 500), 0.01)
long_run = partial(netemu, "run", BENCH, *LOCAL, steps=100_000)
race("28 sensors, one run, 100,000 steps", long_run, scripts(100_000, 1), 0.1)
with tempfile.TemporaryDirectory() as scratch:
    edges = Path(scratch, "edges.csv")
    np.savetxt(edges, np.column_stack(regular_links(100_000, 6, 1)), "%d", ",", header="source,target", comments="")
    ours = partial(netemu, "run", BENCH, *LOCAL, steps=100, network={"kind": "file", "path": str(edges)})
    race("100,000 sensors of degree 6, 100 steps", ours, scripts(100, 1, edges), 0.01)
per_sensor = partial(mpi, 28, HERE / "baselines/process_per_sensor.py")
peers = {"DISROPT": partial(per_sensor, "disropt", 1000), "bare mpi4py": partial(per_sensor, "mpi4py", 1000)}
race("28 sensors, an actor each, 1,000 steps, with its report", partial(netemu, "run", BENCH), peers, 0.1, True)

header("One run of 100,000 steps", "Whole command, s", "Start-up, s", "Steps, s")
for when, cold in ("first command: compiles the kernels at start-up, and fuses in the steps", True), ("later", False):
    one = long_run(cold=cold)
    row(when, one.seconds, one.summary["timing"]["startup_seconds"], one.run_seconds)

crowds(100)

header("500 runs of 1,000 steps on Ray", "Whole command, s", "Steps, s")
for actors in "per-sensor", 2:
    one = netemu("run", BENCH, "--no-report", "--actors", actors, runs=500)
    row(f"--actors {actors}", one.seconds, one.run_seconds)

header("Whole command", "Seconds", "Peak GB")
million = {"kind": "random-regular", "sensors": 1_000_000, "degree": 6}
row(
    "1,000,000 sensors of degree 6, 100 steps, local, with its report",
    *netemu("run", BENCH, "--engine", "local", steps=100, network=million)[:2],
)
row(
    "28 sensors, 1,000 steps, local, with its report",
    *sorted(netemu("run", BENCH, "--engine", "local") for _ in range(3))[1][:2],
)
row("`netemu --help`", *sorted(timed(BIN / "netemu", "--help") for _ in range(3))[1][:1], "")

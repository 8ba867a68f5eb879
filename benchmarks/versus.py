"""netemu and the baselines side by side, taking turns. Needs the `peers` extra. About five minutes."""

import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from crowd import crowds
from measure import BENCH, BIN, HERE, Timed, header, netemu, row, timed

from netemu.network.regular import regular_links

REPEATS = 3
LOCAL = "--engine", "local", "--no-report"


def mpi(peer: str, steps: int) -> Timed:
    """With these flags idle ranks yield; otherwise they spin, which slows DISROPT tenfold."""
    root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    flags = [*root, "--oversubscribe", "--mca", "mpi_yield_when_idle", 1, "-n", 28]
    return timed(BIN / "mpiexec", *flags, sys.executable, HERE / "baselines/process_per_sensor.py", peer, steps)


def numpy_script(*arguments: object) -> Timed:
    """The faster of one BLAS thread and all, with OpenBLAS left to pick its own kernels."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    script = sys.executable, HERE / "baselines/numpy_script.py", *arguments
    tries = [timed(*script, env={**env, "OMP_NUM_THREADS": str(threads)}) for threads in (1, os.cpu_count())]
    return min(tries, key=lambda one: one.summary["seconds"])


def race(work: str, ours: Callable[[], Timed], rivals: dict[str, Callable[[], Timed]], slack: float) -> None:
    """The draws differ, so the errors agree only to `slack`."""
    rounds = [[contender() for contender in (ours, *rivals.values())] for _ in range(REPEATS)]
    mine, *others = zip(*rounds, strict=True)
    seconds, mse = (
        statistics.median(one.run_seconds for one in mine),
        mine[0].summary["algorithms"]["distributed-sg"]["mse_mean"],
    )
    whole = statistics.median(one.seconds for one in mine)
    for name, runs in zip(rivals, others, strict=True):
        theirs, their_mse = statistics.median(one.summary["seconds"] for one in runs), runs[0].summary["mse"]
        if abs(mse / their_mse - 1) > slack:
            sys.exit(f"{work}: netemu's mse is {mse}, and {name}'s {their_mse}")
        their_whole = statistics.median(one.seconds for one in runs)
        row(
            work,
            name,
            their_whole / whole,
            f"{whole:.3g} / {their_whole:.3g}",
            theirs / seconds,
            f"{seconds:.3g} / {theirs:.3g}",
            f"{mse:.0f} / {their_mse:.0f}",
        )


header("Work", "Against", "Whole command, times faster", "Whole command, s", "Steps, times faster", "Steps, s", "mse")
peers = {"DISROPT": partial(mpi, "disropt", 1000), "bare mpi4py": partial(mpi, "mpi4py", 1000)}
race("28 sensors, an actor each, 1,000 steps, with its report", partial(netemu, "run", BENCH), peers, 0.1)
race(
    "28 sensors, 500 runs, 1,000 steps",
    partial(netemu, "run", BENCH, *LOCAL, runs=500),
    {"NumPy": partial(numpy_script, 1000, 500)},
    0.01,
)
with tempfile.TemporaryDirectory() as scratch:
    edges = Path(scratch, "edges.csv")
    np.savetxt(edges, np.column_stack(regular_links(100_000, 6, 1)), "%d", ",", header="source,target", comments="")
    ours = partial(netemu, "run", BENCH, *LOCAL, steps=100, network={"kind": "file", "path": str(edges)})
    race("100,000 sensors of degree 6, 100 steps", ours, {"NumPy": partial(numpy_script, 100, 1, edges)}, 0.01)
race(
    "28 sensors, one run, 10,000 steps",
    partial(netemu, "run", BENCH, *LOCAL, steps=10_000),
    {"NumPy": partial(numpy_script, 10_000, 1)},
    0.1,
)

crowds(100)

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

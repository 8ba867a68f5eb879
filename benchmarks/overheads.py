"""What faults, checkpoints, sweeps and large logs cost. About four minutes."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import BENCH, header, netemu, row

LOCAL = "--engine", "local", "--no-report"

header("Overhead", "Measured", "From")
lossless, lossy = (
    min(netemu("run", BENCH, *LOCAL, runs=100, faults=faults).run_seconds for _ in range(3))
    for faults in ([], [{"kind": "link-failure", "probability": 0.2}])
)
row("20% link failure, 100 runs", f"{lossy / lossless:.2f} times", f"{lossy:.3g} s against {lossless:.3g} s")

stateful = [{"kind": "link-failure", "probability": 0.2, "mean_burst": 5}, {"kind": "delay", "steps": 2}]
timing = netemu("run", BENCH, "--no-report", steps=8000, faults=stateful).summary["timing"]
share = timing["checkpoint_seconds"] / timing["run_seconds"]
row("Checkpoints, 28 actors with bursts and delay", f"{share:.1%}", f"a run of {timing['run_seconds']:.0f} s")

rates = ",".join(f"{0.02 * point:.2f}" for point in range(1, 21))
point = {"runs": 32, "steps": 20_000, "faults": [{"kind": "packet-loss", "probability": 0.2}]}
compute = 20 * min(netemu("run", BENCH, *LOCAL, **point).run_seconds for _ in range(3))
start = netemu("run", BENCH, "--no-report", "--actors", 1, steps=1).seconds
swept = netemu("sweep", BENCH, "--vary", f"faults.0.probability={rates}", **point).seconds
ideal = compute / len(os.sched_getaffinity(0))
row(
    "A 20-point sweep, less one Ray start",
    f"{(swept - start) / ideal:.2f} times its compute over the cores",
    f"{swept:.3g} s, a start of {start:.2g} s, {compute:.3g} s of compute",
)

header("Log, 100 sensors, dates and 3 numbers", "`netemu check`, s", "Peak GB")
for rows in 500_000, 5_000_000:
    with tempfile.TemporaryDirectory() as scratch:
        times = pd.date_range("2024-01-01", periods=rows // 100, freq="min").astype(str)
        log = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 3)).round(6), columns=["a", "b", "y"])
        log.assign(time=times.repeat(100), sensor=np.arange(rows) % 100).to_csv(
            path := Path(scratch, "log.csv"), index=False
        )
        del log
        signals = {
            "kind": "recorded",
            "path": str(path),
            "regressors": ["a", "b", {"column": "y", "lag": 1}],
            "output": "y",
        }
        row(
            f"{rows:,} rows",
            *netemu("check", BENCH, steps=None, network={"kind": "ring", "sensors": 100}, signals=signals)[:2],
        )

"""Gradient tracking with an actor for each of 28 sensors, against DISROPT's own. Needs the `peers` extra.

    python benchmarks/fitting.py [STEPS [REPEATS]]

Both start from 0 with the same rows, weights and step size, so every sensor must end at the same estimate.
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from measure import HERE, header, mpi, netemu, row

STEPS = int(sys.argv[1]) if sys.argv[1:] else 1000
REPEATS = int(sys.argv[2]) if sys.argv[2:] else 3
SENSORS, ROWS, PARAMETERS = 28, 50, 10
RIDGE = 1.0
MU = 1e-4  # so small that neither has converged, and the answers show every step
AGREEMENT = 1e-9


def write_work(folder: Path, loss: str) -> None:
    random = np.random.default_rng(1)
    phi = random.normal(size=(SENSORS, ROWS, PARAMETERS))
    y = phi @ np.linspace(-1, 1, PARAMETERS) + random.logistic(size=(SENSORS, ROWS))
    np.save(folder / "rows.npy", rows := np.dstack([phi, y > 0 if loss == "logistic" else y]))
    names = [f"x{column}" for column in range(PARAMETERS)]
    table = pd.DataFrame(rows.reshape(SENSORS * ROWS, -1), columns=[*names, "y"])
    table.assign(sensor=np.repeat(np.arange(SENSORS), ROWS)).to_csv(folder / "rows.csv", index=False)
    signals = {"kind": "dataset", "path": "rows.csv", "regressors": names, "output": "y", "loss": loss, "ridge": RIDGE}
    scenario = {
        "steps": STEPS,
        "network": {"kind": "file", "path": str(HERE.parent / "tests/cases/graph28.csv")},
        "signals": signals,
        "algorithms": [{"kind": "gradient-tracking", "mu": MU}],
    }
    (folder / "scenario.yaml").write_text(json.dumps(scenario))


def race(folder: Path, loss: str) -> tuple[float, float, float]:
    """Returns the milliseconds of our step and of theirs, and how far the answers differ."""
    with tempfile.TemporaryDirectory() as out:
        ours = netemu("run", folder / "scenario.yaml", "--actors", "per-sensor", "--no-report", out=Path(out))
        estimates = xr.load_dataset(Path(out, "results.nc"))["estimate"].values[0, 0]
    script = HERE / "baselines/disropt_tracking.py", folder / "rows.npy", loss, RIDGE, MU, STEPS
    theirs = mpi(SENSORS, *script).summary
    if not (apart := float(np.abs(estimates - theirs["estimates"]).max())) < AGREEMENT:
        sys.exit(f"{loss}: the estimates of netemu and DISROPT differ by {apart:g}")
    return 1000 * ours.run_seconds / STEPS, 1000 * theirs["seconds"] / STEPS, apart


header("Work", "Against", "A step, times faster", "A step, ms", "Largest difference")
for loss in ("logistic", "squared"):
    with tempfile.TemporaryDirectory() as scratch:
        write_work(Path(scratch), loss)
        mine, other, apart = map(
            statistics.median, zip(*(race(Path(scratch), loss) for _ in range(REPEATS)), strict=True)
        )
    work = f"gradient tracking, {loss} loss, {SENSORS} sensors, an actor each, {STEPS:,} steps"
    row(work, "DISROPT", other / mine, f"{mine:.3g} / {other:.3g}", apart)

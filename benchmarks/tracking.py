"""100 runs of information-consensus on 28 range sensors, against NumPy scripts, taking turns. About two minutes.

python tracking.py [STEPS]
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import HERE, Timed, header, netemu, numpy_script, row, timed

from netemu.block.sampler import Sampler
from netemu.clock.placement import cut
from netemu.scenario.planning import make_plan
from netemu.scenario.reading import read_scenario

sys.path.insert(0, str(HERE / "baselines"))
import numpy_tracking as work
from workload import GRAPH28

STEPS, CHECKED_STEPS, RUNS, REPEATS = int(sys.argv[1]) if sys.argv[1:] else 5000, 200, 100, 3
RIVALS = {"lapack": "NumPy with np.linalg.inv", "unrolled": "NumPy with its inverses unrolled"}
SCENARIO = {
    "runs": RUNS,
    "network": {"kind": "file", "path": str(GRAPH28)},
    "signals": {
        "kind": "target",
        "motion": {"interval": work.INTERVAL, "intensity": work.INTENSITY},
        "prior": {"mean": work.MEAN.tolist(), "covariance": work.VARIANCES.tolist()},
        "measures": {"kind": "range", "std": work.STD},
        "positions": {str(sensor): place for sensor, place in enumerate(work.POSITIONS.tolist())},
    },
    "algorithms": ["information-consensus"],
}


def ours(path: Path, steps: int) -> Timed:
    return netemu("run", path, "--engine", "local", "--no-report", steps=steps)


def check_answers(path: Path) -> None:
    """On netemu's own tracks and ranges, each script must give netemu's scores."""
    plan, drawn = make_plan(*read_scenario(path, {"steps": CHECKED_STEPS})), path.with_name("drawn.npz")
    samples, track = Sampler(cut(plan, 1, [range(RUNS)])[0]).draw(range(CHECKED_STEPS))
    np.savez(drawn, track=track, ranges=samples.y[:, :, 0])
    mine = ours(path, CHECKED_STEPS).summary["algorithms"]["information-consensus"]
    for rival in RIVALS:
        other = timed(sys.executable, work.__file__, rival, CHECKED_STEPS, RUNS, drawn).summary
        if any(not abs(mine[score] / other[score] - 1) < 1e-9 for score in ("rmse", "nees")):
            sys.exit(f"netemu's RMSE and NEES are {mine['rmse']} and {mine['nees']}, and {rival} gives {other}")


with tempfile.TemporaryDirectory() as scratch:
    (path := Path(scratch, "tracking.json")).write_text(json.dumps(SCENARIO))
    check_answers(path)
    rounds = [
        [ours(path, STEPS), *(numpy_script(work.__file__, rival, STEPS, RUNS) for rival in RIVALS)]
        for _ in range(REPEATS)
    ]
mine, *others = zip(*rounds, strict=True)
whole, stepping = statistics.median(one.seconds for one in mine), statistics.median(one.run_seconds for one in mine)
header("Work", "Against", "Whole command, times faster", "Whole command, s", "Steps, times faster", "Steps, s", "RMSE")
for name, runs in zip(RIVALS.values(), others, strict=True):
    their_whole = statistics.median(one.seconds for one in runs)
    their_stepping = statistics.median(one.summary["seconds"] for one in runs)
    row(
        f"Tracking, 28 sensors, {RUNS} runs, {STEPS:,} steps",
        name,
        their_whole / whole,
        f"{whole:.3g} / {their_whole:.3g}",
        their_stepping / stepping,
        f"{stepping:.3g} / {their_stepping:.3g}",
        f"{mine[0].summary['algorithms']['information-consensus']['rmse']:.3f} / {runs[0].summary['rmse']:.3f}",
    )

"""What a changing network costs beside a fixed one: `changing.py [CONTACTS SURVEY]`.

The two files are SocioPatterns' contacts at the SFHH conference, and the Grenoble trace in the k7 format.
"""

import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
from measure import BENCH, header, netemu, row

from netemu import load

REPEATS = 3
LOCAL = "--engine", "local", "--no-report"


def race(work: str, changing: dict[str, Any], fixed: dict[str, Any], loss: float = 0, **changes: Any) -> None:
    faults = [{"kind": "packet-loss", "probability": loss}] if loss else []
    sides: list[dict[str, Any]] = [{"network": changing}, {"network": fixed, "faults": faults}]
    rounds = [[netemu("run", BENCH, *LOCAL, **side, **changes) for side in sides] for _ in range(REPEATS)]
    cells: list[object] = []
    for measure in "seconds", "run_seconds":
        one, other = (statistics.median(getattr(each, measure) for each in side) for side in zip(*rounds, strict=True))
        cells += [one / other, f"{one:.3g} / {other:.3g}"]
    row(work, *cells)


def against_its_union(work: str, network: dict[str, Any]) -> None:
    """The fixed network has every link that is ever present."""
    with tempfile.TemporaryDirectory() as scratch:
        steps = netemu("run", BENCH, *LOCAL, out=Path(scratch, "run"), network=network, steps=None).summary["steps"]
        data = load(Path(scratch, "run")).data
        labels = data["sensor"].values
        ends = pd.DataFrame({"source": labels[data["sender"]], "target": labels[data["receiver"]]})
        ends.to_csv(path := Path(scratch, "union.csv"), index=False)
        union = {"kind": "file", "path": str(path), "sensors": labels.tolist()}
        race(f"{work}: {len(labels)} sensors, {steps:,} steps", network, union, steps=steps)
        if loss := float(data["messages_dropped"].sum() / data["messages_sent"].sum()):
            race(f"The same, where the fixed network loses {loss:.0%} too", network, union, loss, steps=steps)


header("Changing network", "Whole command, times as long", "Whole command, s", "Steps, times as long", "Steps, s")
if sys.argv[1:]:
    contacts, survey = (str(Path(name).resolve()) for name in sys.argv[1:])
    against_its_union("SFHH contacts", {"kind": "contacts", "path": contacts, "interval": 20})
    columns = {"sender": "src", "receiver": "dst", "delivery": "pdr", "time": "datetime"}
    against_its_union("Grenoble", {"kind": "survey", "path": survey, **columns, "interval": "10s", "max_age": "15min"})

moving = {"kind": "moving", "sensors": 300, "radius": 0.08, "speed": 0.01}
sent = netemu("run", BENCH, *LOCAL, network=moving, algorithms=["diffusion-lms"]).summary["algorithms"]
degree = sent["diffusion-lms"]["messages_sent"] / 1000 / 300
fixed = {"kind": "erdos-renyi", "sensors": 300, "probability": degree / 299}
race(f"300 moving sensors of mean degree {degree:.1f}, 20 runs of 1,000 steps", moving, fixed, runs=20)

"""Every algorithm, fault, signal, graph and command at a usual size, and at ten times it in each direction.

    python wide.py [WORD]    only the rows whose name has that word

Each larger size is shown as a multiple of the usual time, so anything far above 10 grows faster than the job.
"""

import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from measure import header, row

import netemu
from netemu.scenario.kinds import ALGORITHMS

USUAL = {"sensors": 100, "steps": 400, "runs": 20, "parameters": 4}
FAULTS = {
    "link-failure": {"probability": 0.2, "mean_burst": 5},
    "packet-loss": {"probability": 0.2},
    "outage": {"sensors": [0], "start": 9, "stop": 90},
    "partition": {"groups": [[0, 1, 2]]},
    "crash": {"sensors": [0], "start": 9, "stop": 90, "reset": True},
    "delay": {"up_to": 3},
    "quantize": {"bits": 8},
    "link-noise": {"std": 0.01},
    "biased": {"sensors": [0], "offset": 1},
    "stuck": {"sensors": [0]},
}
SIGNALS = {
    "ar": {"signals.kind": "ar"},
    "state-space": {"signals.kind": "state-space", "signals.transition": 1.2},
    "arx": {"signals.kind": "arx"},
    "arx in closed loop": {"signals.kind": "arx", "signals.control": {}},
    "heavy-tailed noise": {"signals.noise.kind": "heavy-tailed"},
    "drift": {"signals.drift": 0.01},
}
Size = dict[str, int]


def scenario(sensors: int, steps: int, runs: int, parameters: int) -> dict[str, Any]:
    return {
        "steps": steps,
        "runs": runs,
        "network": {"kind": "watts-strogatz", "sensors": sensors, "degree": 6, "probability": 0.1},
        "signals": {"kind": "gaussian", "theta": [0.5] * parameters, "noise": {"std": 0.1}},
        "algorithms": [{"kind": "distributed-sg", "diffusion_rounds": 4}],
    }


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def running(changes: dict[str, Any], size: Size, study: Any = netemu.run, report: bool = False) -> float:
    with tempfile.TemporaryDirectory() as out:
        return seconds(partial(study, scenario(**size), overrides=changes, engine="local", report=report, out=out))


def on_graph(kind: str, size: Size, checking: bool = False) -> float:
    changes = {"network": {"kind": kind, "sensors": size["sensors"]}}
    return (
        seconds(partial(netemu.check, scenario(**size), overrides=changes))
        if checking
        else running(changes, size, report=True)
    )


def reading(name: str, size: Size) -> float:
    sensors, steps = size["sensors"], size["steps"]
    graph, columns = nx.circulant_graph(sensors, [1, 2, 3]), [f"x{n}" for n in range(size["parameters"])]
    log = pd.DataFrame(np.random.default_rng(0).normal(size=(sensors * steps, len(columns))), columns=columns)
    log = log.assign(time=np.arange(len(log)) // sensors, sensor=np.arange(len(log)) % sensors)
    signals = {"kind": "recorded", "regressors": columns, "output": "x0"}
    wide = {"kind": "recorded", "layout": "wide", "regressors": [{"column": "value", "lag": 1}], "output": "value"}
    write, key, stated = {
        "graph.graphml": (partial(nx.write_graphml, graph), "network", {"kind": "file"}),
        "graph.gml": (partial(nx.write_gml, graph), "network", {"kind": "file"}),
        "adjacency.csv": (lambda path: nx.to_pandas_adjacency(graph).to_csv(path), "network", {"kind": "adjacency"}),
        "long.csv": (log.to_csv, "signals", signals),
        "long.parquet": (log.to_parquet, "signals", signals),
        "wide.csv": (log.pivot(index="time", columns="sensor", values="x0").to_csv, "signals", wide),
    }[name]
    with tempfile.TemporaryDirectory() as scratch:
        write(path := Path(scratch, name))
        return running({key: {**stated, "path": path}}, size)


WORK: dict[str, Callable[[Size], float]] = {
    **{kind: partial(running, {"algorithms": [kind]}) for kind in ALGORITHMS},
    **{kind: partial(running, {"faults": [{"kind": kind, **keys}]}) for kind, keys in FAULTS.items()},
    "hold": partial(running, {"faults": [{"kind": "packet-loss", "probability": 0.2}], "on_loss": "hold"}),
    **{name: partial(running, changes) for name, changes in SIGNALS.items()},
    **{
        name: partial(reading, name)
        for name in ["graph.graphml", "graph.gml", "adjacency.csv", "long.csv", "long.parquet", "wide.csv"]
    },
    **{f"{kind}, with report": partial(on_graph, kind) for kind in ("star", "path", "complete")},
    **{f"{kind}, check": partial(on_graph, kind, checking=True) for kind in ("star", "path", "complete")},
    "compare": partial(running, {}, study=netemu.compare),
    "compare under loss": partial(
        running, {"faults": [{"kind": "packet-loss", "probability": 0.2}]}, study=netemu.compare
    ),
    "diagnostics": partial(running, {"diagnostics": True}),
    "a checkpoint every 20 steps": partial(running, {"clock.window": 20, "recovery.checkpoint_seconds": 0}),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)
    header("Work", "Usual, s", *(f"10 × {name}" for name in USUAL))
    for name, work in WORK.items():
        if "".join(sys.argv[1:]) in name:
            usual = min(work(USUAL) for _ in range(2))
            row(name, usual, *(round(work({**USUAL, key: 10 * size}) / usual, 1) for key, size in USUAL.items()))

"""A scenario for every feature, at any size. Those that need files write them into the current folder."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from measure import HERE

from netemu.scenario.kinds import ALGORITHMS


class Size(NamedTuple):
    sensors: int = 100
    steps: int = 300
    runs: int = 20
    parameters: int = 4


class Feature(NamedTuple):
    changes: Callable[[Size], dict[str, Any]]  # to the plain scenario
    command: str = "run"
    report: bool = False

    def scenario(self, size: Size) -> dict[str, Any]:
        network = {"kind": "watts-strogatz", "sensors": size.sensors, "degree": 6, "probability": 0.1}
        plain = {"steps": size.steps, "runs": size.runs, "network": network, "signals": gaussian(size)}
        plain["algorithms"] = [SG]
        for key, value in self.changes(size).items():
            # A part with no kind of its own is added to the plain one.
            plain[key] = plain[key] | value if key in ("network", "signals") and "kind" not in value else value
        return plain


SG = {"kind": "distributed-sg", "diffusion_rounds": 4}
LOSS = {"kind": "packet-loss", "probability": 0.2}
FAULTS = {
    "link-failure": {"probability": 0.2, "mean_burst": 5},
    "packet-loss": LOSS,
    "outage": {"sensors": [0], "start": 9, "stop": 90},
    "partition": {"groups": [[0, 1, 2]]},
    "crash": {"sensors": [0], "start": 9, "reset": False},
    "delay": {"up_to": 3},
    "quantize": {"bits": 8},
    "link-noise": {"std": 0.01},
    "biased": {"sensors": [0], "offset": 1},
    "stuck": {"sensors": [0]},
    "byzantine": {"sensors": [0], "offset": 1},
}
COMBINERS = {"trimmed": {"liars": 1}, "median": {}, "clipped": {"radius": 0.1}}


def stated(**changes: Any) -> Feature:
    return Feature(lambda _: changes)


def gaussian(size: Size) -> dict[str, Any]:
    return {"kind": "gaussian", "theta": [0.5] * size.parameters, "noise": {"std": 0.1}}


def target(size: Size) -> dict[str, Any]:
    motion = {"kind": "linear", "transition": np.eye(size.parameters).tolist(), "covariance": 0.01}
    return {"kind": "target", "motion": motion, "prior": {"covariance": 1}, "measures": {"kind": "linear", "std": 1}}


def values(size: Size) -> dict[str, Any]:
    return {"kind": "values", "values": np.random.default_rng(0).normal(size=(size.sensors, size.parameters)).tolist()}


def table(size: Size, rows_each: int) -> tuple[pd.DataFrame, list[str]]:
    """Returns random rows for each sensor, and the names of their regressors."""
    names, count = [f"x{n}" for n in range(size.parameters)], size.sensors * rows_each
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(count, len(names) + 1)).round(6), columns=[*names, "y"])
    return rows.assign(time=np.arange(count) // size.sensors, sensor=np.arange(count) % size.sensors), names


def dataset(size: Size) -> dict[str, Any]:
    rows, names = table(size, 20)
    rows.assign(y=(rows["y"] + rows["x0"] > 0) * 1).to_csv("rows.csv", index=False)
    return {"kind": "dataset", "path": "rows.csv", "regressors": names, "output": "y", "loss": "logistic", "ridge": 1}


def algorithm(kind: str, size: Size) -> dict[str, Any]:
    signals = {"tracking": target, "averaging": values, "fitting": dataset}.get(ALGORITHMS[kind].problem.name, gaussian)
    # The runs of a fit with no faults are all alike, so a user would ask for few.
    runs = max(1, size.runs // 20) if signals is dataset else size.runs
    return {"algorithms": [SG if kind == SG["kind"] else kind], "signals": signals(size), "runs": runs}


def log(name: str, size: Size, **keys: Any) -> dict[str, Any]:
    rows, names = table(size, size.steps)
    signals = {"kind": "recorded", "path": name, "regressors": names, "output": "y", **keys}
    if name == "wide.csv":
        rows.pivot(index="time", columns="sensor", values="y").to_csv(name)
        signals |= {"layout": "wide", "regressors": [{"column": "value", "lag": 1}], "output": "value"}
    else:
        (rows.to_parquet if name.endswith(".parquet") else rows.to_csv)(name, index=False)
    return {"signals": signals, "steps": None, "runs": max(1, size.runs // 20)}


def graph_file(name: str, size: Size) -> dict[str, Any]:
    graph = nx.circulant_graph(size.sensors, [1, 2, 3])
    {
        "graph.graphml": partial(nx.write_graphml, graph),
        "graph.gml": partial(nx.write_gml, graph),
        "edges.csv": partial(nx.to_pandas_edgelist(graph).to_csv, index=False),
        "adjacency.csv": lambda path: nx.to_pandas_adjacency(graph).to_csv(path),
    }[name](name)
    return {"network": {"kind": "adjacency" if name == "adjacency.csv" else "file", "path": name}}


def over_time(kind: str, size: Size) -> dict[str, Any]:
    """Writes a row for each sensor at each step. It names one of the next six sensors, or a place."""
    rng, row = np.random.default_rng(0), np.arange(size.sensors * size.steps)
    time, sensor = np.divmod(row, size.sensors)
    other = (sensor + rng.integers(1, 7, len(row))) % size.sensors
    places = rng.normal(0, 0.01, (2, size.steps, size.sensors)).cumsum(axis=1) + rng.random((2, 1, size.sensors))
    columns, keys = {
        "contacts": ({"a": sensor, "b": other}, {}),
        "survey": (
            {"sender": sensor, "receiver": other, "delivery": rng.random(len(row)).round(2)},
            {"time": "time", "directed": True},
        ),
        "moving": ({"sensor": sensor, "x": places[0].ravel(), "y": places[1].ravel()}, {"radius": radius(size)}),
    }[kind]
    pd.DataFrame({"time": time, **columns}).to_csv("trace.csv", index=False)
    return {"network": {"kind": kind, "path": "trace.csv", **keys}}


def radius(size: Size) -> float:
    """Returns the radius that gives a sensor in the unit square about six neighbours."""
    return (2 / size.sensors) ** 0.5


def waypoints(size: Size) -> dict[str, Any]:
    return {"network": {"kind": "moving", "sensors": size.sensors, "radius": radius(size), "speed": 0.01}}


def one_way(size: Size) -> dict[str, Any]:
    edges = [[sensor, (sensor + hop) % size.sensors] for sensor in range(size.sensors) for hop in (1, 2, 7, 20)]
    return {"network": {"kind": "edges", "edges": edges, "directed": True}}


def shaped(kind: str, size: Size) -> dict[str, Any]:
    return {"network": {"kind": kind, "sensors": size.sensors}}


FEATURES: dict[str, Feature] = {
    **{kind: Feature(partial(algorithm, kind)) for kind in ALGORITHMS},
    "a user's algorithm": stated(algorithms=[{"kind": "custom", "path": str(HERE.parent / "scenarios/median.py")}]),
    "a step size for each sensor": Feature(lambda size: {"algorithms": [SG | {"mu": [0.2] * size.sensors}]}),
    "adaptive weights": stated(algorithms=[{"kind": "diffusion-lms", "adaptive_weights": 0.1}]),
    **{kind: stated(algorithms=[SG | {"combine": {"kind": kind, **keys}}]) for kind, keys in COMBINERS.items()},
    "send": stated(algorithms=[SG | {"send": {"threshold": 0.01, "at_least_every": 10}}]),
    **{kind: stated(faults=[{"kind": kind, **keys}]) for kind, keys in FAULTS.items()},
    "fixed delay": stated(faults=[{"kind": "delay", "steps": 2}]),
    "hold": stated(faults=[LOSS], on_loss="hold"),
    "ar": Feature(lambda size: {"signals": gaussian(size) | {"kind": "ar"}}),
    "state-space": Feature(lambda size: {"signals": gaussian(size) | {"kind": "state-space", "transition": 1.2}}),
    "arx": Feature(lambda size: {"signals": gaussian(size) | {"kind": "arx"}}),
    "arx in closed loop": Feature(lambda size: {"signals": gaussian(size) | {"kind": "arx", "control": {}}}),
    "covariance": Feature(lambda size: {"signals": {"covariance": (np.eye(size.parameters) + 0.5).tolist()}}),
    "heavy-tailed noise": stated(signals={"noise": {"kind": "heavy-tailed", "std": 0.1}}),
    "drift": stated(signals={"drift": 0.01}),
    **{name: Feature(partial(log, name)) for name in ("long.csv", "long.parquet", "wide.csv")},
    "whiten and holdout": Feature(partial(log, "long.parquet", whiten=True, holdout=0.2)),
    **{
        name: Feature(partial(graph_file, name))
        for name in ("graph.graphml", "graph.gml", "edges.csv", "adjacency.csv")
    },
    **{f"{kind} trace": Feature(partial(over_time, kind)) for kind in ("contacts", "survey", "moving")},
    "waypoints": Feature(waypoints),
    "waypoints under delay": Feature(
        lambda size: waypoints(size) | {"faults": [{"kind": "delay", "up_to": 3}], "runs": size.runs // 10}
    ),
    "one-way links": Feature(one_way),
    "sleep": stated(network={"sleep": {"awake": 0.6}}),
    "report": Feature(lambda _: {}, report=True),
    "report under loss": Feature(lambda _: {"faults": [LOSS]}, report=True),
    "report of waypoints": Feature(waypoints, report=True),
    "report of tracking": Feature(partial(algorithm, "information-consensus"), report=True),
    **{f"report of a {kind}": Feature(partial(shaped, kind), report=True) for kind in ("star", "path")},
    **{f"check a {kind}": Feature(partial(shaped, kind), "check") for kind in ("star", "path", "complete")},
    "check waypoints": Feature(waypoints, "check"),
    "compare": Feature(lambda _: {}, "compare"),
    "compare under loss": Feature(lambda _: {"faults": [LOSS]}, "compare"),
    "diagnostics": stated(diagnostics=True),
    "record": stated(record=["emse", "estimates"]),
    "theory": stated(record=["theory"], algorithms=["diffusion-lms"]),
    "a checkpoint every 20 steps": stated(clock={"window": 20}, recovery={"checkpoint_seconds": 0}),
}

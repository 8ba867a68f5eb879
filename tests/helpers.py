import json
import socket
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from textwrap import dedent, indent

import numpy as np
import psutil
import pytest
import xarray as xr
from typer.testing import CliRunner

import netemu
from netemu.block.block import Block
from netemu.block.sampler import Sampler
from netemu.cli import app
from netemu.clock.clock import Clock
from netemu.clock.joining import share
from netemu.clock.placement import cut
from netemu.engines.local import LocalEngine
from netemu.results.dataset import dataset
from netemu.scenario.planning import make_plan
from netemu.scenario.reading import read_scenario
from netemu.transport.sockets import SocketWire

ROOT = Path(__file__).parents[1]
CASES, SCENARIOS = ROOT / "tests/cases", ROOT / "scenarios"
NETEMU = str(Path(sys.executable).with_name("netemu"))
SMALL = {
    "steps": 30,
    "network": {"kind": "ring", "sensors": 5},
    "signals": {"kind": "gaussian", "theta": [1, -2], "noise": {"std": 0.1}},
    "algorithms": [{"kind": "distributed-sg"}],
}
# Everything that a checkpoint has to carry.
STATEFUL = {
    "runs": 2,
    "on_loss": "hold",
    "faults": [
        {"kind": "link-failure", "probability": 0.2, "mean_burst": 5},
        {"kind": "delay", "steps": 0, "up_to": 2},
        {"kind": "crash", "sensors": [1], "start": 5, "stop": 12, "reset": True},
        {"kind": "stuck", "sensors": [2], "start": 3, "stop": 20},
    ],
}


class SocketEngine(LocalEngine):
    """The actors' placement and wire, on threads and real sockets."""

    def load(self, plan, saved, keep_messages):
        self.specs = cut(plan, self._stated, [range(plan.scenario.runs)], keep_messages, apart=True)
        pairs = defaultdict(socket.socketpair)

        def end(own, peer):
            return pairs[min(own, peer), max(own, peer)][own < peer]

        self._wires = [
            SocketWire(spec, {p.block: end(spec.number, p.block) for p in spec.peers}) for spec in self.specs
        ]
        self._blocks = [
            Block(spec, wire, share(saved, spec)) for spec, wire in zip(self.specs, self._wires, strict=True)
        ]

    def close(self):
        super().close()
        for wire in self._wires:
            wire.close()


def planned(scenario=SMALL, **changes):
    return make_plan(*read_scenario(scenario, changes))


def advanced(plan, engine=None, start=None, until=None):
    with closing(engine or LocalEngine()) as running:
        return Clock(plan, running, start).run_to(until or plan.steps)


def emulate(scenario=SMALL, engine=None, **changes):
    """The dataset, with no folder."""
    plan = planned(scenario, **changes)
    return dataset(plan, advanced(plan, engine))


def run(scenario=SMALL, *, study=netemu.run, engine="local", report=False, **options):
    return study(scenario, engine=engine, report=report, **options)


def assert_same(one, other):
    """Bit for bit, but for the variables that sum over sensors in several blocks."""
    if ("replay_step" in one.dims) != ("replay_step" in other.dims):  # Only a stored result has the replay's frames.
        one, other = (data.drop_dims("replay_step", errors="ignore") for data in (one, other))
    summed = ["disagreement", "mean_estimate", *(name for name in one if "stretch" in one[name].dims)]
    xr.testing.assert_identical(one.drop_vars(summed), other.drop_vars(summed))
    xr.testing.assert_allclose(one[summed], other[summed], rtol=1e-7, atol=1e-12)


def refusal(scenario=SMALL, **changes):
    with pytest.raises(netemu.BadInput) as caught:
        planned(scenario, **changes)
    return str(caught.value)


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def written(scenario, name="scenario.yaml"):
    Path(name).write_text(scenario if isinstance(scenario, str) else json.dumps(scenario), encoding="utf-8")
    return Path(name)


def spawn(*arguments, **options):
    arguments = [NETEMU, *map(str, arguments)]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return found


def checkpoint_step(folder):
    if not (Path(folder) / "checkpoint.npz").exists():
        return 0
    with np.load(Path(folder) / "checkpoint.npz") as stored:
        return json.loads(stored["about"].tobytes())["step"]


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def actors_under(pid=None):
    """Only ever our own descendants."""
    found = []
    for child in psutil.Process(pid).children(recursive=True):
        try:
            found += [child] if " ".join(child.cmdline()).startswith("ray::BlockActor") else []
        except psutil.Error:
            continue
    return found


def worst_error(result, expected):
    data, errors = result.data, []
    for algorithm, sensors in expected.get("estimate", {}).items():
        for sensor, right in sensors.items():
            errors.append(np.abs(data["estimate"].sel(algorithm=algorithm, sensor=sensor)[0].values - right).max())
    for algorithm, steps in expected.get("mse_min_max_over_sensors", {}).items():
        for step, right in steps.items():
            found = data["mse"].sel(algorithm=algorithm, step=int(step)).values
            errors.append(np.abs(np.array([found.min(), found.max()]) / right - 1).max())
    for algorithm, right in expected.get("mean_mse_from_step_500", {}).items():
        errors.append(abs(data["mse"].sel(algorithm=algorithm, step=slice(500, None)).values.mean() / right - 1))
    for algorithm, right in expected.get("messages_sent", {}).items():
        errors.append(abs(data["messages_sent"].sel(algorithm=algorithm).values.sum() - right))
    return np.max(errors)


def log_of(phi, y, **more):
    """A recorded signal from φ as (step, sensor, parameter) and y as (step, sensor)."""
    steps, sensors, parameters = phi.shape
    columns = {f"x{c}": phi[:, :, c].ravel() for c in range(parameters)}
    keys = {"time": np.repeat(np.arange(steps), sensors), "sensor": np.tile(np.arange(sensors), steps)}
    return {
        "kind": "recorded",
        "path": {**keys, **columns, "y": y.ravel()},
        "regressors": list(columns),
        "output": "y",
        **more,
    }


def drawn(scenario=SMALL, **changes):
    """All samples, and θ."""

    plan = planned(scenario, **changes)
    return Sampler(cut(plan, 1, [range(plan.scenario.runs)])[0]).draw(range(plan.steps))


def algorithm(body, folder="study", more=""):
    """A scenario whose algorithm has this body for its step, which starts on line 8."""
    Path(folder).mkdir(exist_ok=True)
    head = "import numpy as np\nfrom netemu import Algorithm, State, dot\n\n"
    head += "class Mine(Algorithm):\n    mu: float = 0.1\n\n"
    step = "    def step(self, state, sample, net):\n" + indent(dedent(body).strip(), " " * 8)
    Path(folder, "mine.py").write_text(f"{head}{step}\n{indent(dedent(more), ' ' * 4)}")
    return written({**SMALL, "algorithms": [{"kind": "custom", "path": "mine.py"}]}, f"{folder}/scenario.yaml")

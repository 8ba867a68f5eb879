"""Scenarios for the tests that run on clusters, and for those of sweeps' memory."""

import json
import shutil

from helpers import SCENARIOS, SMALL, STATEFUL, assert_same, checkpoint_step, emulate, planned, until
from ruamel.yaml import YAML

import netemu
from netemu.clock.memory import ACTOR_BYTES, data_bytes
from netemu.engines.ray.engine import cluster_demand

ALGORITHMS = ["distributed-sg", {"kind": "custom", "path": "wrapper.py"}]
LOGGED = {"network": {"kind": "positions", "path": "synthetic-positions.csv", "radius": 9}, "algorithms": ALGORITHMS}
LOGGED |= {"signals": YAML(typ="safe").load(SCENARIOS / "recorded.yaml")["signals"], "faults": STATEFUL["faults"][:2]}
LONG = {**SMALL, **STATEFUL, "steps": 10**8, "clock": {"window": 200}}
LONG |= {"recovery": {"checkpoint_seconds": 0, "deadline_seconds": 8}}
# It notes "+" and "-" around a pause, so that a file shows which points ran at the same time.
NOTING = """
import time, netemu
class Noting(netemu.Algorithm):
    log: str
    def step(self, state, sample, net):
        if sample.step == 25:  # the driver tries the first steps itself
            with open(self.log, "a", buffering=1) as log:
                print("+", file=log)
                time.sleep(2)
                print("-", file=log)
        return netemu.State(estimate=state.estimate)
"""


def actor_bytes(scenario, actors):
    """What a cluster is asked for, for each of so many."""
    return cluster_demand(planned(scenario), actors).memory(actors) // actors


def point_bytes(scenario=SMALL):
    return ACTOR_BYTES + data_bytes(planned(scenario))


def noting(log):
    return {**SMALL, "algorithms": [{"kind": "custom", "path": "noting.py", "log": str(log)}]}


def put_study(folder):
    shutil.copytree(SCENARIOS, folder)
    (folder / "wrapper.py").write_text("import median\nclass Wrapped(median.MedianNLMS): pass")
    (folder / "noting.py").write_text(NOTING)
    for name, scenario in {"logged": LOGGED, "long": LONG, "small": SMALL}.items():
        (folder / f"{name}.yaml").write_text(json.dumps(scenario))


def progresses(folder):
    step = checkpoint_step(folder)
    until(lambda: checkpoint_step(folder) > step + 400, 200)


def undisturbed(folder):
    """The stopped run of LONG, which must equal one in this process."""
    result = netemu.load(folder)
    assert_same(result.data, emulate(LONG, steps=result.summary["steps"], clock={}))
    return result

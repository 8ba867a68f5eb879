"""Memory and work follow the job. These count bytes and calls, and time nothing."""

import cProfile
import json
import pickle
import re
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest
from helpers import SMALL, SocketEngine, advanced, assert_same, emulate, planned, run, written

import netemu
from netemu.clock.clock import Clock
from netemu.engines.local import LocalEngine
from netemu.results.dataset import dataset

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
PEAK = """
import netemu
netemu.run("scenario.yaml", engine="local", report=False)
print(1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))  # getrusage would count our parent's
"""
GRID = {"kind": "grid", "rows": 20, "columns": 20}


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's peak memory")
@pytest.mark.parametrize(
    "changes",
    [
        {
            "steps": 2,
            "runs": 1500,
            "algorithms": ["centralized-ls"],
            "signals": {"kind": "gaussian", "theta": [1] * 80},
        },
        {
            "steps": 60,
            "runs": 100,
            "network": GRID,
            "algorithms": ["diffusion-nlms"],
            "faults": [{"kind": "delay", "steps": 40}],
        },
        {"steps": 2000, "network": {"kind": "ring", "sensors": 5000}, "algorithms": ["lms"]},
    ],
    ids=["centralized-ls", "delay", "record"],
)
def test_the_memory_estimate_covers_what_runs(changes):
    promised = netemu.check(written({**SMALL, **changes}))["memory"]["local"]
    used = int(subprocess.check_output([sys.executable, "-W", "ignore", "-c", PEAK]))
    assert used < promised < 2 * used


@pytest.mark.parametrize(
    ("steps", "faults", "in_flight"),
    [
        (600, [{"kind": "delay", "steps": 500, "links": [[0, 1]]}], 1000),
        (10, [{"kind": "delay", "steps": 10**6}], 15_200),
        (10, [{"kind": "delay", "up_to": 10**9, "sensors": [0]}], 40),
        (300, [{"kind": "delay", "steps": 3, "start": k, "stop": k + 1} for k in range(300)], 4560),
    ],
    ids=["one link", "past the end", "random", "many"],
)
def test_a_checkpoint_holds_the_messages_that_are_in_flight_and_no_empty_queues(steps, faults, in_flight):
    result = run({**SMALL, "steps": steps, "network": GRID, "algorithms": ["diffusion-nlms"], "faults": faults})
    figures, curves = result.summary["algorithms"]["diffusion-nlms"], 16 * 400 * (steps + 1)
    assert figures["messages_sent"] - figures["messages_delivered"] == in_flight
    assert (result.folder / "checkpoint.npz").stat().st_size < curves + 60 * in_flight + 300_000


def test_delays_longer_than_the_wheel_of_buckets_land_on_time_and_across_tiles_and_resumes():
    faults = [{"kind": "delay", "steps": 250, "up_to": 600}, {"kind": "packet-loss", "probability": 0.3}]
    plan = planned(steps=800, runs=3, faults=faults, algorithms=["diffusion-nlms"], on_loss="hold")
    halfway = advanced(plan, LocalEngine(runs_apart=True), advanced(plan, SocketEngine(3), until=300), until=555)
    resumed, whole = (dataset(plan, advanced(plan, start=start)) for start in (halfway, None))
    assert_same(resumed, whole)
    delivered = emulate(steps=800, faults=[{"kind": "delay", "steps": 700}])["network_messages_delivered"][0]
    assert delivered.sel(step=[700, 701, 800]).values.tolist() == [0, 40, 4000]


def outages(count):
    faults = [{"kind": "outage", "links": [[k % 5, (k + 1) % 5]], "start": k, "stop": k + 2} for k in range(count)]
    return {**SMALL, "steps": count + 10, "faults": faults, "tolerance": 3}


def test_work_is_linear_in_the_faults():
    def calls(count):
        with cProfile.Profile() as profile:
            emulate(outages(count))
        return sum(entry.callcount for entry in profile.getstats())

    calls(10)
    assert calls(1600) < 4.2 * calls(400)


def test_a_report_of_many_faults_stays_short():
    result = run({**outages(300), "steps": 200}, report=True)
    page = (result.folder / "report.html").read_text()
    assert len(re.findall("<th |<li>", page)) < 50
    assert "max-height" in page
    assert len(json.dumps(result.summary["algorithms"])) > 190 * len("outage-1")  # the summary has them all


def test_what_reaches_the_driver_is_bounded_by_what_is_recorded():
    class Metered(LocalEngine):
        received = 0

        def call(self, method, *arguments):
            answers = super().call(method, *arguments)
            self.received += len(pickle.dumps(answers))
            return answers

    def received(sensors, steps):
        changes = {"network.sensors": sensors, "algorithms": ["diffusion-lms"], "clock.window": 10}
        plan = planned(steps=steps, faults=[{"kind": "packet-loss", "probability": 0.1}], **changes)
        with closing(Metered(2)) as engine:
            Clock(replace(plan, recorded_values=4 * sensors), engine).run_to(steps)
            return engine.received

    # Each doubling of the steps adds two recorded ones.
    per_sensor = [(received(2000, steps) - received(1000, steps)) / 1000 for steps in (100, 800)]
    assert per_sensor[1] - per_sensor[0] < 3 * 2 * 2 * 8 + 1

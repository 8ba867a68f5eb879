"""Real failures. NETEMU_KILLS sets how many actors are killed at random moments."""

import os
import random
import signal
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import (
    CASES,
    NETEMU,
    SMALL,
    STATEFUL,
    actors_under,
    advanced,
    alive,
    assert_same,
    checkpoint_step,
    command,
    emulate,
    planned,
    run,
    spawn,
    until,
    written,
)

import netemu
from netemu.results.dataset import dataset
from netemu.studies.options import Options
from netemu.studies.running import carry_out
from netemu.studies.stopping import Stop

LONG = {**SMALL, **STATEFUL, "steps": 10**8, "algorithms": ["distributed-sg", "centralized-ls"]}
LONG |= {"clock": {"window": 100}, "recovery": {"checkpoint_seconds": 0, "restarts": 1000, "deadline_seconds": 8}}


def assert_undisturbed(data):
    assert_same(data, emulate(LONG, steps=int(data["step"][-1]), clock={}))


def disturbed(disturb, **changes):
    stop = Stop()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(carry_out, LONG, Options("out", actors=3, overrides=changes, report=False), False, stop)

        def progresses():
            step = checkpoint_step("out")
            until(lambda: checkpoint_step("out") > step + 200 or running.done())

        try:
            progresses()
            disturb(progresses)
        finally:
            stop.requested = True
        return running.result()


def test_actors_killed_at_random_moments(shared_ray):
    kills, chance = int(os.environ.get("NETEMU_KILLS", 4)), random.Random(1)

    def kill(progresses):
        for _ in range(kills):
            time.sleep(chance.uniform(0, 1.5))  # which also falls within recoveries
            with suppress(psutil.NoSuchProcess):
                chance.choice(until(actors_under)).kill()
        progresses()

    result = disturbed(kill)
    print(f"{kills} kills, {len(result.summary['recoveries'])} recoveries, {result.summary['steps']} steps")
    assert kills / 2 <= len(result.summary["recoveries"]) <= kills
    assert_undisturbed(result.data)


@pytest.mark.parametrize("woken", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_stopped_actor_is_named_and_replaced(shared_ray, woken):
    """The old actor ends either way, but Ray takes some seconds more to kill one that stays stopped."""
    victims = []

    def freeze(progresses):
        victims.append(actors_under()[0])
        victims[0].suspend()
        progresses()

    result = disturbed(freeze, **{"recovery.deadline_seconds": 3})
    (note,) = result.summary["recoveries"]
    assert f"(pid {victims[0].pid} on 127.0.0.1) has not answered for 3 s" in note
    assert_undisturbed(result.data)
    if woken:
        with suppress(psutil.NoSuchProcess):
            victims[0].resume()
    until(lambda: not alive(victims[0]))


def test_restarts_are_bounded(shared_ray):
    def kill(progresses):
        actors_under()[0].kill()
        progresses()

    with pytest.raises(
        netemu.RunFailed, match=r"died, and recovery.restarts allows 0 restarts\nThe checkpoint at step"
    ):
        disturbed(kill, **{"recovery.restarts": 0})


def test_a_slow_actor_is_left_alone(shared_ray):
    Path("slow.py").write_text(
        "import time, netemu\nclass Slow(netemu.Algorithm):\n  def step(self, state, sample, net):\n"
        "    time.sleep(4 * (sample.step == 3 and not sample.phi.any()))\n"
        "    return netemu.State(estimate=net.mix(state.estimate))"
    )
    changes = {"algorithms": [{"kind": "custom", "path": "slow.py"}], "signals.relays": [0], "network.sensors": 2}
    result = run(overrides={**changes, "recovery.deadline_seconds": 1.5}, engine="ray")
    assert result.summary["recoveries"] == []
    assert result.summary["timing"]["run_seconds"] >= 4


@pytest.mark.parametrize(
    ("number", "send"),
    [
        pytest.param(signal.SIGINT, os.killpg, id="ctrl-c"),
        pytest.param(signal.SIGTERM, os.kill, id="sigterm", marks=pytest.mark.slow),
        pytest.param(signal.SIGTERM, os.killpg, id="sigterm-to-all", marks=pytest.mark.slow),
        pytest.param(signal.SIGKILL, os.kill, id="sigkill"),
    ],
)
def test_an_ended_driver_leaves_nothing_running_and_resumes(number, send):
    driver = spawn("run", written(LONG), "--out", "out", "--actors", 2, "--no-report", start_new_session=True)
    until(lambda: checkpoint_step("out") > 300)
    family = psutil.Process(driver.pid).children(recursive=True)
    (scratch,) = {
        word for child in family for word in child.cmdline() if word.startswith("/tmp/netemu-") and word.count("/") == 2
    }
    send(driver.pid, number)
    _, errors = driver.communicate(timeout=60)
    until(lambda: not any(map(alive, family)) and not os.path.exists(scratch), 30)
    step = checkpoint_step("out")
    if number != signal.SIGKILL:
        assert driver.returncode == 1
        assert errors.splitlines()[1:] == [
            f"error: The run was stopped at step {step:,} of 100,000,000. "
            "To continue, add --resume, and give its folder as --out."
        ]
        assert_undisturbed(netemu.load("out").data)
    resumed = run("scenario.yaml", out="out", resume=True, overrides={"steps": step + 150})
    assert resumed.summary["resumed_from_step"] == step
    assert_undisturbed(resumed.data)


def test_python_callers_get_their_keyboard_interrupt_once_the_results_are_saved():
    script = "import netemu\ntry: netemu.run('scenario.yaml', engine='local', out='out', report=False)\n"
    script += "except KeyboardInterrupt: print('mine')"
    written(LONG)
    driver = subprocess.Popen([sys.executable, "-W", "ignore", "-c", script], stdout=subprocess.PIPE, text=True)
    until(lambda: checkpoint_step("out"))
    driver.send_signal(signal.SIGINT)
    assert driver.communicate(timeout=60)[0] == "mine\n"
    assert_undisturbed(netemu.load("out").data)


def test_a_finished_run_extends_and_thins_like_an_undisturbed_one():

    short, long = (replace(planned(LONG, steps=steps, tolerance=3), recorded_values=200) for steps in (37, 150))
    extended = dataset(long, advanced(long, start=advanced(short)))
    assert extended["step"].values.tolist() == [*range(0, 150, 8), 150]
    assert extended.identical(dataset(long, advanced(long)))


def test_resume_refuses_changes_and_damage():
    for name in "links.csv", "readings.csv", "scenario.yaml":
        Path(name).write_bytes((CASES / "outage" / name).read_bytes())
    arguments = "run", "scenario.yaml", "--engine", "local", "--out", "out", "--no-report"
    assert command(*arguments, "--set", "steps=30").exit_code == 0
    stored = {path: path.read_bytes() for path in Path("out").iterdir()}

    def refused(*more):
        outcome = command(*arguments, *more)
        assert outcome.exit_code == 2
        return outcome.stderr

    assert "out is not empty" in refused()
    assert "algorithms.0.mu: was 0.25 and is now 0.2" in refused("--resume", "--set", "algorithms.0.mu=0.2")
    assert "has done 30 already" in refused("--resume", "--set", "steps=20")
    Path("readings.csv").write_text(Path("readings.csv").read_text().replace("1.295", "1.296"))
    assert "scenario.yaml:6: signals.path: has other contents" in refused("--resume")
    assert stored == {path: path.read_bytes() for path in Path("out").iterdir()}
    whole = stored[checkpoint := Path("out/checkpoint.npz")]
    with np.load(checkpoint, allow_pickle=False) as arrays, zipfile.ZipFile(checkpoint) as archive:
        assert {arrays[name].dtype.kind for name in arrays} <= set("fiub")
        flipped = bytearray(whole)
        flipped[archive.infolist()[1].header_offset - 3] ^= 1
    for damaged in whole[:-100], flipped, b"":
        checkpoint.write_bytes(damaged)
        assert "checkpoint.npz is damaged" in refused("--resume")


def test_a_full_disk_leaves_the_last_checkpoint_intact():
    """The limit on file size stands in for the disk."""
    arguments = ["run", written(LONG), "--engine", "local", "--out", "out"]
    driver = subprocess.run(
        ["bash", "-c", 'ulimit -f 300; exec "$@"', "-", NETEMU, *arguments], capture_output=True, text=True
    )
    assert driver.returncode == 1
    assert "error: cannot write to out: File too large" in driver.stderr
    assert "Traceback" not in driver.stderr
    assert os.listdir("out") == ["checkpoint.npz"]
    assert_undisturbed(
        run("scenario.yaml", out="out", resume=True, overrides={"steps": checkpoint_step("out") + 50}).data
    )


def test_a_folder_that_cannot_be_made_is_a_clear_error():
    outcome = command("run", written(SMALL), "--out", "/proc/netemu")
    assert (outcome.exit_code, outcome.stderr.count("\n")) == (2, 1)
    assert "cannot use /proc/netemu as the output folder" in outcome.stderr


def test_a_diverged_algorithm_is_reported_and_the_others_are_kept():
    scenario = {**SMALL, "algorithms": [{"kind": "diffusion-lms", "mu": 30}, "sg"]}
    outcome = command("run", written(scenario), "--engine", "local", "--out", "out")
    result = netemu.load("out")
    failure = result.summary["algorithms"]["diffusion-lms"]["failure"]
    assert outcome.exit_code == 1
    assert f"diffusion-lms diverged at sensor '{failure['sensor']}' at step {failure['step']}" in outcome.stderr
    unchecked = emulate(scenario, diverge_above=1e150, steps=failure["step"])
    assert unchecked["mse"][0, -2].max() < 1e24 < unchecked["mse"][0, -1].sel(sensor=failure["sensor"])
    assert np.isnan(result.data["estimate"][0]).all()
    np.testing.assert_array_equal(result.data["estimate"][1], emulate(algorithms=["sg"])["estimate"][0])
    assert_same(result.data, emulate(scenario, clock={"window": 1}))

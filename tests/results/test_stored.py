"""Results and checkpoints that released versions wrote. The folders in tests/stored are never written again."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, advanced, assert_same, emulate, planned, run

import netemu
from netemu.clock.checkpoint import read_checkpoint
from netemu.results.dataset import dataset

STORED = ROOT / "tests/stored"


def copied(name):
    return Path(shutil.copytree(STORED / name, "old"))


@pytest.mark.parametrize("name", sorted(path.name for path in STORED.iterdir()))
def test_it_opens_and_is_drawn(name):
    assert netemu.load(copied(name)).data["estimate"].notnull().any()
    assert netemu.redraw("old").stat().st_size > 10_000


def test_a_run_with_every_kind_of_state_gives_the_same_again_and_resumes():
    old, more = netemu.load(copied("1")), {"steps": 60}
    now = run("old/scenario.yaml").data
    # A sensor is down from step 5 to 12, and format 1 counted it in these.
    over_sensors = {"worst_error", "disagreement", "mean_estimate"}
    for name in old.data.data_vars.keys() - {"steps_to_tolerance", "steps_to_settle", "steps_to_regain"}:
        steps = {"step": [*range(6), *range(13, 31)]} if name in over_sensors else {}
        np.testing.assert_allclose(old.data[name].sel(steps), now[name].sel(steps), rtol=1e-9, atol=1e-12)
    extended, whole = (
        run("old/scenario.yaml", out="old", resume=True, overrides=more),
        emulate("old/scenario.yaml", **more),
    )
    assert (extended.summary["resumed_from_step"], extended.summary["earlier"][0]["timing"]) == (
        30,
        old.summary["timing"],
    )
    for name in "estimate", "mse", "messages_delivered", "network_bytes_dropped", "network_prediction_error":
        np.testing.assert_allclose(extended.data[name], whole[name], rtol=1e-9)


def test_a_log_with_no_theta_resumes_with_the_defaults_that_it_began_with():
    old = netemu.load(copied("1-log"))
    unstated = {"diverge_above": None, "algorithms.1.ridge": None}
    assert run("old/scenario.yaml", out="old", resume=True, overrides=unstated).data.identical(old.data)
    extended = run("old/scenario.yaml", out="old", resume=True, overrides={**unstated, "steps": 40})
    whole = emulate("old/scenario.yaml")
    assert "ridge: 1e-06" in extended.scenario
    assert extended.summary["comparison"] == old.summary["comparison"]
    np.testing.assert_allclose(extended.data["estimate"], whole["estimate"], rtol=1e-9)
    np.testing.assert_allclose(
        extended.data["mse"].sel(step=slice(25, None)), whole["mse"][:, 25:], rtol=1e-9, atol=1e-20
    )
    assert extended.data["mse"].sel(step=slice(24)).isnull().all()


def test_a_sweep_resumes_from_its_points():
    old = netemu.load(copied("1-sweep"))
    Path("old/sweep.nc").unlink()
    options = {"out": "old", "resume": True, "engine": "local", "report": False, "overrides": {"diverge_above": None}}
    again = netemu.sweep("old/scenario.yaml", {"algorithms.0.mu": [0.1, 30]}, **options)
    for name in "estimate", "mse", "final_error", "passed":
        np.testing.assert_array_equal(again.data[name], old.data[name])


def test_a_walk_coloured_noise_and_overtaken_messages_carry_over():
    plan = planned(copied("1-sweep") / "scenario.yaml", steps=40)
    resumed = advanced(plan, start=read_checkpoint(Path("old/points/00000"), plan))
    assert_same(dataset(plan, resumed), dataset(plan, advanced(plan)))


def test_format_2_resumes_with_silence_liars_and_a_changing_network():
    old, more = netemu.load(copied("2")), {"steps": 60}
    assert old.summary["format_version"] == 2
    extended = run("old/scenario.yaml", out="old", resume=True, overrides=more)
    whole = emulate("old/scenario.yaml", **more)
    assert extended.summary["resumed_from_step"] == 30
    for name in "estimate", "mse", "messages_unsent", "network_bytes_dropped":
        np.testing.assert_allclose(extended.data[name], whole[name], rtol=1e-9)
    np.testing.assert_allclose(old.data["mse"], whole["mse"].sel(step=slice(30)), rtol=1e-9)


@pytest.mark.parametrize("name", ["2-tracking", "2-fitting"])
def test_format_2_of_the_other_problems_resumes(name):
    copied(name)
    extended = run("old/scenario.yaml", out="old", resume=True, overrides={"steps": 40})
    assert extended.summary["resumed_from_step"] == 20
    np.testing.assert_allclose(extended.data["estimate"], emulate("old/scenario.yaml")["estimate"], rtol=1e-9)

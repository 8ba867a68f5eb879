"""Sweeps and the live network."""

import asyncio
import json
import signal
from pathlib import Path

import numpy as np
import pytest
from helpers import SCENARIOS, SMALL, STATEFUL, assert_same, command, drawn, emulate, run, spawn, until, written

import netemu

LOSSY = {**SMALL, "algorithms": ["diffusion-lms"], "faults": [{"kind": "packet-loss", "probability": 0.1}]}


def test_a_sweep_has_the_same_draws_at_every_point_and_carries_on_past_divergence(shared_ray):
    vary = {"faults.0.probability": [0, 0.5], "algorithms.0.mu": [0.01, 0.1, 30]}
    result = netemu.sweep(LOSSY, vary)
    data = netemu.load(result.folder).data
    assert (result.ok, result.summary["diverged"]) == (True, 2)
    assert data["mse"].dims == (*vary, "algorithm", "step", "sensor")
    for point in result.summary["points"]:
        alone = emulate(LOSSY, **point["values"])
        for name, values in alone.data_vars.items():
            np.testing.assert_array_equal(data[name].sel(point["values"]), values)
    assert {path.name for path in (result.folder / "figures").iterdir()} == {"sweep.png", "sweep.pdf", "sweep.csv"}


def test_points_of_other_shapes_keep_what_they_share():
    vary = {"network.sensors": [3, 4], "steps": [5, 8], "on_loss": ["self", "hold"]}
    data = netemu.sweep(LOSSY, vary, engine="local").data
    assert "sensor" not in data.dims
    point = {"network.sensors": 4, "steps": 5, "on_loss": "hold"}
    np.testing.assert_array_equal(
        data["worst_error"].sel(point)[0, :, 0], [*emulate(LOSSY, **point)["worst_error"][0, :, 0], *[np.nan] * 3]
    )


def test_at_what_loss_rate_does_it_stop_meeting_the_tolerance():
    path, rates = SCENARIOS / "link-failures.yaml", "faults.1.probability=0.9,0,0.1"
    summary = json.loads(command("sweep", path, "--vary", rates, "--engine", "local", "--json").stdout)
    assert summary["verdict"] == "The expectation is still met at faults.1.probability=0.1, and is first missed at 0.9."
    assert summary["notes"][-1].endswith("squared error is within 0.01 from step 800 on, in 95% of the runs.")
    assert command("run", path, "--engine", "local", "--no-report", "--set", "faults.1.probability=0.9").exit_code == 1


@pytest.mark.parametrize(("each", "weakest"), [("link", {"c – d"}), ("sensor", {"c", "d"})])
def test_which_failure_matters_most(each, weakest):
    edges = [list(pair) for pair in ("ab", "bc", "ac", "cd", "de", "ef", "df")]
    signals = {"kind": "gaussian", "theta": [1, 1], "observes": [[0]] * 3 + [[1]] * 3}
    scenario = {
        "steps": 300,
        "network": {"kind": "edges", "edges": edges},
        "signals": signals,
        "algorithms": ["diffusion-nlms"],
    }
    points = netemu.sweep(scenario, each=each, engine="local").summary["points"]
    errors = {point["values"][f"failed_{each}"]: point["algorithms"]["diffusion-nlms"]["error"] for point in points}
    assert set(list(errors)[: len(weakest)]) == {name for name, error in errors.items() if error > 0.01} == weakest
    assert errors[next(iter(weakest))] == pytest.approx(1)


def test_only_judged_algorithms_decide_a_threshold_and_only_those_that_talk_rank_links():
    expect = {"tolerance": 10, "algorithms": ["diffusion-lms"]}
    scenario = {**SMALL, "algorithms": ["lms", "diffusion-lms"], "expect": expect}
    options = {"engine": "local", "report": False}
    swept = netemu.sweep(scenario, {"algorithms.0.mu": [0.1, 100]}, **options).summary
    assert (swept["verdict"], swept["diverged"]) == ("The expectation is met at every value of algorithms.0.mu.", 1)
    assert netemu.sweep({**scenario, "expect": None}, each="link", **options).summary["algorithm"] == "diffusion-lms"
    mixed = netemu.sweep(SCENARIOS / "recorded.yaml", {"signals.theta": [[0, 0.8, 1.5], None]}, **options).data
    assert np.isfinite(mixed["final_error"]).all("algorithm").values.tolist() == [True, True]


def test_an_interrupted_sweep_resumes():
    arguments = (
        "sweep",
        written({**LOSSY, "steps": 20_000}),
        "--vary",
        "seed=1,2,3,4,5,6,7,8",
        "--out",
        "out",
        "--no-report",
    )
    driver = spawn(*arguments)
    until(lambda: list(Path("out").glob("points/*/checkpoint.npz")))
    driver.send_signal(signal.SIGINT)
    assert "To continue, add --out out --resume" in driver.communicate(timeout=60)[1]
    finished = {path: path.stat().st_mtime_ns for path in Path("out").glob("points/*/*")}
    assert command(*arguments, "--resume", "--set", "runs=2").exit_code == 2
    assert command(*arguments, "--resume", "--engine", "local").exit_code == 0
    assert 0 < len(finished) < 8
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    np.testing.assert_array_equal(
        netemu.load("out").data["estimate"][0], emulate(LOSSY, steps=20_000, seed=1)["estimate"]
    )


def test_a_bad_point_is_refused_before_any_runs():
    outcome = command("sweep", written(LOSSY), "--vary", "faults.0.probability=0,2", "--out", "out")
    assert (outcome.exit_code, Path("out").exists()) == (2, False)


@pytest.mark.parametrize("values", [3, "12", [], iter([1, 2]), [1, 1.0]], ids=lambda values: type(values).__name__)
def test_a_varied_key_needs_a_list_of_different_values(values):
    with pytest.raises(netemu.BadInput, match=r"--vary\.seed: "):
        netemu.sweep(SMALL, {"seed": values}, engine="local")


def test_what_is_done_by_hand_replays_exactly(shared_ray):
    with netemu.Live({**SMALL, **STATEFUL, "tolerance": 4}, actors=3) as network:
        assert not network.estimates().any()
        network.advance(7)
        network.cut(0, 1)
        network.advance(9)
        network.crash(3)
        network.cut(2, 3, one_way=True)
        network.advance(10)
        network.restore(1, 0)
        network.recover(3, reset=True)
        network.advance(14)
        with pytest.raises(netemu.BadInput, match="no link between"):
            network.cut(0, 2)
        with pytest.raises(netemu.BadInput, match="is not cut"):
            network.restore(0, 1)
        saved = network.save("live", report=False)
        network.advance(5)
        later = network.estimates()
    assert [(f["kind"], f["start"], f["stop"]) for f in saved.summary["faults"][4:]] == [
        ("outage", 7, 26),
        ("crash", 16, 26),
        ("outage", 16, None),
    ]
    assert_same(saved.data, run("live/scenario.yaml").data)
    assert run("live/scenario.yaml", out="live", resume=True, overrides={"steps": 45}).data["estimate"].equals(later)


def test_the_messages_of_the_last_step():
    with netemu.Live(SMALL, engine="local") as network:
        assert network.messages().empty
        network.advance(3)
        before = network.estimates().values[0, 0]
        network.cut(0, 1, one_way=True)
        network.advance()
        network.restore(0, 1)
        messages = network.messages()
    assert messages.groupby("exchange").size().tolist() == [10] * 4
    assert set(messages.query("not heard")[["sender", "receiver"]].itertuples(index=False, name=None)) == {("0", "1")}
    energy = (drawn()[0].phi[:4, :, :, 0] ** 2).sum(axis=2)
    for exchange, sent in (0, (energy[3] / (1 + energy.sum(axis=0)))[:, None]), (2, before):
        heard = messages[messages["heard"] & (messages["exchange"] == exchange)]
        np.testing.assert_allclose(np.stack(heard["value"]), sent[heard["sender"].astype(int)])


async def test_the_asyncio_form_works_in_a_running_loop(shared_ray):
    async with netemu.AsyncLive(SMALL, actors=2) as network:
        await network.advance(10)
        await network.crash(2)
        await network.cut(0, 1)
        endless = asyncio.create_task(network.advance(10**8))
        while network.step == 10:  # the loop is free meanwhile
            await asyncio.sleep(0.01)
        endless.cancel()
        with pytest.raises(asyncio.CancelledError):
            await endless
        await network.restore(0, 1)
        await network.recover(2)
        await network.advance(5)
        assert (await network.messages())["heard"].all()
        saved = await network.save(report=False)
        assert (await network.estimates()).equals(saved.data["estimate"])
    assert_same(saved.data, run(saved.folder / "scenario.yaml").data)

"""Tracking as users meet it: the studies, the report, true tracks, and what is refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import CASES, SMALL, command, emulate, refusal, run, written
from targets import TRACKING, logged, target

import netemu

LOG = logged(np.full((10, 5, 1), 6.0))
LINEAR = {"kind": "linear", "transition": np.eye(4), "covariance": 1}


def truth(time, **more):
    return {"path": {"time": time, "x": 2.0 * np.array(time), "y": np.ones(len(time))}, "columns": ["x", "y"], **more}


def test_compare_adds_the_centre_and_the_report_has_the_track_and_nees():
    scenario = {**TRACKING, "runs": 3, "signals": target(gate=3), "diagnostics": True}
    result = run(scenario, study=netemu.compare, report=True)
    figures = result.summary["algorithms"]["information-consensus"]
    assert result.ok and result.summary["comparison"]["information-consensus"]["difference"] == 0
    assert figures["rmse"] == pytest.approx(np.sqrt(result.data["mse"].values[0, 1:].mean()))
    assert f"position RMSE is {figures['rmse']:.3g}" in result.summary["verdict"]
    track = pd.read_csv(result.folder / "figures/track.csv").set_index("track")[["x", "y"]]
    assert np.abs(track.loc["centralized-kalman"].values - track.loc["(true)"].values).max() < 0.5
    page = (result.folder / "report.html").read_text()
    assert all(f'<img id="{name}"' in page for name in ("error", "gated", "track", "nees"))
    assert "matrix form" not in page and "θ is constant" not in page
    assert netemu.load(result.folder).plot("nees")


def test_a_saved_scenario_runs_again_and_resumes():
    whole = run(CASES / "target/scenario.yaml")
    run(whole.folder / "scenario.yaml", out="part", overrides={"steps": 12})
    resumed = run(whole.folder / "scenario.yaml", out="part", resume=True)
    for name in "estimate", "mse", "track":
        np.testing.assert_array_equal(resumed.data[name], whole.data[name])


def test_a_sweep_ranks_by_rmse_and_finds_where_the_expectation_stops():
    scenario = {**TRACKING, "runs": 10, "expect": {"tolerance": 1, "by_step": 10}}
    found = netemu.sweep(scenario, {"signals.measures.std": [0.01, 3]}, engine="local", report=False).summary
    assert found["measure"] == "position RMSE" and found["thresholds"][0]["fails_at"] == 3
    alone = run(scenario, overrides={"signals.measures.std": 0.01}).summary["algorithms"]["information-consensus"]
    assert found["points"][0]["algorithms"]["information-consensus"]["error"] == pytest.approx(alone["rmse"])


def test_a_live_network_replays():
    with netemu.Live({**TRACKING, "steps": None}, engine="local") as live:
        live.advance(5)
        live.crash(2)
        live.advance(5)
        assert len(live.messages()["value"][0]) == 4 + 10
        saved = live.save(report=False)
    np.testing.assert_array_equal(run(saved.folder / "scenario.yaml").data["estimate"], saved.data["estimate"])


@pytest.mark.parametrize(
    ("changes", "together", "alone"),
    [
        ({}, 4, 3),  # one sensor cannot tell a track from the same track turned around it
        ({"relays": [1, 2, 3, 4], "measures": {"kind": "bearing", "std": 1}}, 3, 3),  # nor by bearings, its scale
        ({"measures": {"std": 1}}, 4, 4),
        ({"measures": {"std": 1, "observation": [[0, 0, 1, 0], [0, 0, 0, 1]]}}, 2, 2),
        ({"measures": {"std": 1, "observation": {n: np.eye(4)[[n % 2]] for n in range(5)}}}, 4, 2),
    ],
)
def test_check_finds_what_can_be_observed(changes, together, alone):
    found = netemu.check({**TRACKING, "signals": target(**changes), "algorithms": ["kalman", "diffusion-kalman"]})
    assert (found["observability"]["together"], found["observability"]["best_alone"]) == (together, alone)
    assert ("Even together" in found["verdict"]) == (together < 4)
    assert ("cannot observe the target's state on their own" in found["verdict"]) == (alone < 4)


def test_a_true_track_is_interpolated_and_scores_only_its_span():
    data = emulate(TRACKING, steps=10, signals=target(log=LOG, truth=truth([6.5, 1.5, 4])))
    np.testing.assert_allclose(data["track"][:, 0], [np.nan] * 3 + [4, 6, 8, 10, 12] + [np.nan] * 3)
    assert np.isfinite(data["mse"][0, :, 0]).values.tolist() == [False] * 3 + [True] * 5 + [False] * 3


def test_a_logs_interval_is_the_motions_by_default():
    times = pd.Timestamp("2024-05-01") + pd.to_timedelta(LOG["path"]["time"] * 500, "ms")
    dated = {**LOG, "path": {**LOG["path"], "time": times}}
    ours = emulate(TRACKING, steps=10, signals=target(log=dated, motion={"intensity": 0.01}))
    np.testing.assert_array_equal(ours["estimate"], emulate(TRACKING, steps=10, signals=target(log=LOG))["estimate"])
    notes = run({**TRACKING, "signals": target(log=dated, motion={"intensity": 1, "interval": 2})}).summary["notes"]
    assert any("step is 0.5 s, and the motion's interval is 2" in note for note in notes)


@pytest.mark.filterwarnings("ignore:.*diverged")
@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"faults": [{"kind": "byzantine", "sensors": [0], "scale": -5}]}, "not positive definite"),
        ({"signals": target(motion={**LINEAR, "transition": 3 * np.eye(4)}, measures={"std": 1})}, "runs away"),
    ],
)
def test_a_filter_that_stops_says_why(changes, cause):
    result = run({**TRACKING, **changes})
    assert not result.ok and cause in " ".join(result.summary["notes"])


def test_a_filter_that_gates_everything_says_so():
    notes = run({**TRACKING, "steps": 10, "signals": target(log=logged(np.full((10, 5, 1), 600.0)))}).summary["notes"]
    assert any("gated 100%" in note for note in notes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"prior": {"covariance": 0}}, "signals.prior.covariance: must be positive definite"),
        ({"prior": {"covariance": np.eye(4) - 0.5}}, "has the eigenvalue -1"),
        ({"prior": {"covariance": np.triu(np.ones((4, 4)))}}, "must be symmetric"),
        ({"prior": {"covariance": [1, 1]}}, "prior.covariance: has 2 values, but the motion's state has 4"),
        ({"prior": {"mean": [0], "covariance": 1}}, "prior.mean: has 1 values"),
        ({"motion": {**LINEAR, "covariance": -1, "dimensions": 2}}, "motion.covariance: must be positive semi"),
        ({"motion": {**LINEAR, "transition": np.ones((4, 3))}}, "motion.transition: must be square"),
        ({"motion": {**LINEAR, "transition": np.eye(65)}}, "past the limit of 64"),
        ({"motion": {**LINEAR, "transition": np.ones((4, 4)), "covariance": 0, "dimensions": 2}}, "no inverse"),
        ({"motion": LINEAR}, "motion.dimensions: is required for a range"),
        ({"measures": {"std": 0}}, "measures.std: should be greater than 0"),
        ({"measures": {"std": [1, 2]}}, "measures.std: lists 2 levels for 5 sensors"),
        ({"measures": {"std": 1, "observation": [[1, 0]]}}, "measures.observation: has 2 columns"),
        ({"measures": {"std": 1, "observation": {0: np.eye(4)}}}, "has no matrix for '1'"),
        ({"measures": {"std": 1, "observation": {n: np.eye(n + 1, 4) for n in range(5)}}}, "observation.1: has 2 rows"),
        ({"positions": None}, "measures.kind: a range needs fixed positions"),
        ({"positions": {0: [0, 0]}}, "signals.positions: has none for '1'"),
        ({"truth": truth([0, 1])}, "signals.truth: is for a log"),
        ({"log": LOG, "measures": {"std": 1}}, "log.outputs: lists 1, but a reading of this kind has 2"),
        ({"log": {**LOG, "outputs": ["z9"]}}, "signals.log.outputs.0: "),
        ({"log": logged(np.full((9, 5, 1), 200)), "measures": {"kind": "bearing", "std": 1}}, "unit: degrees"),
        ({"log": LOG, "truth": truth([50, 60])}, "covers none of the log's 10 steps"),
        ({"log": LOG, "truth": truth([0, 9], time_format="unix")}, "only one has dates"),
        ({"log": LOG, "truth": {"path": {"time": [1, 1], "x": [0, 1]}, "columns": "x"}}, "row 2: the target is else"),
    ],
)
def test_bad_signals_are_refused(changes, message):
    assert message in refusal(TRACKING, signals=target(**changes))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"faults": [{"kind": "delay", "steps": 1}]}, "as if it were current"),
        ({"on_loss": "hold"}, "as if it were current"),
        ({"algorithms": [{"kind": "diffusion-kalman", "combine": "median"}]}, "algorithms.0.combine"),
        ({"algorithms": [{"kind": "kalman", "initial": [0]}]}, "algorithms.0.initial"),
        ({"signals": SMALL["signals"]}, "kinds that fit these signals are 'distributed-sg'"),
        ({"signals": target(log=LOG, truth=truth([0, 9])), "expect": {"tolerance": 1}}, "only steps 0 to 10"),
        (
            {
                "signals": {"kind": "values", "values": [1, 2, 3, 4, 5]},
                "algorithms": ["push-sum"],
                "faults": [{"kind": "stuck", "sensors": [0]}],
            },
            "faults.0: stuck-1 alters a sensor's readings",
        ),
    ],
)
def test_what_does_not_go_together_is_refused(changes, message):
    assert message in refusal(TRACKING, **changes)


def test_an_algorithm_for_another_problem_exits_2_and_names_those_that_fit():
    assert command("init", "tracking").exit_code == 0
    assert "observed together" in command("check", "tracking.yaml").output
    lines = Path("tracking.yaml").read_text().replace("{kind: kalman}", "{kind: lms}").splitlines()
    ended = command("run", written("\n".join(lines)), "--engine", "local")
    assert ended.exit_code == 2 and "'information-consensus'" in ended.output and "'sg'" not in ended.output
    assert f"{lines.index('  - {kind: lms}') + 1}: algorithms.0" in ended.output

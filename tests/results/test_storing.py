"""What was computed is written and opens again, whatever text is in it. What is damaged says so."""

import json
import os
import resource
import shutil
import subprocess
from itertools import pairwise
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import xarray as xr
from helpers import NETEMU, ROOT, SMALL, command, planned, refusal, run, written

import netemu
from netemu.scenario.model import Scenario

NOT_UTF8 = os.fsdecode(b"K\xfcche")


def test_an_emoji_as_json_escapes_it_becomes_the_character():
    network, noise = {"kind": "edges", "edges": [["😀", "b"]]}, {"std": {"😀": 0.1, "b": 0.2}}
    path = written(
        {**SMALL, "description": "ok 😀", "network": network, "signals": {**SMALL["signals"], "noise": noise}}
    )
    assert r"\ud83d\ude00" in path.read_text()
    assert command("run", path, "--engine", "local", "--out", "out").exit_code == 0
    result = netemu.load("out")
    assert result.summary["description"] == "ok 😀"
    assert set(result.data["sensor"].values) == {"😀", "b"}


@pytest.mark.parametrize("text", ["a\ud83d", "a\x00b", NOT_UTF8], ids=ascii)
def test_text_that_cannot_be_stored_is_refused_before_the_work(text):
    assert "description: " in refusal({**SMALL, "description": text})
    assert refusal(written({**SMALL, "description": text})).startswith("scenario.yaml:1: description: ")
    assert "network.path: " in refusal({**SMALL, "network": {"kind": "file", "path": text}})
    for arguments in (
        ["run", "--set", f"description={json.dumps(text)}"],
        ["run", "--set", f"description={text}"],
        ["run", "--set", f"{text}=1"],
        ["sweep", "--vary", f"description=a,{json.dumps(text)}"],
    ):
        assert command(*arguments, written(SMALL), "--engine", "local").exit_code == 2
    assert not Path("results").exists()


@pytest.mark.parametrize("text", ["a\ud83d", "a\x00b"], ids=ascii)
def test_a_sensor_whose_label_cannot_be_stored_is_refused(text):
    graph = nx.Graph([(text, "c")])
    Path("graph.json").write_text(json.dumps(nx.node_link_data(graph, edges="edges")))
    for path in graph, "graph.json", {"source": np.array([text], object), "target": ["c"]}:
        assert "network.path: " in refusal(network={"kind": "file", "path": path})


def test_files_whose_names_are_not_utf8_run_and_run_again():
    Path(NOT_UTF8).mkdir()
    Path(NOT_UTF8, f"{NOT_UTF8}.csv").write_text("source,target\na,b\nb,a\nb,b\n")
    path = written({**SMALL, "network": {"kind": "file", "path": f"{NOT_UTF8}.csv"}}, f"{NOT_UTF8}/{NOT_UTF8}.yaml")
    result = run(path, report=True)
    assert netemu.load(result.folder).summary["name"] == "K_che"
    assert run(result.folder / "scenario.yaml").data.identical(result.data)


@pytest.mark.parametrize(
    "labels",
    [["hall/1", "hall_1"], ["a/b_c", "a_b/c"], ["end ", "007"], ["ü" * 200, "ü" * 201]],
    ids=lambda p: p[0][:8],
)
def test_a_sweep_keeps_the_users_own_names(labels):
    noise, keys = {"std": dict.fromkeys(labels, 0.1)}, [f"signals.noise.std.{label}" for label in labels]
    scenario = {
        **SMALL,
        "network": {"kind": "edges", "edges": [labels]},
        "signals": {**SMALL["signals"], "noise": noise},
    }
    result = run(scenario, study=netemu.sweep, vary=dict(zip(keys, [[0.1, 0.2], [0, 1, 2]], strict=True)))
    loaded = netemu.load(result.folder).data
    assert loaded["final_error"].dims == (*keys, "algorithm")
    assert len(np.unique(loaded["final_error"])) == 6
    xr.testing.assert_identical(loaded, result.data)
    assert all(len(name.encode()) <= 256 for name in xr.load_dataset(result.folder / "sweep.nc").variables)


def test_the_command_sweeps_a_key_with_a_slash():
    noise = {"std": {"hall/1": 0.1, "b": 0.1}}
    network = {"kind": "edges", "edges": [["hall/1", "b"]]}
    path = written({**SMALL, "network": network, "signals": {**SMALL["signals"], "noise": noise}})
    vary = "signals.noise.std.hall/1=0.1,0.2"
    assert command("sweep", path, "--vary", vary, "--engine", "local", "--out", "out").exit_code == 0
    assert netemu.load("out").data["signals.noise.std.hall/1"].values.tolist() == [0.1, 0.2]


def test_a_sweep_stores_seeds_of_any_size():
    result = run(study=netemu.sweep, vary={"seed": [1, 2**70]})
    assert netemu.load(result.folder).data["seed"].values.tolist() == ["1", str(2**70)]


def test_no_key_that_can_be_varied_is_also_a_name_in_the_dataset():
    more = {
        "diagnostics": True,
        "expect": {"tolerance": 1},
        "algorithms": ["distributed-sg", "moller", "centralized-ls"],
    }
    faults = [{"kind": "crash", "sensors": [1], "start": 2, "stop": 5}]
    data = run({**SMALL, **more, "faults": faults}, study=netemu.sweep, vary={"seed": [0]}).data
    assert {*data.variables, *data.dims} & set(Scenario.model_fields) == {"seed"}


@pytest.mark.slow
def test_a_large_scenario_from_python_runs_again_and_resumes():
    labels = [f"station-{number:05}" for number in range(30_001)]
    scenario = {
        "steps": 2,
        "description": "😀",
        "network": {"kind": "edges", "edges": list(pairwise(labels))},
        "signals": {"kind": "gaussian", "theta": [1e-7], "noise": {"std": np.linspace(0.1, 1, len(labels))}},
        "algorithms": ["diffusion-lms"],
    }
    first = run(scenario)
    saved = first.folder / "scenario.yaml"
    assert run(saved).data.identical(first.data)
    assert run(saved, out=first.folder, resume=True, overrides={"steps": 3}).summary["resumed_from_step"] == 2


def test_a_large_file_is_held_to_the_same_rules():
    text = json.dumps({**SMALL, "network": {"kind": "edges", "edges": [["x", 1]]}}) + " " * 1_000_000
    assert "1.10" in planned(written(text.replace('"x"', "1.10"))).graph.labels
    assert refusal(written(text.replace("30", "-1"))).startswith("scenario.yaml: steps: should be greater than 0")
    assert "'steps' stands twice" in refusal(written('{"steps": 1,' + text[1:]))
    assert "levels of YAML nesting" in refusal(written(text.replace("30", "[" * 30 + "]" * 30)))
    assert "is not JSON" in refusal(written("[" * 2_000_000))


@pytest.mark.parametrize("room", [0, 2_000])
def test_init_on_a_full_disk_leaves_nothing_in_the_way(room):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    quiet = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}  # the limit would cut the cached modules short too
    failed = subprocess.run([NETEMU, "init", "recorded"], preexec_fn=fill, env=quiet, capture_output=True, text=True)
    assert failed.stderr.startswith("error: cannot write to")
    assert os.listdir() == []
    assert command("init", "recorded").exit_code == 0


@pytest.fixture
def stored():
    return Path(shutil.copytree(ROOT / "tests/stored/1", "stored"))


def edit_summary(folder, key, *value):
    """With no value, it deletes the key."""
    summary = part = json.loads((folder / "summary.json").read_bytes())
    *above, last = (int(name) if name.isdigit() else name for name in key.split("."))
    for name in above:
        part = part[name]
    if value:
        (part[last],) = value
    else:
        del part[last]
    (folder / "summary.json").write_text(json.dumps(summary))


def assert_damaged(folder, what):
    outcome = command("report", folder)
    assert (outcome.exit_code, outcome.stderr.count("\n")) == (2, 1)
    assert f"the result in {folder} is damaged" in outcome.stderr
    with pytest.raises(netemu.BadInput, match=f"damaged: .*{what}"):
        netemu.load(folder)


@pytest.mark.parametrize("value", [(), ([[]],)], ids=["lacking", "ill-typed"])
@pytest.mark.parametrize(
    "key",
    [
        *("format_version", "ok", "name", "steps", "placement", "algorithms", "conditions.0.holds", "faults.2.start"),
        *("algorithms.diffusion-ls.centralized", "algorithms.diffusion-ls.steps_to_tolerance.median"),
    ],
)
def test_a_damaged_summary_says_so(stored, key, value):
    edit_summary(stored, key, *value)
    assert_damaged(stored, key)


@pytest.mark.parametrize("name", ["estimate", "mse", "worst_error", "gap", "sender", "network_bytes_sent"])
def test_a_dataset_that_lacks_a_variable_says_so(stored, name):
    xr.load_dataset(stored / "results.nc").drop_vars(name).to_netcdf(stored / "results.nc", engine="h5netcdf")
    assert_damaged(stored, f"lacks {name}")


@pytest.mark.parametrize("key", ["points", "measure", "points.1.values.seed", "points.0.algorithms"])
def test_a_damaged_sweep_says_so(key):
    folder = run(study=netemu.sweep, vary={"seed": [0, 1]}).folder
    edit_summary(folder, key)
    assert_damaged(folder, "summary.json")


def test_a_summary_may_hold_more_than_is_known(stored):
    edit_summary(stored, "algorithms.diffusion-ls.remark", "mine")
    assert netemu.load(stored).summary["algorithms"]["diffusion-ls"]["remark"] == "mine"

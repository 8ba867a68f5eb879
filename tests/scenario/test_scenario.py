"""Bad input gets one message with its file, line and key, and exit status 2."""

import json
import subprocess
import sys

import jsonschema
import numpy as np
import pytest
from helpers import SCENARIOS, SMALL, advanced, command, emulate, planned, refusal, run, written
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

import netemu
from netemu.results.dataset import dataset
from netemu.results.summary import summarise
from netemu.scenario.spelling import identity

GOOD = """\
steps: 10
network: {kind: ring, sensors: 4}
signals:
  kind: gaussian
  theta: [1, 2]
  noise: {kind: gaussian, std: 1e-3}
algorithms:
  - kind: distributed-sg
    mu: 0.25
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("steps", "stpes", ":1: stpes: unknown key; did you mean 'steps'?"),
        ("steps", "Steps", ":1: Steps: unknown key; did you mean 'steps'?"),
        ("steps: 10\n", "", ":1: steps: is required"),
        ("steps: 10", "steps: 1.5", ":1: steps: should be an integer, not 1.5"),
        ("steps: 10", "steps: true", ":1: steps: true and false do not belong"),
        ("mu: 0.25", "mue: 0.25", ":9: algorithms.0.mue: unknown key; did you mean 'mu'?"),
        ("mu: 0.25", "mu: fast", ":9: algorithms.0.mu: should be a number or a list or a mapping, not 'fast'"),
        ("mu: 0.25", "mu: -1", ":9: algorithms.0.mu: should be greater than 0, not -1"),
        ("mu: 0.25", "mu: .nan", ":9: algorithms.0.mu: should be a finite number"),
        ("mu: 0.25", "mu: NaN", ":9: algorithms.0.mu: should be a finite number"),
        ("mu: 0.25", "mu:", ":9: algorithms.0.mu: should be a number or a list or a mapping, not empty"),
        ("mu: 0.25", "mu: 0,25", "write decimals with a point"),
        ("std: 1e-3", "std: 0,5", ":6: signals.noise.5: unknown key; write decimals with a point"),
        ("mu: 0.25", "mu: 0.25\n    mu: 0.3", ":10: algorithms.0.mu: stands twice; the first is on line 9"),
        ("mu: 0.25", "initial: [1]", ":9: algorithms.0.initial: has 1 values for 2 parameters"),
        ("mu: 0.25", "consensus: konstant", "did you mean 'constant'?"),
        (
            "distributed-sg",
            "distributed_sg",
            ":8: algorithms.0.kind: unknown kind 'distributed_sg'; did you mean 'distributed-sg'?",
        ),
        ("sensors: 4", "sensors:4", ":2: network.sensors:4: unknown key; YAML needs a space after a colon"),
        ("{kind: gaussian, std: 1e-3}", "0.1", ":6: signals.noise: should be a mapping such as {std: ...}"),
        ("[1, 2]", "1", ":5: signals.theta: should be a list, not 1; put a list in brackets"),
        ("mu: 0.25", "mu: 0.25\nfaults: [{kind: outage, links: [0, 1]}]", "needs two pairs of brackets"),
        ("mu: 0.25", "mu: 0.25\nexpect: 0.01", ":10: expect: should be a mapping, not 0.01; a mapping has keys"),
        ("kind: ring", "knd: ring", ":2: network.knd: unknown key; did you mean 'kind'?"),
        (", sensors: 4", "", ":2: network.sensors: is required"),
        ("ring, sensors: 4", "file, path: nowhere.csv", ":2: network.path: there is no file"),
        ("[1, 2]", "[0,5, 1,5]", ":5: signals.theta: write decimals with a point"),
        ("[1, 2]", "[1, x]", ":5: signals.theta.1: should be a number"),
        ("1e-3", "[1, 2]", ":6: signals.noise.std: lists 2 levels for 4 sensors"),
        ("1e-3", "[1, 2, -3, 4]", ":6: signals.noise.std.2: should be greater than or equal to 0"),
        (
            "mu: 0.25",
            "mu: 0.25\nfaults:\n  - {kind: crash, sensors: [9]}",
            ":11: faults.0.sensors.0: the network has no sensor '9'",
        ),
        ("mu: 0.25", "mu: 0.25\n  - distributed-sg", ":10: algorithms.1.name: two algorithms are called"),
        ("  theta", "\ttheta", ":5: this is not valid YAML"),
        ("steps: 10", "steps: !!python/object/apply:os.getcwd []", "means nothing here"),
        (GOOD, "", "a scenario is a mapping"),
    ],
)
def test_bad_scenario(old, new, message, tmp_path):
    outcome = command("run", written(GOOD.replace(old, new)))
    assert outcome.exit_code == 2
    assert outcome.stderr.startswith("error: scenario.yaml:")
    assert message in outcome.stderr
    assert outcome.stderr.count("\n") == 1
    assert not (tmp_path / "results").exists()


def test_a_position_that_is_counted_from_1_is_explained():
    outcome = command("check", written(GOOD), "--set", "algorithms.1.mu=0.1")
    assert "the list has 1 item, counted from 0" in outcome.stderr
    assert (
        command("check", written(GOOD), "--set", "algorithms.1.mu=0.1", "--set", "algorithms.1.kind=lms").exit_code == 0
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ["--set", "steps"],
        ["--set", "stpes=3"],
        ["--set", "algorithms.4.mu=1"],
        ["--set", "steps.x=1"],
        ["--set", "steps=[1"],
        ["--engine", "spark"],
        ["--actors", "0"],
        ["--resume"],
        ["--out", "scenario.yaml"],
        ["--engine", "local", "--address", "auto"],
        ["--address", "ray://127.0.0.1:10001"],
    ],
)
def test_bad_options(arguments):
    outcome = command("run", written(GOOD), *arguments)
    assert (outcome.exit_code, outcome.stderr.count("\n")) == (2, 1)


@pytest.mark.parametrize(
    ("key", "value", "hint"),
    [
        ("signals.validation", 1, "choose from"),
        ("signals.timetable", 1, "choose from"),
        ("signals.lay_out", 1, "did you mean 'layout'?"),
        ("signals.regresors", 1, "did you mean 'regressors'?"),
        ("signals.timeFormat", 1, "did you mean 'time_format'?"),
        ("algoritms", 1, "did you mean 'algorithms'?"),
        ("algortims", 1, "did you mean 'algorithms'?"),
        ("speed", 1, "did you mean 'seed'?"),
        ("stop", 1, "choose from"),
        ("algorithms.0", "centralized-admm", "choose from"),
        ("algorithms.0", "distributed-ls", "choose from"),
        ("algorithms.0", "nlms", "choose from"),
        ("algorithms.0", "diffusion", "choose from"),
        ("algorithms.0", "centralised-ls", "did you mean 'centralized-ls'?"),
        ("algorithms.0", "Diffusion_LMS", "did you mean 'diffusion-lms'?"),
        ("algorithms.0", "difusion-lms", "did you mean 'diffusion-lms'?"),
        ("algorithms.0", {"kind": "lms", "muu": 1}, "did you mean 'mu'?"),
        ("algorithms.0", {"kind": "lms", "nu": 1}, "choose from"),
        ("algorithms.0", {"kind": "sg", "forget": 1}, "did you mean 'forgetting'?"),
    ],
)
def test_only_a_slip_of_the_same_word_is_suggested(key, value, hint):
    assert hint in refusal(SCENARIOS / "recorded.yaml", **{key: value})


@pytest.mark.parametrize(("label", "hint"), [("mote-13", "choose from"), ("mote7", "did you mean 'mote-07'?")])
def test_another_number_is_another_sensor(label, hint):
    network = {"kind": "edges", "edges": [["mote-07", "mote-12"]]}
    assert hint in refusal(network=network, faults=[{"kind": "crash", "sensors": [label]}])


def test_bad_input_is_found_before_ray_is_even_imported():
    script = "import sys, netemu\ntry: netemu.run('scenario.yaml')\nexcept netemu.BadInput: print('ray' in sys.modules)"
    written(GOOD + "faults: [{kind: crash, sensors: [x]}]")
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


BOMB = "a0: &a0 [1,1,1,1,1,1,1,1,1]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (BOMB, "values reached through YAML aliases"),
        ("a: " + "[" * 50_000, "levels of YAML nesting"),
        ("a: &a [*a]", "levels of YAML nesting"),
        ("#" * 2_000_000, "bytes in a scenario file that is not JSON"),
        (GOOD + "runs: 1e9", "sensors × runs × parameters"),
        (GOOD.replace("sensors: 4", "sensors: 1e12"), "sensors"),
        (GOOD.replace("ring, sensors: 4", "complete, sensors: 100000"), "links"),
        (GOOD.replace("ring, sensors: 4", "file, path: huge.csv"), "bytes in a table, unpacked"),
    ],
    ids=lambda value: value[:20],
)
def test_limits_are_named(text, limit):
    with open("huge.csv", "wb") as sparse:
        sparse.truncate(3 * 10**9)
    assert refusal(written(text)).endswith(f"000 {limit}" if "nesting" not in limit else limit)


def places(data, key=()):
    yield key
    for name, item in data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ():
        yield from places(item, (*key, name))


ODD = [
    None,
    True,
    -1,
    0,
    1,
    2.5,
    1e300,
    "",
    "x",
    [],
    [[]],
    [0],
    [[0]],
    [[1, 2], [3]],
    {},
    {"x": 1},
    [{}],
    ["x"],
    10**30,
]


@settings(max_examples=500)
@given(st.sampled_from(sorted(SCENARIOS.glob("*.yaml"))), st.integers(1, 10**6), st.sampled_from(ODD))
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_any_odd_value_is_refused_or_runs(path, place, value):

    keys = list(places(YAML(typ="safe").load(path)))[1:]
    try:
        plan = planned(path, **{"runs": 1, ".".join(map(str, keys[place % len(keys)])): value})
    except netemu.BadInput as error:
        assert str(error).startswith(str(path))
    else:
        snapshot = advanced(plan, until=min(3, plan.steps))
        assert summarise(plan, snapshot, dataset(plan, snapshot))["sensors"] == len(plan.graph)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_files_read_the_same(encoding, tmp_path):
    (tmp_path / "saved.yaml").write_bytes(("name: a\n" + GOOD).replace("\n", "  \r\n\r\n").encode(encoding))
    assert identity(planned("saved.yaml").scenario) == identity(planned(written("name: a\n" + GOOD)).scenario)


def test_labels_stay_as_typed_and_in_natural_order():
    edges = "{kind: edges, edges: [[007, 7], [1.10, NA], [b12, b7], [10, 2], [no, 1e3], [2024-01-01, Küche]]}"
    result = run(written(GOOD.replace("{kind: ring, sensors: 4}", edges) + "faults: [{kind: crash, sensors: [007]}]"))
    labels = ["1.10", "1e3", "2", "007", "7", "10", "2024-01-01", "Küche", "NA", "b7", "b12", "no"]
    assert netemu.load(result.folder).data["sensor"].values.tolist() == labels
    assert run(result.folder / "scenario.yaml").data.identical(result.data)


@pytest.mark.parametrize(
    ("changes", "note"),
    [
        ({"network.sensors": 1}, None),
        ({"network.sensors": 2}, None),
        (
            {"network": {"kind": "edges", "edges": [[1, 2]], "sensors": ["lone"]}},
            "'lone' alone. The theory does not promise",
        ),
        ({"algorithms.0.diffusion_rounds": 1}, "below the diameter of 2"),
        ({"algorithms.0.mu": 0.3}, "μ(1+4ν) is 1.14, not below 1, so the theory does not promise"),
    ],
)
def test_odd_scenarios_run_and_say_what_is_not_promised(changes, note, shared_ray):
    result = run(overrides=changes, engine="ray", actors=3)
    np.testing.assert_array_equal(result.data["estimate"], emulate(**changes)["estimate"])
    assert [note in said for said in result.summary["warnings"]] == [True] * bool(note)


def test_large_networks_must_state_their_diffusion_rounds():
    assert "diffusion_rounds: is required above 5,000 sensors" in refusal(**{"network.sensors": 5001})


def test_the_schema_accepts_the_examples_and_no_misspelling():
    validator = jsonschema.Draft202012Validator(json.loads(command("schema").stdout))
    for path in SCENARIOS.glob("*.yaml"):
        validator.validate(YAML(typ="safe").load(path))
    assert not validator.is_valid({**SMALL, "algorithms": [{"kind": "sg", "mue": 1}]})

from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest
from helpers import SMALL, STATEFUL, algorithm, assert_same, command, drawn, emulate, refusal, run

import netemu

ADAPTIVE = """
    from helper import innovation
    inbox = net.gather(adapted := state.estimate + self.mu * innovation(sample, state.estimate))
    inbox.values[:] -= adapted[inbox.receiver]
    inbox.weights[:] *= 0.5
    mixed = adapted + inbox.total(inbox.weights * inbox.values)
    for _ in range(sample.step % 3):
        mixed = net.mix(mixed)
        mixed *= 1.0
    return State(estimate=mixed, count=state.count + 1)
"""
START = "def start(self, estimate):\n    return State(estimate=estimate, count=np.zeros(estimate.shape, int))"
HELPER = """from netemu import dot
def innovation(sample, estimate):
    return sample.phi * (sample.y - dot(sample.phi, estimate))"""


def test_own_algorithm_with_a_helper_state_and_edits_in_place_runs_everywhere(shared_ray):
    path = algorithm(ADAPTIVE, more=START)
    Path("study/helper.py").write_text(HELPER)
    whole = run(path, overrides=STATEFUL)
    assert whole.data["mse"][0, -1].max() < 1  # from 5
    run(path, overrides={**STATEFUL, "steps": 13}, engine="ray", actors=3, out="parts")
    assert_same(whole.data, run("parts/scenario.yaml", overrides={"steps": 30}, out="parts", resume=True).data)
    assert netemu.check(path)["ok"]
    Path("study/helper.py").write_text(HELPER + " * 2")
    assert not run(path, overrides=STATEFUL).data.equals(whole.data)
    with pytest.raises(netemu.BadInput, match="other contents"):
        run(path, overrides=STATEFUL, out="parts", resume=True)


def test_the_median_is_numpys():
    path = algorithm("return State(estimate=net.gather(sample.phi).median(sample.phi))")

    changes = {
        "network": {"kind": "star", "sensors": 5},
        "faults": [{"kind": "outage", "links": [[4, 0]], "one_way": True}],
    }
    phi = drawn(**changes)[0].phi[-1, :, :, 0]
    expected = [np.median(phi[:4], axis=0), *((phi[0] + phi[1:]) / 2)]
    np.testing.assert_allclose(emulate(path, **changes)["estimate"][0, 0], expected)


def test_own_parameters_are_checked():
    path = algorithm("return state")
    assert "algorithms.0.muu: unknown key; did you mean 'mu'?" in refusal(path, **{"algorithms.0.muu": 1})
    assert "algorithms.0.mu: should be a number" in refusal(path, **{"algorithms.0.mu": "x"})
    assert "mine.py, line 8" in refusal(algorithm("return ("))


@pytest.mark.parametrize("engine", ["local", "ray"])
def test_an_exception_reaches_the_user_with_its_sensor_and_line(engine, shared_ray):
    path = algorithm(
        "net.mix(state.estimate)\nif sample.step == 4 and not sample.phi.any(): raise KeyError('boom')\nreturn state"
    )
    outcome = command("run", path, "--engine", engine, "--actors", "per-sensor", "--set", "signals.relays=[3]")
    assert outcome.exit_code == 1
    assert "algorithm 'Mine' failed at step 4 on sensor '3'" in outcome.stderr
    assert 'mine.py", line 9, in step\n    if sample.step == 4' in outcome.stderr
    assert "learner.py" not in outcome.stderr


@pytest.mark.parametrize("step", [4, 29])
@pytest.mark.parametrize("engine", ["local", "ray"])
def test_sensors_that_disagree_on_the_number_of_exchanges_get_an_error(engine, step, shared_ray):
    path = algorithm(
        f"for _ in range(1 + (sample.step == {step} and not sample.phi.any())): net.mix(state.estimate)\nreturn state"
    )
    with pytest.raises(netemu.RunFailed, match=f"disagree on the number of exchanges at step {step}$"):
        run(path, engine=engine, actors="per-sensor", overrides={"signals.relays": [3]})


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return state.estimate", "must return a netemu.State"),
        ("return State(estimate=state.estimate[:, :1])", "whose estimate has the shape"),
        ("return state.replace(count=3)", "the state's 'count' must be an array"),
        ("return State(estimate=net.mix(state.estimate[:1]))", "a message must have the shape"),
        ("return state.replace(more=state.estimate)", "must keep the arrays that start gives it"),
        ("sample.phi[:] = 0", "read-only"),
    ],
)
def test_mistakes_are_named(body, message):
    with pytest.raises(netemu.RunFailed, match=message):
        run(algorithm(body))


@pytest.mark.parametrize("engine", ["local", "ray"])
def test_an_algorithm_that_raises_once_it_has_diverged_does_not_fail_the_run(engine, shared_ray):
    path = algorithm("return State(estimate=net.mix(np.asarray_chkfinite(1e11 * state.estimate + sample.phi)))")
    with pytest.warns(RuntimeWarning, match="Mine diverged at sensor '.' at step 3"):
        result = run(path, overrides={"steps": 60, "algorithms.1": "sg"}, engine=engine, actors=2)
    np.testing.assert_array_equal(result.data["estimate"][1], emulate(steps=60, algorithms=["sg"])["estimate"][0])


def test_a_delayed_message_waits_for_the_next_exchange():
    body = "return State(estimate=net.gap(0 * state.estimate + sample.step, False)) if sample.step % 3 == 0 else state"
    data = emulate(algorithm(body), faults=[{"kind": "delay", "steps": 2}])
    assert (data["estimate"] == 2 * 3).all()  # two neighbours, each three steps behind
    assert (data["messages_delivered"] == 9).all()


def test_check_finds_code_that_looks_across_sensors():
    outcome = command("check", algorithm("return State(estimate=state.estimate + sample.phi.mean(axis=0))"))
    assert outcome.exit_code == 1
    assert "Mine differs from the local engine with the sensors in 5 groups" in outcome.stderr


def test_own_signal(shared_ray):
    source = """
        import numpy as np
        from netemu import Signal, State

        class Walk(Signal):
            size: float = 1

            def start(self, site):
                return State(phi=np.zeros(site.shape))

            def regressor(self, state, now):
                phi = 0.5 * state.phi + self.size * now.normal(2) + now.sensor
                return State(phi=phi), phi
    """
    Path("walk.py").write_text(dedent(source))
    scenario = {
        **SMALL,
        "signals": {"kind": "custom", "path": "walk.py", "theta": [1, 2], "size": 2},
        "algorithms": ["diffusion-ls"],
    }
    result = run(scenario)
    np.testing.assert_allclose(result.data["estimate"][0, 0], [[1, 2]] * 5, atol=1e-6)
    assert_same(result.data, run(result.folder / "scenario.yaml", engine="ray", actors=2).data)


@pytest.mark.parametrize("engine", ["local", "ray"])
@pytest.mark.parametrize("statement", ["import util", "from lib import util", "import lib.util; util = lib.util"])
def test_each_algorithm_has_its_own_helpers_whatever_the_process_has_run(engine, statement, shared_ray):
    for size in 1, 2:
        algorithm(f"{statement}\nreturn State(estimate=state.estimate + util.SIZE)", f"study{size}")
        Path(f"study{size}/lib").mkdir()
        Path(f"study{size}", "lib/" * ("lib" in statement), "util.py").write_text(f"SIZE = {size}")
    both = [{"kind": "custom", "path": f"study{size}/mine.py", "name": size} for size in (1, 2)]
    for algorithms, expected in (both, [30, 60]), (both[:1], [30]):
        result = run({**SMALL, "algorithms": algorithms}, engine=engine, actors=2)
        assert result.data["estimate"][:, 0, 0, 0].values.tolist() == expected


def test_a_modules_variables_do_not_outlive_a_run():
    path = algorithm("import util\nutil.calls.append(1)\nreturn State(estimate=0 * state.estimate + len(util.calls))")
    Path("study/util.py").write_text("calls = []")
    assert emulate(path)["estimate"].equals(emulate(path)["estimate"])


def test_an_edit_during_a_run_changes_neither_its_code_nor_its_hashes():
    path = algorithm("return State(estimate=state.estimate + 1)")
    Path("study/links.csv").write_text("source,target\n0,1\n1,2\n")
    changes = {"network": {"kind": "file", "path": "links.csv"}}
    inputs = run(path, overrides=changes).summary["inputs"]
    with netemu.Live(path, engine="local", overrides=changes) as network:
        network.advance(3)
        algorithm("return State(estimate=state.estimate + 100)")
        Path("study/links.csv").write_text("source,target\n0,1\n")
        network.cut(0, 1)
        network.advance(3)
        saved = network.save(report=False)
    assert (saved.data["estimate"] == 6).all()
    assert saved.summary["inputs"] == inputs


@pytest.mark.parametrize("body", ["return State(estimate=state.estimate + 1)", "state.estimate += 1\nreturn state"])
def test_a_crashed_sensors_estimate_stands_still_under_any_algorithm(body):
    data = emulate(algorithm(body), faults=[{"kind": "crash", "sensors": [2], "start": 5, "stop": 12}])
    assert data["estimate"][0, 0, :, 0].values.tolist() == [30, 30, 23, 30, 30]


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("memory, (samples.y[:4],)", "arrays that each have its 30 steps"),
        ("memory, samples.y[:1]", "a tuple of arrays"),
        ("State(more=samples.y[0]), ()", "must keep the arrays that start_memory gives it"),
    ],
)
def test_what_prepare_returns_is_checked(returned, message):
    with pytest.raises(netemu.RunFailed, match=message):
        run(algorithm("return state", more=f"def prepare(self, memory, samples, net):\n    return {returned}"))


@pytest.mark.parametrize("step", [0, 17])
@pytest.mark.parametrize(
    "wrong",
    [
        "state.replace(count=state.count[:1])",
        "state.replace(estimate=state.estimate + 1j)",
        "state.replace(estimate=net.mix(state.estimate + 1j))",
        "state.replace(estimate=state.estimate + dot(sample.phi[:, :0], sample.phi[:, :0]))",
    ],
)
def test_a_mistake_is_blamed_on_the_step_that_made_it(wrong, step):
    path = algorithm(f"return {wrong} if sample.step == {step} else state", more=START)
    with pytest.raises(netemu.RunFailed, match=f"failed at step {step} "):
        run(path)


def test_code_that_chokes_on_a_diverged_run_goes_on_with_the_others():
    lms = "state.estimate + 0.6 * sample.phi * (sample.y - dot(sample.phi, state.estimate))"
    path = algorithm(f"assert (abs(state.estimate) <= 30).all()\nreturn State(estimate={lms})")
    changes = {"steps": 60, "runs": 50, "diverge_above": 30, "algorithms.1": {"kind": "lms", "mu": 0.6}}
    own, bundled = emulate(path, **changes)["estimate"].values
    assert 0 < np.isnan(own).mean() < 0.5
    np.testing.assert_allclose(own, bundled, rtol=1e-6)


def signal(body, start="State()"):
    head = "import numpy as np\nfrom netemu import Signal, State\nclass Mine(Signal):\n"
    Path("signal.py").write_text(
        f"{head}  def start(self, site): return {start}\n  def regressor(self, state, now): {body}"
    )
    noise = {"kind": "coloured", "std": 0.1}
    return {**SMALL, "runs": 2, "signals": {"kind": "custom", "path": "signal.py", "theta": [1, 2], "noise": noise}}


@pytest.mark.parametrize("name", ["_k", "_noise"])
def test_a_signals_state_may_have_any_name(name):
    def result(name, window):
        body = f"return State({name}=state.{name} + 1), np.cos(state.{name}) + now.normal(2)"
        return emulate(signal(body, f"State({name}=np.zeros(site.shape))"), clock={"window": window})

    assert_same(result(name, 7), result("k", 30))


@pytest.mark.parametrize("wrong", ["state, np.ones(2)", "state, now.normal(3)", "State(k=1), now.normal(2)"])
def test_what_a_signal_returns_is_checked_at_its_step(wrong):
    with pytest.raises(netemu.RunFailed, match="the signal failed at step 11 "):
        run(signal(f"return ({wrong}) if now.step == 11 else (state, now.normal(2))"))


def test_an_exchange_that_the_last_step_did_not_make_has_no_messages():
    path = algorithm("for _ in range(sample.step % 3): net.mix(state.estimate)\nreturn state")
    with netemu.Live(path, engine="local") as network:
        counts = [network.advance(steps) or len(network.messages()) for steps in (3, 1, 1, 3)]
    assert counts == [20, 0, 10, 10]

"""Rule 3, over random graphs and random mixes of all faults: placement never changes a result."""

from contextlib import closing

import networkx as nx
import numpy as np
import pytest
from helpers import SMALL, STATEFUL, SocketEngine, advanced, assert_same, command, emulate, planned, run, written
from hypothesis import given, settings
from hypothesis import strategies as st

from netemu.algorithms.distributed_sg import DistributedSG
from netemu.clock.clock import Clock
from netemu.engines.local import LocalEngine
from netemu.results.dataset import dataset
from netemu.theory.matrix_form import MatrixForm, not_covered

HEALED = 30
LOSSES = ["link-failure", "bursts", "packet-loss", "outage", "partition", "crash", "biased", "stuck"]
ALL_FAULTS = [*LOSSES, "delay", "jitter", "quantize", "link-noise", "byzantine"]

NETWORKS = ["fixed", "directed", "contacts", "directed contacts", "survey", "moving"]
COMBINE = [None, "median", {"kind": "trimmed", "liars": 1}, {"kind": "clipped", "radius": 0.5}]


def random_scenario(seed, kinds):
    rng = np.random.default_rng(seed)
    sensors = int(rng.integers(2, 9))
    graph = nx.compose(nx.random_labeled_tree(sensors, seed=seed), nx.gnp_random_graph(sensors, 0.25, seed=seed))
    edges = [list(edge) for edge in graph.edges]

    def some(items):
        return [items[place] for place in rng.choice(len(items), rng.integers(1, len(items) + 1), replace=False)]

    def fault(kind):
        start, stop = sorted(rng.choice(HEALED, 2, replace=False))
        scope = [{}, {"links": some(edges), "one_way": rng.random() < 0.5}, {"sensors": some(range(sensors))}]
        scope, picked = scope[rng.integers(3)], {"sensors": some(range(sensors))[:2]}
        return {"kind": kind, "start": start, "stop": stop} | {
            "link-failure": {"probability": 0.3, **scope},
            "bursts": {"kind": "link-failure", "probability": 0.3, "mean_burst": 4, **scope},
            "packet-loss": {"probability": 0.3, **scope},
            "outage": scope,
            "partition": {"groups": {"a": picked["sensors"]}},
            "crash": {"reset": rng.random() < 0.5, **picked},
            "biased": {"offset": 2, **picked},
            "stuck": picked,
            "delay": {"steps": 2, **scope},
            "jitter": {"kind": "delay", "up_to": 3, **scope},
            "quantize": {"bits": 5, **scope},
            "link-noise": {"std": 0.01, **scope},
            "byzantine": {"scale": -1, "offset": 0.5, "std": 0.1, **picked},
        }[kind]

    signals = [{"kind": "gaussian"}, {"kind": "ar", "correlation": 0.5}, {"kind": "state-space", "transition": 9}]
    return {
        "seed": seed,
        "steps": 40,
        "runs": rng.choice([1, 3, 35]),
        "network": {"kind": "edges", "edges": edges, "weights": str(rng.choice(["metropolis", "uniform"]))},
        "signals": {**signals[rng.integers(3)], "theta": rng.normal(size=11), "noise": {"std": 0.1}},
        "algorithms": ["distributed-sg", "diffusion-nlms", "centralized-sg"],
        "faults": [fault(kind) for kind in kinds],
        "on_loss": str(rng.choice(["self", "renormalize", "hold"])),
        "tolerance": 5,
    }


def on_any_network(scenario, kind, asleep):
    """The same sensors and links, but pointing one way, coming and going, or among all that moving sensors have."""
    rng, fixed = np.random.default_rng(scenario["seed"]), scenario["network"]
    edges = np.array(fixed["edges"])
    a, b = edges[np.append(np.arange(len(edges)), rng.integers(len(edges), size=40))].T
    time = np.append(rng.integers(15, size=len(a) - 1), 15)
    trace = {"source": a, "target": b, "start": time, "end": time + rng.integers(4, size=len(a))}
    ratios = {
        "sender": [*a, *b],
        "receiver": [*b, *a],
        "time": [*time, *time],
        "delivery": rng.uniform(0.2, 1, 2 * len(a)),
    }
    timed = {"repeat": True, "interval": 1, "weights": fixed["weights"]}
    network = {
        "fixed": fixed,
        "directed": {**fixed, "edges": [*fixed["edges"], *edges[::2, ::-1].tolist()], "directed": True},
        "contacts": {"kind": "contacts", "path": trace, **timed},
        "directed contacts": {"kind": "contacts", "path": trace, "directed": True, **timed},
        "survey": {"kind": "survey", "path": ratios, "time": "time", "threshold": 0.1, "max_age": 6, **timed},
        "moving": {"kind": "moving", "sensors": edges.max() + 1, "radius": 0.4, "speed": 0.1},
    }[kind]
    sleep = {"sleep": {"awake": 0.75, "period": [None, 4][rng.integers(2)]}} if asleep else {}
    return {**scenario, "network": network | sleep}


def with_rules(scenario, combine, quiet):
    rules = {"combine": combine, "send": {"threshold": 0.3, "at_least_every": 4} if quiet else None}
    adaptive = {"kind": "diffusion-nlms", "name": "adaptive", "adaptive_weights": 0.2}
    told = [{"kind": kind, **rules} for kind in ("distributed-sg", "diffusion-nlms")]
    return {**scenario, "algorithms": [*told, adaptive, "centralized-sg"]}


def scenarios(kinds):
    return st.builds(random_scenario, st.integers(0, 10**6), st.lists(st.sampled_from(kinds), max_size=6))


def on_all_networks(kinds):
    return st.builds(on_any_network, scenarios(kinds), st.sampled_from(NETWORKS), st.booleans())


@settings(max_examples=120)
@given(
    st.builds(with_rules, on_all_networks(ALL_FAULTS), st.sampled_from(COMBINE), st.booleans()),
    st.integers(2, 8),
    st.integers(1, 40),
    st.integers(1, 39),
)
def test_any_blocks_window_and_resume_give_the_same_bits(scenario, blocks, window, pause):
    plan, windowed = planned(scenario), planned(scenario, **{"clock.window": window})
    blocks = min(blocks, len(plan.graph))
    halfway = advanced(windowed, SocketEngine(blocks), until=pause)
    resumed = advanced(windowed, LocalEngine(1 + blocks // 2), halfway)
    assert_same(dataset(plan, advanced(plan)), dataset(plan, resumed))


@settings(max_examples=20)
@given(
    scenarios(["delay", "jitter", "packet-loss", "crash", "quantize"]),
    st.sampled_from(NETWORKS[2:]),
    st.booleans(),
    st.integers(1, 5),
)
def test_leaving_out_the_absent_links_changes_nothing(scenario, network, quiet, window):
    scenario = with_rules(on_any_network(scenario, network, asleep=False), None, quiet)
    plan = planned(scenario, algorithms=scenario["algorithms"][:2], clock={"window": window})
    assert plan.lists_only_present_links
    with closing(LocalEngine()) as engine:  # A network that keeps its messages lists every link.
        with_every_link = Clock(plan, engine, keep_messages=True).run_to(plan.steps)
    assert_same(dataset(plan, advanced(plan)), dataset(plan, with_every_link))


@settings(max_examples=80)
@given(on_all_networks(LOSSES), st.sampled_from(["self", "renormalize"]))
def test_the_matrix_form_agrees(scenario, on_loss):
    plan = planned(scenario, on_loss=on_loss)
    algorithm = plan.algorithms["distributed-sg"]
    assert not_covered(plan, algorithm) is None
    form = MatrixForm(plan, algorithm.paper_rule, range(plan.scenario.runs))
    list(form.advance(plan.steps))
    found = dataset(plan, advanced(plan))["estimate"][0].transpose("sensor", ...)
    np.testing.assert_allclose(found, form.theta, rtol=0, atol=1e-11)


@settings(max_examples=25)
@given(scenarios(ALL_FAULTS))
def test_it_converges_after_healing(scenario):
    algorithms = [{"kind": "distributed-sg", "forgetting": 0.5}, {"kind": "diffusion-nlms", "mu": 0.5}]
    data = emulate(
        scenario, steps=900, runs=2, algorithms=algorithms, signals={"kind": "gaussian", "theta": [1, -2, 3]}
    )
    assert data["mse"].sel(step=900).max() < 1e-12


@pytest.mark.parametrize(("seed", "network"), list(enumerate(NETWORKS)))
def test_a_few_on_real_actors(shared_ray, seed, network):
    scenario = with_rules(
        on_any_network(random_scenario(seed, ALL_FAULTS), network, seed % 2), COMBINE[seed % 4], seed > 2
    )
    assert_same(run(scenario).data, run(scenario, engine="ray", actors=3).data)


@pytest.mark.parametrize(
    ("actors", "window", "runs"), [(1, "auto", 1), (3, 1, 40), ("per-sensor", 1, 1), ("auto", 7, 40)]
)
def test_actors_give_the_local_engines_bits(shared_ray, actors, window, runs):
    scenario = {**SMALL, **STATEFUL, "runs": runs, "signals": {**SMALL["signals"], "theta": np.arange(12)}}
    result = run(scenario, engine="ray", actors=actors, overrides={"clock.window": window})
    assert_same(run(scenario).data, result.data)
    assert len({actor["pid"] for actor in result.summary["actors"]}) == (actors if isinstance(actors, int) else 5)


@pytest.mark.parametrize("size", [{"runs": 500}, {"network.sensors": 12_000}], ids=["tiles", "blocks"])
def test_threads_change_nothing(size):
    changes = {**STATEFUL, "runs": 1, "steps": 14, "network.sensors": 28, "signals.theta": np.arange(10), **size}
    changes["algorithms"] = [{"kind": "distributed-sg", "diffusion_rounds": 2}, "centralized-ls"]
    threaded = LocalEngine(threads=2)
    assert_same(emulate(engine=LocalEngine(1), **changes), emulate(engine=threaded, **changes))
    assert len(threaded.specs) > 1


def test_a_broken_update_makes_compare_fail(monkeypatch):

    arguments = "compare", written(SMALL), "--engine", "local", "--no-report"
    assert command(*arguments).exit_code == 0
    right = DistributedSG.step
    monkeypatch.setattr(
        DistributedSG, "step", lambda self, *rest: right(self.model_copy(update={"nu": 0.700001}), *rest)
    )
    outcome = command(*arguments)
    assert outcome.exit_code == 1
    assert "distributed-sg differs from the matrix form" in outcome.stderr

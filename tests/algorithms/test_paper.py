"""Gan and Liu's claims, on the factors I − μG_k that the runtime's own steps apply."""

import itertools
from contextlib import closing

import networkx as nx
import numpy as np
import pytest
from helpers import CASES, SMALL, advanced, drawn, log_of, planned, run

import netemu
from netemu.algorithms.distributed_sg import DistributedSG
from netemu.clock.clock import Clock
from netemu.core.matrices import sparse_matrix
from netemu.engines.local import LocalEngine
from netemu.theory.diagnostics import transition_norm
from netemu.theory.matrix_form import MatrixForm

MU, NU, N, M, STEPS = 0.25, 0.7, 5, 3, 40
GRAPH = nx.barabasi_albert_graph(N, 1, seed=1)
SIGNALS = [{"kind": "gaussian"}, {"kind": "state-space", "transition": 1.2}]


class System:
    """With y = 0, θ is 0 and an estimate is its own error. Each run starts each step from one unit error."""

    def __init__(self, seed, signal):
        signals = {**signal, "theta": [1, 2, 3], "observes": "one-coordinate"}
        self.phi = drawn(seed=seed, steps=STEPS, signals=signals)[0].unscaled().phi[..., 0]
        log = log_of(self.phi, np.zeros((STEPS, N)))
        self.plan = plan = planned(steps=STEPS, runs=N * M, network=GRAPH, signals=log)
        with closing(LocalEngine()) as engine:
            snapshot = Clock(plan, engine).snapshot()
        self.f, key = [], "sensor/0/state/estimate"
        for k in range(STEPS):
            units = snapshot._replace(state={**snapshot.state, key: np.eye(N * M).reshape(N, M, N * M)})
            snapshot = advanced(plan, start=units, until=k + 1)
            self.f.append(snapshot.state[key].reshape(N * M, N * M))
        self.g = [(np.eye(N * M) - f) / MU for f in self.f]
        self.energy = (self.phi**2).sum(axis=2)
        self.r = 1 + self.energy.cumsum(axis=0)
        weights = sparse_matrix(plan.graph, plan.graph.weights).toarray()
        self.weights = weights + np.diag(1 - weights.sum(axis=1))
        self.diffusion = np.linalg.matrix_power(self.weights, nx.diameter(GRAPH))


def psi(factors):
    return np.linalg.multi_dot([np.eye(N * M), np.eye(N * M), *factors[::-1]])


def iii_1_mu_g_is_between_0_and_the_identity(system):
    for g in system.g:
        np.testing.assert_allclose(g, g.T, atol=1e-14)
        values = np.linalg.eigvalsh(MU * g)
        assert -1e-14 <= values[0] <= values[-1] <= 1


def iii_2_the_weighted_transitions_sum_to_at_most_mn(system):
    psis = [psi(system.f[j + 1 :]) for j in range(STEPS)]
    terms = [p @ (MU * g) @ p.T for p, g in zip(psis, system.g, strict=True)]
    # The proof bounds the traces, which are larger than the lemma's norms.
    assert 0 < sum(np.linalg.norm(term, 2) for term in terms) <= np.trace(sum(terms)) <= M * N


def iii_4_cooperative_excitation_bounds_g_from_below(system):
    gap = np.linalg.eigvalsh(np.eye(N) - system.weights)[1]
    share = gap**2 * system.diffusion.min() * NU
    sigma = share / (2 * N + share * N)
    for start, stop in (0, 3), (5, 20), (0, STEPS):
        phi = system.phi[start:stop]
        pooled = np.einsum("kia,kib,ki->ab", phi, phi, 1 / system.r[start:stop])
        assert np.linalg.eigvalsh(sum(system.g[start:stop]))[0] >= sigma * np.linalg.eigvalsh(pooled)[0] > 0


def iv_1_the_determinant_is_bounded_below(system):
    """The proof's bound on the least eigenvalue comes first, as the lemma's power of mn leaves much room."""
    for f, energy, r in zip(system.f, system.energy, system.r, strict=True):
        assert np.linalg.eigvalsh(f)[0] >= 1 - MU * (1 + 4 * NU) * (energy / r).max()
        assert np.linalg.slogdet(f)[1] >= M * N * np.log(1 - energy / r).sum()


def iv_2_i_psi_never_grows(system):
    norms = [np.linalg.norm(psi(system.f[:k]), 2) for k in range(STEPS + 1)]
    assert (np.diff(norms) <= 1e-14).all()


def iv_2_iv_the_tail_sum_is_bounded(system):
    """It is taken for each sensor, with the ‖φ‖² / r that the update used: G's trace on an error that all share."""
    shares = np.array([np.einsum("iaja->i", g.reshape(N, M, N, M)) for g in system.g])
    for power, cut in itertools.product([0.1, 1], [0, 10]):
        assert ((shares / system.r**power)[cut + 1 :].sum(axis=0) <= 1 / power / system.r[cut] ** power).all()


# Each lemma, with a mistake in the update that it must catch.
MISTAKES = {
    iii_1_mu_g_is_between_0_and_the_identity: lambda rate, x: (rate, -x),
    iii_2_the_weighted_transitions_sum_to_at_most_mn: lambda rate, x: (rate, -x),
    iii_4_cooperative_excitation_bounds_g_from_below: lambda rate, x: (rate, 0 * x),
    iv_1_the_determinant_is_bounded_below: lambda rate, x: (4 * rate, x),
    iv_2_i_psi_never_grows: lambda rate, x: (rate, -x),
    iv_2_iv_the_tail_sum_is_bounded: lambda rate, x: (2 * rate, x),
}


@pytest.fixture(scope="module", params=itertools.product([1, 2], SIGNALS), ids=lambda pair: pair[1]["kind"])
def system(request):
    return System(*request.param)


@pytest.mark.parametrize("lemma", MISTAKES)
def test_lemma(lemma, system):
    lemma(system)


@pytest.mark.parametrize("lemma", MISTAKES)
def test_a_wrong_update_breaks_the_lemma(lemma, monkeypatch):
    right = DistributedSG.step

    def wrong(self, state, sample, net):
        return right(self, state, sample._replace(prepared=MISTAKES[lemma](*sample.prepared)), net)

    monkeypatch.setattr(DistributedSG, "step", wrong)
    mistaken = System(1, SIGNALS[0])
    with pytest.raises(AssertionError):
        lemma(mistaken)


def test_the_update_has_the_g_of_table_i(system):
    laplacian = np.kron(np.eye(N) - system.weights, np.eye(M))
    for g, phi, energy, r in zip(system.g, system.phi, system.energy, system.r, strict=True):
        own = np.einsum("ij,ia,ib->iajb", np.diag(1 / r), phi, phi).reshape(N * M, N * M)
        x = np.kron(np.diag(system.diffusion @ (energy / r)), np.eye(M))
        np.testing.assert_allclose(g, own + NU * laplacian @ x @ laplacian, atol=1e-14)


def matrix_form(plan):
    return list(MatrixForm(plan, plan.scenario.algorithms[0].paper_rule, range(1)).advance(STEPS))


def test_lanczos_finds_the_norm_of_the_updates_psi(system):
    assert transition_norm(matrix_form(system.plan)) == pytest.approx(np.linalg.norm(psi(system.f), 2), rel=1e-6)


def test_lanczos_also_serves_factors_that_loss_has_made_asymmetric():
    faults = [{"kind": "packet-loss", "probability": 0.4}]
    factors = matrix_form(planned(steps=STEPS, faults=faults, **{"signals.theta": [1, 2, 3]}))
    units = np.eye(N * M).reshape(-1, N, 1, M)
    dense = [np.array([factor.apply(unit).ravel() for unit in units]).T for factor in factors]
    assert transition_norm(factors) == pytest.approx(np.linalg.norm(psi(dense), 2), rel=1e-6)


def test_diagnostics_match_their_definitions_and_cost_nothing_unless_asked_for():
    scenario = {**SMALL, "steps": 2000}
    assert "probe" not in run(scenario).data.dims
    data = run({**scenario, "diagnostics": True}).data.isel(probe=-1)
    phi = drawn(scenario)[0].phi[..., 0]
    grams = np.einsum("kia,kib->iab", phi, phi)
    r = 1 + np.einsum("iaa->i", grams)
    assert data["cooperative_excitation"] == pytest.approx(
        np.linalg.cond(grams.sum(0) + 2.5 * np.eye(2)) / np.log(r.max()) ** (1 / 3)
    )
    assert data["own_excitation"] == pytest.approx((np.linalg.cond(grams) / np.log(r) ** (1 / 3)).min())
    assert data["energy_condition"] == pytest.approx(r.max() / r.min())
    assert data["fitted_rate"][0] == pytest.approx(MU / 2, rel=0.1)  # mse ~ k^(−2μ/m)


def test_example_v_1_no_sensor_is_excited_and_the_network_is():
    found = netemu.check(CASES / "paper/scenario.yaml")
    assert (found["excitation"]["network_rank"], found["excitation"]["can_identify_alone"]) == (10, [])
    assert not any(condition["holds"] is False for condition in found["conditions"])
    traffic = found["traffic"]["distributed-sg"]
    assert (traffic["exchanges_a_step"], traffic["messages"], traffic["bytes"]) == (6, 5_040_000, 161_280_000)
    assert (
        netemu.check(CASES / "paper/scenario.yaml", overrides={"signals.relays": [3, 13, 23]})["excitation"][
            "network_rank"
        ]
        == 9
    )
    data = run(CASES / "paper/scenario.yaml", overrides={"runs": 1, "steps": 2100, "diagnostics": True}).data
    assert np.isinf(data["own_excitation"]).all()
    assert np.isfinite(data["cooperative_excitation"]).all()
    assert data["transition_norm"][-1] < 0.1


@pytest.mark.parametrize("seed", range(4))
def test_check_describes_the_graph_as_networkx_does(seed):
    graph = nx.gnm_random_graph(30, 40 + 10 * seed, seed=seed)
    found = netemu.check({**SMALL, "network": graph})["graph"]
    parts = [graph.subgraph(part) for part in nx.connected_components(graph)]
    assert (found["components"], found["diameter"]) == (len(parts), max(map(nx.diameter, parts)))
    assert found["bridges"] == [list(map(str, ends)) for ends in sorted(map(sorted, nx.bridges(graph)))]
    assert found["cut_sensors"] == list(map(str, sorted(nx.articulation_points(graph))))


@pytest.mark.parametrize("sensors", [12, 1200])
def test_the_spectral_gap_of_a_ring(sensors):
    found = netemu.check(SMALL, overrides={"network.sensors": sensors})["graph"]
    exact = 2 / 3 * (1 - np.cos(2 * np.pi / sensors))
    assert exact * (1 - 1e-9) <= found["spectral_gap"] <= exact + (1e-12 if found["spectral_gap_is_exact"] else 1e-4)

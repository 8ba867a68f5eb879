"""Gan and Liu's claims, on the factors I − μG_k of the matrix form."""

import itertools

import networkx as nx
import numpy as np
import pytest
from helpers import CASES, SMALL, drawn, planned, run

import netemu
from netemu.analysis.diagnostics import transition_norm
from netemu.analysis.matrix_form import MatrixForm
from netemu.network.matrices import sparse_matrix

MU, NU, N, M, STEPS = 0.25, 0.7, 5, 3, 40


@pytest.fixture(params=itertools.product([1, 2], [{"kind": "gaussian"}, {"kind": "state-space", "transition": 1.2}]))
def system(request):
    seed, signal = request.param
    signals = {**signal, "theta": [1, 2, 3], "observes": "one-coordinate"}
    network = {"kind": "barabasi-albert", "sensors": N, "degree": 2}
    return System(seed=seed, steps=STEPS, signals=signals, network=network)


class System:
    def __init__(self, **changes):
        self.plan = plan = planned(**changes)
        self.factors = list(MatrixForm(plan, plan.scenario.algorithms[0], range(1)).advance(STEPS))
        units = np.eye(N * M).reshape(-1, N, 1, M)
        self.f = [np.array([factor.apply(unit).ravel() for unit in units]).T for factor in self.factors]
        self.g = [(np.eye(N * M) - f) / MU for f in self.f]
        self.phi = drawn(**changes)[0].unscaled().phi[..., 0]
        self.energy = (self.phi**2).sum(axis=2)
        self.r = 1 + self.energy.cumsum(axis=0)

    def psi(self, k, j):
        return np.linalg.multi_dot([np.eye(N * M), np.eye(N * M), *self.f[j:k][::-1]])


def test_lemma_iii_1_mu_g_is_between_0_and_the_identity(system):
    for g in system.g:
        np.testing.assert_allclose(g, g.T, atol=1e-14)
        values = np.linalg.eigvalsh(MU * g)
        assert -1e-14 <= values[0] <= values[-1] <= 1


def test_lemma_iii_2_the_weighted_transitions_sum_to_at_most_mn(system):
    psis = [system.psi(STEPS, j + 1) for j in range(STEPS)]
    assert 0 < sum(np.linalg.norm(psi @ (MU * g) @ psi.T, 2) for psi, g in zip(psis, system.g, strict=True)) <= M * N


def test_lemma_iii_4_cooperative_excitation_bounds_g_from_below(system):
    weights = sparse_matrix(system.plan.graph, system.plan.weights).toarray()
    weights += np.diag(1 - weights.sum(axis=1))
    gap = np.linalg.eigvalsh(np.eye(N) - weights)[1]
    share = gap**2 * np.linalg.matrix_power(weights, system.plan.facts.diameter[0]).min() * NU
    sigma = share / (2 * N + share * N)
    for start, stop in (0, 3), (5, 20), (0, STEPS):
        phi = system.phi[start:stop]
        pooled = np.einsum("kia,kib,ki->ab", phi, phi, 1 / system.r[start:stop])
        assert np.linalg.eigvalsh(sum(system.g[start:stop]))[0] >= sigma * np.linalg.eigvalsh(pooled)[0] > 0


def test_lemma_iv_1_the_determinant_is_bounded_below(system):
    for f, energy, r in zip(system.f, system.energy, system.r, strict=True):
        assert np.linalg.slogdet(f)[1] >= M * N * np.log(1 - energy / r).sum()


@pytest.mark.parametrize("power", [0.1, 1])
def test_lemma_iv_2_iv_the_tail_sum_is_bounded(system, power):
    r, energy = system.r.max(axis=1), system.energy.max(axis=1)
    for cut in 0, 10:
        assert (energy / r ** (1 + power))[cut + 1 :].sum() <= N ** (1 + power) / power / r[cut] ** power


def test_lemma_iv_2_i_psi_never_grows(system):
    norms = [np.linalg.norm(system.psi(k, 0), 2) for k in range(STEPS + 1)]
    assert (np.diff(norms) <= 1e-14).all()
    assert transition_norm(system.factors) == pytest.approx(norms[-1], rel=1e-6)


def test_lanczos_also_serves_factors_that_loss_has_made_asymmetric():
    lossy = System(steps=STEPS, faults=[{"kind": "packet-loss", "probability": 0.4}], **{"signals.theta": [1, 2, 3]})
    assert transition_norm(lossy.factors) == pytest.approx(np.linalg.norm(lossy.psi(STEPS, 0), 2), rel=1e-6)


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
    assert found["traffic"]["distributed-sg"] == {"exchanges_a_step": 6, "messages": 5_040_000, "bytes": 161_280_000}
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

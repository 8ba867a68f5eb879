"""Every bundled algorithm against its equations in plain NumPy, which share no code with netemu."""

import numpy as np
import pytest
from helpers import emulate, log_of

from netemu.scenario.kinds import ALGORITHMS

STEPS, N, M = 25, 5, 3
EDGES = [[0, 1], [1, 2], [2, 0], [2, 3], [3, 4]]
DIAMETER = 3
LINKED = np.zeros((N, N))
LINKED[tuple(np.transpose(EDGES))] = 1
LINKED += LINKED.T
DEGREE = LINKED.sum(axis=1)
A = LINKED / (1 + np.maximum.outer(DEGREE, DEGREE))
A += np.diag(1 - A.sum(axis=1))
L = np.eye(N) - A
START = [0.6, -0.3, 0.2]
RANDOM = np.random.default_rng(7)
PHI = RANDOM.normal(size=(STEPS, N, M)) * [1, 0.7, 0.4]
Y = PHI @ [1, -2, 0.5] + 0.3 * RANDOM.normal(size=(STEPS, N))
ENERGY = (PHI**2).sum(axis=2, keepdims=True)
R = 1 + ENERGY.cumsum(axis=0)


def pull(k, theta):
    """φ e at each sensor."""
    return PHI[k] * (Y[k] - (PHI[k] * theta).sum(axis=1))[:, None]


def iterated(update, start=START):
    theta = np.tile(start, (N, 1))
    for k in range(STEPS):
        theta = update(k, theta)
    return theta


def distributed_sg(k, theta):
    x = np.linalg.matrix_power(A, DIAMETER) @ (ENERGY[k] / R[k])
    return theta + 0.25 * pull(k, theta) / R[k] - 0.25 * 0.7 * L @ (x * (L @ theta))


def consensus_innovations(k, theta):
    t, laplacian = 1 + k / 100, np.diag(DEGREE) - LINKED
    return theta - laplacian @ theta / (1 + DEGREE.max()) / t**0.25 + 0.05 / t * pull(k, theta)


def weighted_least_squares():
    """Sensor i weighs sensor j's sample of step k by that entry of A to the power of the steps since."""
    weights = np.array([np.linalg.matrix_power(A, STEPS - k) for k in range(STEPS)])
    roots = np.sqrt(weights).transpose(1, 0, 2).reshape(N, -1)
    return [np.linalg.lstsq(root[:, None] * PHI.reshape(-1, M), root * Y.ravel())[0] for root in roots]


def moller(samples):
    def update(k, w):
        moments = [np.outer(x, x) for x in samples[k]]
        slopes = [(2 * v @ v - 1) * r @ v - (v @ r @ v) * v for v, r in zip(w, moments, strict=True)]
        return A @ (w - 0.01 / (1 + k / 10) * np.array(slopes))

    return update


def total_least_squares():
    start = np.append(START, -1)
    w = iterated(moller(np.dstack([PHI, Y])), start / np.linalg.norm(start))
    return -w[:, :M] / w[:, M:]


ANSWERS = {
    "distributed-sg": lambda: iterated(distributed_sg),
    "sg": lambda: iterated(lambda k, t: t + 0.25 * pull(k, t) / R[k]),
    "lms": lambda: iterated(lambda k, t: t + 0.01 * pull(k, t)),
    "diffusion-lms": lambda: iterated(lambda k, t: A @ (t + 0.01 * pull(k, t))),
    "diffusion-nlms": lambda: iterated(lambda k, t: A @ (t + 0.25 * pull(k, t) / (1 + ENERGY[k]))),
    "consensus-lms": lambda: iterated(lambda k, t: A @ t + 0.01 * pull(k, t)),
    "consensus-innovations": lambda: iterated(consensus_innovations),
    "diffusion-ls": weighted_least_squares,
    "moller": lambda: iterated(moller(PHI)),
    "total-least-squares": total_least_squares,
    "centralized-sg": lambda: iterated(lambda k, t: t + 0.25 * pull(k, t).sum(axis=0) / (1 + ENERGY[: k + 1].sum())),
    "centralized-lms": lambda: iterated(lambda k, t: t + 0.01 * pull(k, t).mean(axis=0)),
    "centralized-ls": lambda: np.linalg.lstsq(PHI.reshape(-1, M), Y.ravel())[0],
    "centralized-eigenvector": lambda: np.linalg.svd(PHI.reshape(-1, M))[2][-1],
}
ON_REGRESSORS = ("regression", "minor component")  # the other problems have tests of their own
STATED = {kind: {"eta": 0.01, "decay_steps": 10} for kind in ("moller", "total-least-squares")}


@pytest.mark.parametrize("kind", [kind for kind, model in ALGORITHMS.items() if model.problem.name in ON_REGRESSORS])
def test_every_algorithm_agrees_with_plain_numpy(kind):
    assert kind in ANSWERS, f"{kind} needs an independent answer here"
    algorithm = {"kind": kind, "initial": START, **STATED.get(kind, {})}
    scenario = {"network": {"kind": "edges", "edges": EDGES}, "signals": log_of(PHI, Y), "algorithms": [algorithm]}
    found, right = emulate(scenario)["estimate"].values[0, 0], np.broadcast_to(ANSWERS[kind](), (N, M))
    if kind == "centralized-eigenvector":  # an eigenvector has no sign
        found = found * np.sign(found[0] @ right[0])
    np.testing.assert_allclose(found, right, atol=1e-12)

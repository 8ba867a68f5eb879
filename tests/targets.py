"""A small scenario of tracking: a target that passes to the left of five sensors."""

import numpy as np

FILTERS = ["kalman", "information-consensus", "diffusion-kalman", "kalman-consensus", "centralized-kalman"]
PLACES = np.array([[0.0, 0], [4, 1], [5, 6], [1, 7], [-1, 3]])
PRIOR = {"mean": [-5, -3, 0, 0.9], "covariance": 0.1}
F = np.kron([[1, 0.5], [0, 1]], np.eye(2))
Q = 0.01 * np.kron([[0.5**3 / 3, 0.5**2 / 2], [0.5**2 / 2, 0.5]], np.eye(2))


def target(**changes):
    return {
        "kind": "target",
        "motion": {"interval": 0.5, "intensity": 0.01},
        "prior": PRIOR,
        "measures": {"kind": "range", "std": 0.1},
        "positions": dict(enumerate(PLACES)),
        **changes,
    }


def logged(y):
    """A log of readings as (step, sensor, number)."""
    steps, sensors, width = y.shape
    columns = {f"z{c}": y[:, :, c].ravel() for c in range(width)}
    keys = {"time": np.repeat(np.arange(steps), sensors), "sensor": np.tile(np.arange(sensors), steps)}
    return {"path": {**keys, **columns}, "outputs": list(columns)}


TRACKING = {
    "steps": 30,
    "network": {"kind": "ring", "sensors": 5},
    "signals": target(),
    "algorithms": ["information-consensus"],
}

"""Scores estimates on the part of a log that was held out. Each sensor predicts its own samples."""

import numpy as np

from netemu.core.arrays import Array
from netemu.signals.base import Holdout


def holdout_mse(held: Holdout, estimates: Array) -> Array:
    """Returns each sensor's mean squared miss, over the runs that did not fail. Estimates are (run, sensor, ...)."""
    phi, y, sensors = held.values[:, :-1], held.values[:, -1], estimates.shape[1]
    going = estimates[np.isfinite(estimates[:, 0, 0])]
    squares = sum(((y - np.einsum("sp,sp->s", phi, run[held.sensor])) ** 2 for run in going), np.zeros(len(y)))
    return _by_sensor(held, squares / (len(going) or np.nan), sensors)


def baselines(held: Holdout, sensors: int) -> dict[str, Array]:
    """Returns what the estimates are held against, by sensor."""
    phi, y = held.values[:, :-1], held.values[:, -1]
    return {
        "holdout_samples": np.bincount(held.sensor, minlength=sensors),
        "centre_holdout_mse": _by_sensor(held, (y - phi @ held.centre) ** 2, sensors),
        "naive_holdout_mse": _by_sensor(held, (y - held.last_output) ** 2, sensors),
    }


def _by_sensor(held: Holdout, squares: Array, sensors: int) -> Array:
    known = ~np.isnan(squares)
    counts = np.bincount(held.sensor[known], minlength=sensors)
    return np.bincount(held.sensor[known], squares[known], sensors) / np.where(counts > 0, counts, np.nan)

"""Joins the details that the blocks report of one algorithm, at the steps that are recorded."""

from typing import NamedTuple

import numpy as np

from netemu.block.scoring import Details
from netemu.block.spec import Saved
from netemu.core.arrays import Array
from netemu.core.replayed import FIRST_MSE


class Reporter(NamedTuple):
    """A block or the fusion centre, with the sensors and runs that it speaks for."""

    sensors: Array
    members: Array | slice  # the same sensors, as an index
    runs: slice


Parts = list[tuple[Reporter, Details]]


def join_details(parts: Parts, going: Array, curves: Saved) -> set[str]:
    """Fills in those of `curves` that the parts tell of, and returns their names.

    `going` has the runs that have not failed, as (step, run). Curves by sensor are large, so they are written in place.
    """
    scores = curves.keys() & parts[0][1].by_sensor.keys() - {FIRST_MSE}
    for name in scores:
        _average_over_runs(parts, name, going, curves[name])
    small = _spread(parts, going)
    if FIRST_MSE in curves:
        small[FIRST_MSE] = np.where(going[:, :1], _first_runs_mse(parts, curves[FIRST_MSE].shape), np.nan)
    for name in small.keys() & curves.keys():
        curves[name][:] = small[name]
    return scores | small.keys()


def _average_over_runs(parts: Parts, score: str, going: Array, curve: Array) -> None:
    for (_, members, tile), details in parts:
        sums = details.by_sensor[score]
        for group in range(sums.shape[2]):  # Tiles come in order, so the groups always add in one order.
            if tile.start or group:
                curve[:, members] += sums[:, :, group]
            else:
                curve[:, members] = sums[:, :, group]
    if ((left := going.sum(axis=1, keepdims=True)) != 1).any():
        curve /= np.where(left > 0, left, np.nan)


def _first_runs_mse(parts: Parts, shape: tuple[int, ...]) -> Array:
    mse = np.empty(shape)
    for (_, members, tile), details in parts:
        if tile.start == 0:  # In a tile of one run, the sum over its runs is that run.
            mse[:, members] = details.by_sensor.get(FIRST_MSE, details.by_sensor["mse"])[:, :, 0]
    return mse


def _spread(parts: Parts, going: Array) -> Saved:
    """Returns the mean estimate and the scatter about it, joined by Chan's rule."""
    steps, parameters, _ = parts[0][1].mean.shape
    counted, scatter = np.zeros((2, *going.shape))
    mean = np.zeros((steps, parameters, going.shape[1]))
    for (_, _, tile), details in parts:
        before, size = counted[:, tile], details.scored[:, None]
        share, apart = size / np.maximum(1, before + size), details.mean - mean[..., tile]
        scatter[:, tile] += details.scatter + np.einsum("spr,spr->sr", apart, apart) * (before * share)
        mean[..., tile] += apart * share[:, None]
        counted[:, tile] += size
    seen = going & (counted > 0)
    return {
        "disagreement": np.where(seen, scatter.clip(0) / counted, np.nan),
        "mean_estimate": mean.sum(axis=2, where=seen[:, None]) / seen.sum(axis=1, keepdims=True),
        "first_run": np.where(seen[:, :1], mean[..., 0], np.nan),
    }

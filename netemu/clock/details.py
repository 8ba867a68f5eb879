"""Joins the details that the blocks report of one algorithm, at the steps that are recorded."""

from functools import reduce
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
    """Returns the mean estimate over the sensors and runs, the first run's, and each run's scatter about its own."""
    disagreement, sums, counts, means = np.empty(going.shape), [], [], []
    for start in sorted({reporter.runs.start for reporter, _ in parts}):
        reporters, details = zip(*(part for part in parts if part[0].runs.start == start), strict=True)
        tile, whole = reporters[0].runs, reduce(_together, details)
        seen = going[:, tile] & (whole.scored > 0)[:, None]
        disagreement[:, tile] = np.where(seen, whole.scatter.clip(0) / whole.scored[:, None], np.nan)
        sums.append(whole.mean.sum(axis=2, where=bool(seen.all()) or seen[:, None]))
        counts.append(seen.sum(axis=1, keepdims=True))
        means.append(np.where(seen[:, :1], whole.mean[..., 0], np.nan))
    return {"disagreement": disagreement, "mean_estimate": np.sum(sums, 0) / np.sum(counts, 0), "first_run": means[0]}


def _together(one: Details, other: Details) -> Details:
    """Joins the mean and scatter of two groups of sensors, by Chan's rule."""
    scored = one.scored + other.scored
    share, apart = (other.scored / np.maximum(1, scored))[:, None], other.mean - one.mean
    between = np.einsum("spr,spr->sr", apart, apart) * (one.scored[:, None] * share)
    return Details(scored, one.mean + apart * share[:, None], one.scatter + (other.scatter + between))
